import pytest

from agentwidget import AgentError, Session
from tests.survival.canned import DONE, CannedServer, frames


@pytest.fixture(scope="package")
def _server():
    with CannedServer() as server:
        yield server


@pytest.fixture
def canned(_server):
    _server.reset()
    return _server


@pytest.fixture
def play(canned):
    """Serves bytes as a stream, and gives the turn however it ends."""

    def play(protocol, *chunks):
        canned.chunks = chunks
        with Session(canned.url, protocol=protocol) as session:
            try:
                return session.ask("hi")
            except AgentError as error:
                if error.__cause__:
                    raise  # It wraps a reader's own exception.
                return error.turn

    return play


@pytest.fixture
def responses(play):
    return lambda *events, end=DONE: play("responses", *frames(*events), end)


@pytest.fixture
def chat(play):
    return lambda *chunks, end=DONE: play("chat", *frames(*chunks), end)
