import socket
import subprocess

import pytest
from support.guarded import SERVER, Tools
from support.server import eventually, free_port, interpreter_settings


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def http_server(tmp_path_factory):
    journal, port = tmp_path_factory.mktemp("http") / "journal", free_port()

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [*SERVER, str(journal), str(port)], env=interpreter_settings()
    ) as process:
        try:
            eventually(listening, 90)
            yield journal, f"http://127.0.0.1:{port}/mcp"
        finally:
            process.terminate()


@pytest.fixture
def stdio(tmp_path):
    return Tools(tmp_path / "journal")


@pytest.fixture
def http(http_server):
    return Tools(*http_server)


@pytest.fixture(params=["stdio", "http"])
def tools(request):
    return request.getfixturevalue(request.param)
