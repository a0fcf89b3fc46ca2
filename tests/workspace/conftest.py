import pytest
from fastapi.responses import JSONResponse

from tests.standins.agent_server import agent_server
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.loopback import serve
from tests.standins.workspace import FakeWorkspace, Seen


@pytest.fixture
def workspace():
    with FakeWorkspace() as workspace:
        yield workspace


@pytest.fixture
def sign_in(workspace, monkeypatch):
    """Puts a kind of sign-in into the environment."""

    def sign_in(auth="oauth", **changes):
        for name, value in (workspace.env(auth) | changes).items():
            monkeypatch.setenv(name, value)

    return sign_in


@pytest.fixture
def app(workspace):
    """The app "shop": an AgentServer behind the ingress, with its `.agent`."""
    agent = ScriptedResponsesAgent()
    app = workspace.add_app("shop", agent_server(agent))
    app.agent = agent
    return app


@pytest.fixture
def endpoint(workspace):
    return workspace.add_endpoint("support", ScriptedResponsesAgent())


@pytest.fixture
def stranger():
    """A server that no workspace names. It gives its `.answer`, and keeps its `.requests`."""

    async def stranger(scope, receive, send):
        if scope["type"] == "http":
            stranger.requests.append(Seen.of(scope))
            await stranger.answer(scope, receive, send)

    stranger.requests, stranger.answer = [], JSONResponse({}, 401)
    with serve(stranger) as stranger.url:
        yield stranger
