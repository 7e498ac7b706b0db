import pytest
from support.slack import Receiver, Slack


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def slack():
    with Slack() as slack:
        yield slack
    assert not slack.broken
