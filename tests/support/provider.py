"""A scripted model provider on a loopback port. It shares no code with zt.

with Provider() as provider:
    provider.script(Turn("Looking.", calls=[("read_file", {"path": "a.txt"})]), Turn("Done."))
    OpenAI(base_url=provider.url + "/v1", api_key="made-up")
"""

import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from support import replies
from support.rules import Rejected, Rules


@dataclass
class Turn:
    text: str = ""
    #: (name, arguments), where a string is sent as it is, valid JSON or not.
    calls: list = field(default_factory=list)
    #: Reasoning, in each API's own place for it.
    thinking: str = ""
    #: Further output items (Responses), blocks (Messages), tool calls (Chat) or parts (Gemini).
    items: list = field(default_factory=list)
    #: Seconds to wait before answering.
    delay: float = 0
    #: The answer waits until this is set.
    gate: threading.Event | None = None
    #: With a gate, send the headers and this many bytes before waiting.
    gate_after: int | None = None
    #: Drop the connection after this many bytes of the body. Negative counts from the end.
    cut_after: int | None = None
    status: int = 200
    #: A JSON body to send in place of the reply.
    body: object = None
    headers: dict = field(default_factory=dict)
    #: Literal bytes to send in place of the reply.
    raw: bytes | None = None


@dataclass
class Request:
    method: str
    #: Without the query.
    path: str
    query: str
    #: With lower-case names.
    headers: dict
    body: object
    #: What the model saw, with the history that the provider had stored.
    history: object = None
    #: The reply that was made from its Turn.
    reply: object = None


class Provider:
    def __init__(self):
        self.requests = []
        #: Gives the Turn for a Request once the script has run out.
        self.respond = None
        #: Whether a history that the real provider would reject gets a 400.
        self.strict = True
        self.rules = Rules()
        self._turns = deque()
        self._turned_away = set()
        self._taking = threading.Lock()
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *turns):
        self._turns.extend(turns)

    def reset(self):
        self._turns.clear()
        self.requests.clear()
        self.respond = None
        self.strict = True
        self.rules = Rules()

    def turn_away(self, intent_hashes):
        """From now on these runs take no turn, and leave no trace in `requests`."""
        with self._taking:
            self._turned_away |= intent_hashes

    def _answer(self, api, request, sent):
        with self._taking:
            if self._turned_away.intersection(map(bytes.decode, _INTENT_HASH.findall(sent))):
                return Turn(status=400, body=_error("This run's test is over."))
            self.requests.append(request)
            turn, respond = self._scripted(api, request), self.respond
        if turn:
            return turn
        if respond:
            return respond(request)
        return Turn(status=400, body=_error("The provider's script has run out."))

    def _scripted(self, api, request):
        counted = next((api for end, api in _COUNTS.items() if request.path.endswith(end)), None)
        if self.strict and (api or counted):
            try:
                request.history = self.rules.check(api or counted, request.body)
            except Rejected as problem:
                body = _error(str(problem))
                body["error"]["details"] = problem.details
                if "gemini" in (api, counted):
                    said = {"code": 400, "message": str(problem), "status": "INVALID_ARGUMENT"}
                    body = {"error": said}
                return Turn(status=problem.status, body=body)
        if not api:
            return _side_answer(request.path)
        return self._turns.popleft() if self._turns else None

    def _wait(self, gate):
        while gate and not gate.wait(0.05) and not self._closing.is_set():
            pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        provider = self.server.provider
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(sent) if sent else None
        request = Request(self.command, url.path, url.query, headers, body)
        api = next((api for end, api in _APIS.items() if url.path.endswith(end)), None)
        turn = provider._answer(api, request, sent)
        provider._closing.wait(turn.delay)
        if turn.gate_after is None:
            provider._wait(turn.gate)
        asked = url.query == "alt=sse" if api == "gemini" else api and body.get("stream")
        streamed = bool(asked) and turn.status == 200 and turn.body is None
        self._send(turn, _payload(provider, turn, api, request, streamed), streamed)

    do_GET = do_DELETE = do_POST

    def _send(self, turn, payload, streamed):
        self.send_response(turn.status)
        headers = {"content-type": "text/event-stream" if streamed else "application/json"}
        headers |= (
            {"transfer-encoding": "chunked"} if streamed else {"content-length": len(payload)}
        )
        for name, value in (headers | {k.lower(): v for k, v in turn.headers.items()}).items():
            self.send_header(name, str(value))
        self.end_headers()

        def write(data):
            if data:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data) if streamed else data)

        payload = payload[: turn.cut_after]
        if turn.gate_after is not None:
            write(payload[: turn.gate_after])
            self.server.provider._wait(turn.gate)
        write(payload[turn.gate_after :])
        if turn.cut_after is not None:
            self.close_connection = True
        elif streamed:
            self.wfile.write(b"0\r\n\r\n")


#: In the anchor, which zt adds to each request of a run.
_INTENT_HASH = re.compile(rb"INTENT HASH: (\w+)")
_APIS = {"/chat/completions": "chat", "/responses": "responses", "/messages": "messages"}
_APIS |= {":generateContent": "gemini", ":streamGenerateContent": "gemini"}
_COUNTS = {"/responses/input_tokens": "responses", "/messages/count_tokens": "messages"}
_COUNTS[":countTokens"] = "gemini"


def _payload(provider, turn, api, request, streamed):
    if turn.raw is not None:
        return turn.raw
    if turn.body is not None:
        return json.dumps(turn.body).encode()
    if turn.status != 200:
        return json.dumps(_error("A scripted failure.")).encode()
    body = request.body
    reply = request.reply = replies.whole(api, turn, body)
    if request.history is not None:
        provider.rules.wrote(api, body, request.history, reply)
    return replies.stream(api, reply, body) if streamed else json.dumps(reply).encode()


def _side_answer(path):
    model = {"id": "scripted", "object": "model", "type": "model", "created": 0, "owned_by": "test"}
    model["name"] = "models/scripted"
    vector = {"object": "embedding", "index": 0, "embedding": [0.6, 0.8]}
    answers = {
        "/models": {"object": "list", "data": [model], "has_more": False, "models": [model]},
        "/models/scripted": model,
        "/embeddings": {"object": "list", "data": [vector], "model": "scripted"},
        "/moderations": {"id": "modr-1", "model": "scripted", "results": [{"flagged": False}]},
        "/responses/input_tokens": {"object": "response.input_tokens", "input_tokens": 11},
        "/messages/count_tokens": {"input_tokens": 11},
        ":countTokens": {"totalTokens": 11},
        ":batchEmbedContents": {"embeddings": [{"values": [0.6, 0.8]}]},
    }
    for end, body in answers.items():
        if path.endswith(end):
            return Turn(body=body)
    return Turn(status=404, body=_error("No such endpoint."))


def _error(message):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
