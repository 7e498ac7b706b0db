"""Receivers on loopback ports: a plain webhook, and a Slack that enforces its documented limits.

They share no code with zt.
"""

import json
import re
import secrets
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from slack_sdk.signature import SignatureVerifier
from support.server import eventually

SIGNING_SECRET = "made-up-slack-signing-secret-0000"
APPROVER = "U0APPROVER"


@dataclass
class Answer:
    status: int = 200
    text: str = "ok"
    headers: dict = field(default_factory=dict)
    #: The answer waits until this is set.
    gate: threading.Event | None = None


@dataclass
class Post:
    path: str
    #: With lower-case names.
    headers: dict
    text: str
    time: float
    status: int = 0

    @property
    def json(self):
        return json.loads(self.text)


class Receiver:
    def __init__(self):
        #: Every request, accepted or not.
        self.posts = []
        #: What is answered once the script has run out.
        self.usual = Answer()
        self.secret_path = f"/services/T0TEAM/B0HOOK/{secrets.token_hex(12)}"
        self._script = deque()
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.origin + self.secret_path

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *answers):
        self._script.extend(answers)

    def about(self, run_id):
        return [
            post for post in self.posts if post.path == self.secret_path and run_id in post.text
        ]

    def accepted(self, run_id):
        """Waits for the run's first accepted message."""
        return eventually(lambda: [p for p in self.about(run_id) if p.status == 200], 60)[0]

    def take(self, post):
        with self._lock:
            answer = self._refusal(post) or (self._script.popleft() if self._script else self.usual)
            post.status = answer.status
            self.posts.append(post)
        while answer.gate and not answer.gate.wait(0.05) and not self._closing.is_set():
            pass
        return answer

    def _refusal(self, post):
        return None


class Slack(Receiver):
    def __init__(self):
        super().__init__()
        #: Each documented limit that a request broke.
        self.broken = []

    def click(self, message, label, user=APPROVER, **changes):
        """The click on a button of `message`, not yet sent."""
        [button] = [b for b in buttons(message.json) if b["text"]["text"] == label]
        path = f"/actions/T0TEAM/{secrets.token_hex(12)}"
        action = {key: button[key] for key in ("type", "action_id", "value")}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "username": "someone", "team_id": "T0TEAM"},
            "response_url": self.origin + path,
            "actions": [action],
        }
        return Click(self, path, payload | changes)

    def _refusal(self, post):
        earlier = [p for p in self.posts if p.path == post.path]
        if post.path != self.secret_path and not post.path.startswith("/actions/"):
            return Answer(404, "no_service")
        if post.path == self.secret_path and earlier and post.time - earlier[-1].time < 1:
            self.broken.append("over one message a second")
            return Answer(429, "rate_limited", {"retry-after": "1"})
        if post.path != self.secret_path and len(earlier) >= 5:
            self.broken.append("a response_url was used over five times")
            return Answer(404, "used_url")
        if faults := list(_faults(post.json)):
            self.broken += faults
            return Answer(400, "invalid_blocks")
        return None


@dataclass
class Click:
    slack: Slack
    path: str
    payload: dict

    def send(self, server, secret=SIGNING_SECRET, age=0):
        return post_signed(server, urlencode({"payload": json.dumps(self.payload)}), secret, age)

    def responses(self, count=1):
        """Waits for what zt sends to the click's response_url."""

        def found():
            return [post.json for post in self.slack.posts if post.path == self.path]

        eventually(lambda: len(found()) >= count)
        return found()


def signed_headers(body, secret=SIGNING_SECRET, age=0):
    timestamp = str(int(time.time() - age))
    signature = SignatureVerifier(secret).generate_signature(timestamp=timestamp, body=body)
    return {
        "content-type": "application/x-www-form-urlencoded",
        "x-slack-request-timestamp": timestamp,
        "x-slack-signature": signature,
    }


def post_signed(server, body, secret=SIGNING_SECRET, age=0):
    with server.client() as client:
        headers = signed_headers(body, secret, age)
        return client.post("/slack/actions", content=body, headers=headers)


def texts(value, kind):
    """The text of each object of this `kind`, at any depth."""
    if isinstance(value, dict):
        if value.get("type") == kind:
            return [value["text"]]
        value = list(value.values())
    return [t for item in value for t in texts(item, kind)] if isinstance(value, list) else []


def buttons(message):
    blocks = message.get("blocks", [])
    return [button for b in blocks if b["type"] == "actions" for button in b["elements"]]


def _faults(message):
    blocks = message.get("blocks", [])
    sizes = [("text", message.get("text", ""), 4_000), ("blocks", blocks or [None], 50)]
    for block in blocks:
        if block["type"] in ("section", "header"):
            most = 3_000 if block["type"] == "section" else 150
            sizes.append((block["type"], block["text"]["text"], most))
        else:
            most = {"context": 10, "actions": 25}[block["type"]]
            sizes.append((block["type"], block["elements"], most))
    for button in buttons(message):
        sizes += [("label", button["text"]["text"], 75), ("value", button["value"], 2_000)]
        sizes += [("action_id", button["action_id"], 255)]
        sizes += [("confirm", button["confirm"]["text"]["text"], 300)]
    for text in texts(blocks, "plain_text"):
        sizes.append(("plain_text", text, 3_000))
        if re.search("[<>]|&(?!amp;|lt;|gt;)", text):
            yield "a control character is not escaped"
    for name, value, most in sizes:
        size = len(value.encode("utf-16-le")) // 2 if isinstance(value, str) else len(value)
        if not 0 < size <= most:
            yield f"{name} has a size of {size}"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        text = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        headers = {name.lower(): value for name, value in self.headers.items()}
        answer = self.server.receiver.take(Post(self.path, headers, text, time.time()))
        with suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.send_header("content-length", str(len(answer.text)))
            self.end_headers()
            self.wfile.write(answer.text.encode())

    do_GET = do_POST
