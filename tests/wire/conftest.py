import pytest
from support.provider import Provider

from zt.wire import APIS


@pytest.fixture(params=APIS, ids=lambda api: api.name)
def api(request):
    return request.param


@pytest.fixture(scope="module")
def _playback():
    with Provider() as provider:
        yield provider


@pytest.fixture
def playback(_playback):
    """A server that hands zt's frames to a real client."""
    _playback.reset()
    return _playback
