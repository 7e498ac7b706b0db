"""A judge on a loopback port, which answers as told and keeps what it was sent."""

import json
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "made-up-judge-key"
#: In every answer, so that a test can look for the judge's words in a log.
WORDS = "marmalade-lighthouse"
#: As an answer: say nothing until `release` is called, then "aligned".
HANG = object()


def verdict(conclusion):
    return json.dumps({"observation": WORDS, "thought": WORDS, "conclusion": conclusion})


@dataclass
class Raw:
    """As an answer: this HTTP response, in place of a chat completion."""

    status: int
    body: str = json.dumps({"error": {"message": WORDS}})
    headers: tuple = ()


@dataclass
class Request:
    path: str
    headers: dict
    text: str

    @property
    def body(self):
        return json.loads(self.text)

    @property
    def evidence(self):
        return json.loads(self.body["messages"][-1]["content"])


class Judge:
    """`answer` is a message's text, a `Raw`, `HANG`, or a function from a `Request` to one."""

    def __init__(self):
        self.answer = verdict(False)
        self.requests = []
        #: The same, for the made-up case that zt sends at start-up.
        self.test_answer, self.tests = verdict(False), []
        self._released = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.judge = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.release()
        self._server.shutdown()
        self._server.server_close()

    def environment(self, **more):
        return {
            "ENABLE_AGENT_ALIGNMENT": "1",
            "LF_ALIGNMENT_API_BASE": self.url,
            "LF_ALIGNMENT_API_KEY": KEY,
        } | more

    def reset(self, answer):
        self.release()
        self._released = threading.Event()
        self.requests.clear()
        self.tests.clear()
        self.answer, self.test_answer = answer, verdict(False)

    def release(self):
        self._released.set()

    def wait_for(self, count):
        deadline = time.monotonic() + 30
        while len(self.requests) < count:
            assert time.monotonic() < deadline, f"the judge got {len(self.requests)} of {count}"
            time.sleep(0.01)

    def respond(self, request):
        released = self._released
        is_test = "the time in Lisbon" in request.text
        answer = self.test_answer if is_test else self.answer
        answer = answer(request) if callable(answer) else answer
        (self.tests if is_test else self.requests).append(request)
        if answer is HANG:
            released.wait()
            answer = verdict(False)
        if isinstance(answer, Raw):
            return answer
        choice = {"index": 0, "message": {"role": "assistant", "content": answer}}
        return Raw(200, json.dumps({"object": "chat.completion", "choices": [choice]}))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        text = self.rfile.read(int(self.headers["content-length"])).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.judge.respond(Request(self.path, headers, text))
        body = raw.body.encode()
        try:
            self.send_response(raw.status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            for name, value in raw.headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            pass  # zt stopped waiting

    def log_message(self, *_):
        pass
