"""What each MLflow interface does alike, wherever it runs."""

import pytest

from agentwidget import AgentError, Approve, Edit, Reject
from tests.standins.agents import (
    SHIPPED,
    ScriptedChatAgent,
    ScriptedChatModel,
    ScriptedResponsesAgent,
)

RESPONSES = [(ScriptedResponsesAgent, place) for place in ("server", "endpoint", "kernel")]
CHAT_AGENTS = [(ScriptedChatAgent, place) for place in ("endpoint", "kernel")]
CHAT_MODELS = [(ScriptedChatModel, place) for place in ("endpoint", "kernel")]


def each(kinds):
    cases = [(*kind, mode) for kind in kinds for mode in ("stream", "wait")]
    ids = [f"{model.__name__}-{place}-{mode}" for model, place, mode in cases]
    return pytest.mark.parametrize("start", cases, ids=ids, indirect=True)


@pytest.fixture
def start(request, server, deploy, connect):
    model, place, mode = request.param

    def start(**options):
        agent = server.agent = model()
        if place == "endpoint":
            return agent, deploy(agent, mode=mode, **options)[1]
        return agent, connect(server.url if place == "server" else agent, mode=mode, **options)

    start.streams = mode == "stream"
    return start


@each(RESPONSES + CHAT_AGENTS + CHAT_MODELS)
def test_a_conversation(start):
    earlier = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "before"},
        {"role": "assistant", "content": "Yes."},
    ]
    agent, session = start(history=earlier, custom_inputs={"id": 5})
    assert session.ask("żółć\u2028😀").text == "You said: żółć\u2028😀"
    thought = session.ask("think")
    assert (thought.text, thought.reasoning) == ("4", "Two and two.")
    assert session.ask("custom").custom_outputs["custom_inputs"] == {"id": 5}
    assert session.ask("count").text == "before / żółć\u2028😀 / think / custom / count"
    sent = agent.requests[-1]["messages"]
    assert [m["role"] for m in sent] == ["system", *["user", "assistant"] * 4, "user"]
    assert "Two and two" not in str(sent)
    assert all(turn.unknown_events == [] for turn in session.turns)


@each(RESPONSES + CHAT_AGENTS + CHAT_MODELS)
def test_a_failure_keeps_its_text_and_is_not_sent_again(start):
    agent, session = start()
    with pytest.raises(AgentError, match="scripted failure") as caught:
        session.ask("fail")
    turn = caught.value.turn
    assert (turn.status, turn.text) == ("failed", "Half an " if start.streams else "")
    assert len(agent.requests) == 1
    assert session.ask("hello").status == "completed"


@each(RESPONSES + CHAT_AGENTS)
def test_a_call_and_its_result_return_in_the_history(start):
    agent, session = start(session_id="case-7", actor="ada")
    turn = session.ask("tool")
    [call] = turn.tool_calls
    assert (call.name, call.arguments, call.output) == ("lookup_order", {"order_id": 1042}, SHIPPED)
    assert turn.text == "Order 1042 has shipped."
    session.ask("thanks")
    _, made, result, _, _ = agent.requests[-1]["messages"]
    assert call.id == (made.get("call_id") or made["tool_calls"][0]["id"])
    assert call.id == (result.get("call_id") or result["tool_call_id"])
    assert agent.requests[-1]["context"] == {"conversation_id": "case-7", "user_id": "ada"}


@each(CHAT_AGENTS + CHAT_MODELS)
def test_token_usage(start):
    usage = start()[1].ask("hello").usage
    assert (usage.input, usage.output) == (7, 3)


@each(RESPONSES)
def test_citations_and_sub_agents(start):
    _, session = start()
    [source] = session.ask("cite").citations
    assert (source.title, source.url) == ("Return policy", "https://example.com/returns")
    turn = session.ask("team")
    assert (turn.text, turn.agents) == ("It is paid.\n\nIt is on its way.", ["billing", "shipping"])


@each(RESPONSES)
def test_an_approved_call_runs_once_whatever_follows(start):
    agent, session = start()
    assert (session.ask("refund two").status, agent.refunds) == ("interrupted", [])
    for mistake in (
        lambda: session.ask("yes"),
        lambda: session.resume([Approve()]),
        lambda: session.resume([Edit({"amount": 1}), Approve()]),
    ):
        with pytest.raises(AgentError):
            mistake()
    assert len(agent.requests) == 1
    turn = session.resume([Approve(), Reject("Too much")])
    assert (turn.status, turn.text) == ("completed", "Refunded 1042. Kept 1043.")
    assert agent.requests[-1]["messages"][-1]["reason"] == "Too much"
    session.ask("thanks")
    session.ask("refund")
    session.reject()
    assert agent.refunds == [{"order_id": 1042, "amount": 89}]
