import pytest

from tests.standins.agent_server import agent_server
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.stage import exits, stage, start  # noqa: F401


@pytest.fixture(params=["agent-server", "long-running"])
def stateful(request):
    """Serves an agent that has this `Memory`, on each kind of server in turn. Gives its URL."""

    def stateful(memory):
        if request.param == "long-running":
            return request.getfixturevalue("start")("long-running", memory=memory).url
        port = request.getfixturevalue("stage")
        port.app = agent_server(ScriptedResponsesAgent(memory))
        return port.url

    return stateful
