"""How both clients reach zt: reuse, TLS, proxies and time limits, all on loopback."""

import base64
import datetime
import json
import select
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.server import METRICS, OPERATOR_TOKEN, clean_environment

from zt.client import Step
from zt.errors import TooLarge, Unavailable

#: Only the proxy below is ever asked for this name, and it answers on loopback.
FAR = "zt.invalid"
LOGIN = "Basic " + base64.b64encode(b"ana:p@ss").decode()
PROGRAMS = {
    "blocking": "from zt.client import Client\nwith Client() as zt: print(zt.declare('Post').id)",
    "async": """import asyncio, zt.client
async def main():
    async with zt.client.AsyncClient() as client: print((await client.declare('Post')).id)
asyncio.run(main())""",
}


class Handler(BaseHTTPRequestHandler):
    """Answers as zt does to a declaration, and as a proxy does to CONNECT."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.seen.append((self.path, self.headers, self.client_address))
        body = json.dumps({"run_id": "run_1", "run_token": "zt_run_made-up"}).encode()
        self.send_response(201)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers, self.client_address))
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        near = self.connection
        with socket.create_connection(self.server.behind) as far, suppress(OSError):
            while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                (far if ready is near else near).sendall(data)

    def log_message(self, *_):
        pass


@contextmanager
def listening(certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=zt"), datetime.timedelta(days=1)
    hosts = x509.SubjectAlternativeName([x509.DNSName(FAR), x509.DNSName("localhost")])
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(hosts, critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path_factory.mktemp("tls") / "both.pem"
    private = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.write_bytes(signed.public_bytes(pem) + key.private_bytes(pem, *private))
    return path


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize(
    ("scheme", "variable", "proxy_scheme"),
    [
        ("http", "HTTP_PROXY", "http://"),
        ("https", "https_proxy", ""),
        ("https", "ALL_PROXY", "https://"),
    ],
)
def test_a_proxy_is_used_with_its_login(
    certificate, tmp_path, program, scheme, variable, proxy_scheme
):
    with ExitStack() as stack:
        zt = stack.enter_context(listening(certificate))
        proxy = stack.enter_context(listening(certificate if "s" in proxy_scheme else None))
        proxy.behind = zt.server_address
        environment = clean_environment(
            tmp_path / "home",
            ZT_URL=f"{scheme}://{FAR}/guard",
            ZT_TOKEN=OPERATOR_TOKEN,
            SSL_CERT_FILE=str(certificate),
            **{variable: f"{proxy_scheme}ana:p%40ss@localhost:{proxy.server_port}"},
        )
        command = [sys.executable, "-c", PROGRAMS[program]]
        assert subprocess.check_output(command, env=environment, text=True) == "run_1\n"
    [(asked, headers, _)] = proxy.seen
    assert headers["proxy-authorization"] == LOGIN
    if scheme == "http":
        assert asked == f"http://{FAR}/guard/api/intent"
    else:
        [(path, inner, _)] = zt.seen
        assert (asked, path, inner["host"]) == (f"{FAR}:443", "/guard/api/intent", FAR)
        assert "authorization" not in headers and "proxy-authorization" not in inner


def test_loopback_skips_the_proxy_and_one_connection_serves_many_calls(flavour, monkeypatch):
    with listening() as zt, listening() as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.server_port}")
        with flavour[0](f"http://127.0.0.1:{zt.server_port}", OPERATOR_TOKEN) as client:
            for _ in range(3):
                client.declare("Post")
    assert (len(zt.seen), proxy.seen) == (3, [])
    assert len({address for _, _, address in zt.seen}) == 1


def test_an_unknown_certificate_gets_no_token(flavour, certificate):
    with (
        listening(certificate) as zt,
        flavour[0](f"https://localhost:{zt.server_port}", OPERATOR_TOKEN) as client,
        pytest.raises(Unavailable, match="Cert"),
    ):
        client.declare("Post")
    assert zt.seen == []


def test_a_silent_server_is_given_up_on(flavour, monkeypatch):
    monkeypatch.setattr("zt.client.flows.TIMEOUT_S", 0.2)
    with listening() as zt, flavour[0](f"http://127.0.0.1:{zt.server_port}", "zt_op_x") as client:
        run, answering = client.declare("Post"), threading.Event()
        monkeypatch.setattr(Handler, "do_POST", lambda _: answering.wait())
        with pytest.raises(Unavailable, match="Timeout"):
            run.check(Step.call("post"))
        answering.set()


def test_a_step_that_is_too_large_gets_the_servers_own_answer(flavour, start_server):
    server = start_server({"server": {"limits": {"body_bytes": 100_000}}})
    with flavour[0](server.url, OPERATOR_TOKEN) as zt, pytest.raises(TooLarge):
        zt.declare(**METRICS).check(Step.call("format_report", {"text": "x" * 20_000_000}))
