import contextlib

import pytest

from agentwidget import Session
from tests.standins.loopback import serve

from .tape import Tape


@pytest.fixture(scope="package")
def player():
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await app.tape(scope, receive, send)

    with serve(app) as app.url:
        yield app


@pytest.fixture
def tape(request, player):
    player.tape = Tape(player.url, *request.param)
    yield player.tape
    assert [recording.name for recording in player.tape.unplayed] == []
    assert player.tape.unexpected == []


@pytest.fixture
def connect(tape):
    """Opens a session on the tape."""
    with contextlib.ExitStack() as sessions:
        yield lambda route="", **options: sessions.enter_context(
            Session(tape.url + route, **options)
        )
