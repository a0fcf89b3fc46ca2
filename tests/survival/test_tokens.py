"""An app behind a workspace's ingress, with tokens that expire at bad moments."""

import pytest

from agentwidget import AgentError, Session
from tests.standins.in_background import held
from tests.standins.invocations import CodedError, InvocationsServer
from tests.standins.workspace import FakeWorkspace


@pytest.fixture
def deploy(exits):
    def deploy(server):
        workspace = exits.enter_context(FakeWorkspace())
        workspace.add_app("shop", server.app)
        exits.callback(server.crash)
        return exits.enter_context(Session("apps/shop", workspace=workspace.client())), workspace

    return deploy


def test_a_token_may_expire_during_a_run_or_an_approval(deploy, tmp_path):
    session, workspace = deploy(server := InvocationsServer("openai"))
    answer = held(session)
    workspace.expire_tokens()
    server.crash()
    server.restart()
    server.shop.release()
    assert answer.result(20).text == "Before after."

    session.ask("refund")
    workspace.expire_tokens()
    assert session.approve().status == "completed"
    assert (len(server.posts), server.shop.ran) == (3, {"refund_order": 1})
    session.save(tmp_path / "chat.jsonl")
    assert not any(token in (tmp_path / "chat.jsonl").read_text() for token in workspace.issued)


def test_a_401_from_the_agent_itself_refreshes_nothing(deploy):
    def handler(run):
        if run.input == "calendar":
            raise CodedError("MCP_AUTHORIZATION_REQUIRED", "Connect it.", 401)

    session, workspace = deploy(server := InvocationsServer(handler))
    session.configure(mode="wait")
    session.ask("hello")
    tokens = len(workspace.issued)
    with pytest.raises(AgentError, match="Sign in to that connection"):
        session.ask(input="calendar")
    assert (len(server.posts), len(workspace.issued)) == (2, tokens)
