"""A provider on loopback that gives the replies that it is handed, and one agent's connection."""

import json
import threading
from collections import deque
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from rig.stacks import KEY


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        reply = self.server.replies.popleft()
        kind = b"application/json" if reply.startswith(b"{") else b"text/event-stream"
        head = b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\ncontent-length: %d\r\n\r\n"
        self.wfile.write(head % (kind, len(reply)) + reply)

    def log_message(self, *_):
        pass


@contextmanager
def provider():
    """It has a `url`, and answers each request with the first of its `replies`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.replies = f"http://127.0.0.1:{server.server_port}", deque()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


class Refused(RuntimeError):
    pass


class Connection:
    def __init__(self, url):
        self._http = HTTPConnection(urlsplit(url).netloc, timeout=120)

    def reopen(self):
        """A server closes a connection that has long been idle."""
        self._http.close()
        self._http.connect()

    def send(self, path, body=None, token=KEY):
        headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
        self._http.request("GET" if body is None else "POST", path, body, headers)
        answer = self._http.getresponse()
        data = answer.read()
        if answer.status >= 300:
            raise Refused(f"{path} answered {answer.status}: {data[:300]}")
        return data

    def post(self, path, body, token=KEY):
        return json.loads(self.send(path, json.dumps(body).encode(), token))
