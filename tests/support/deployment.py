"""What stands round zt where a team runs it: a TLS proxy, an identity provider and Firefox."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.server import eventually, free_port

_IDENTITY = Path(__file__).with_name("identity")
_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  log_format ports $upstream_addr; access_log access.log ports;
  {temporary}
  upstream zt {{ {replicas} }}
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem;
    location /guard/ {{ proxy_pass http://zt/; proxy_set_header Host $http_host; }}
  }}
}}
"""


def lacking(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def program(*names):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    found = (shutil.which(name, path=path) for name in names)
    return next(filter(None, found), None) or lacking(names[0])


@contextmanager
def _serving(command, port, folder):
    def answers():
        assert process.poll() is None, (folder / "output.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (folder / "output.log").open("a") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        eventually(answers, 90)
        yield
    finally:
        process.terminate()
        process.wait(30)


def tls_proxy(folder, port, servers):
    """nginx, which serves them in turn under /guard/. Its access.log says whose turn it was."""
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=zt.localhost"
    subprocess.run([program("openssl"), *make.split()], cwd=folder, check=True, capture_output=True)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (folder / "nginx.conf").write_text(
        _NGINX.format(
            port=port,
            replicas=" ".join(f"server 127.0.0.1:{server.port};" for server in servers),
            temporary=" ".join(f"{kind}_temp_path {kind};" for kind in kinds),
        )
    )
    command = [program("nginx"), "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
    return _serving(command, port, folder)


@contextmanager
def firefox(profile):
    """Playwright needs a Firefox build of its own, so Mozilla's driver works the stock one."""
    from marionette_driver.marionette import Marionette  # slow to import

    port = free_port()
    # With no name lookups, it reaches nothing but loopback.
    settings = {"marionette.port": port, "network.dns.disabled": True, "network.trr.mode": 5}
    settings["network.captive-portal-service.enabled"] = False
    settings["network.connectivity-service.enabled"] = False
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in settings.items())
    (profile / "user.js").write_text("\n".join(lines))
    flags = "--headless", "--marionette", "--no-remote", "--profile", profile
    with _serving([program("firefox-esr", "firefox"), *flags], port, profile):
        window = Marionette("127.0.0.1", port)
        window.start_session({"acceptInsecureCerts": True, "timeouts": {"implicit": 30_000}})
        yield window
        window.delete_session()


def identity_provider(folder, port, client):
    if not (_IDENTITY / "node_modules").exists():
        lacking("oidc-provider")
    command = [program("node"), _IDENTITY / "provider.js", str(port), json.dumps([client])]
    return _serving(command, port, folder)
