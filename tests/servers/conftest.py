import uuid

import pytest

from tests.standins.agent_server import agent_server
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.loopback import serve


@pytest.fixture(scope="package")
def _server():
    app = agent_server()
    with serve(app) as app.url:
        yield app


@pytest.fixture
def server(_server):
    """MLflow's AgentServer, at `.url`, with a new `.agent`."""
    agent = _server.agent = ScriptedResponsesAgent()
    yield _server
    agent.release.set()


@pytest.fixture
def deploy(workspace, connect):
    """Serves a model. Gives its endpoint, and a session with it."""

    def deploy(model, fields=(), **options):
        endpoint = workspace.add_endpoint(f"agent-{uuid.uuid4().hex[:8]}", model, **dict(fields))
        client = workspace.client("pat")
        return endpoint, connect(f"endpoints/{endpoint.name}", workspace=client, **options)

    return deploy
