"""Agents that keep a thread, named by their custom inputs or else by the conversation's id."""

import pytest

from agentwidget import AgentError, Compare, Session, ask_many
from tests.standins.in_background import in_background
from tests.standins.loopback import wait_until
from tests.standins.memory import Memory

each_key = pytest.mark.parametrize("key", ["thread_id", "session_id"])


@pytest.mark.parametrize(("trims", "send_history"), [(True, True), (True, False), (False, False)])
def test_each_conversation_has_a_thread_of_its_own(stateful, connect, trims, send_history):
    url = stateful(memory := Memory(trims=trims))
    first, second = (connect(url, send_history=send_history) for _ in range(2))
    first.ask("one")
    second.ask("two")
    assert first.ask("recall").text == "one / recall"
    assert memory.prompts() == {first.session_id: ["one", "recall"], second.session_id: ["two"]}


def test_history_doubles_on_an_agent_that_keeps_all_input(stateful, connect):
    session = connect(stateful(Memory(trims=False)))
    session.ask("one")
    assert session.ask("recall").text == "one / one / recall"


@each_key
def test_a_custom_input_outranks_the_conversation(stateful, connect, key):
    url = stateful(memory := Memory())
    connect(url, custom_inputs={key: "case-7"}).ask("one")
    assert connect(url, custom_inputs={key: "case-7"}).ask("recall").text == "one / recall"
    assert list(memory.prompts()) == ["case-7"]


def test_configure_changes_the_thread(stateful, connect):
    url = stateful(memory := Memory())
    session = connect(url, custom_inputs={"thread_id": "a", "session_id": "s"}, send_history=False)
    session.ask("one")
    session.configure(custom_inputs={"thread_id": "b"})
    session.ask("two")
    assert memory.prompts() == {"a": ["one"], "b": ["two"]}


def test_a_loaded_conversation_keeps_its_thread(stateful, connect, exits, tmp_path):
    session = connect(stateful(Memory(trims=False)), send_history=False)
    session.ask("one")
    session.save(tmp_path / "chat.jsonl")
    loaded = exits.enter_context(Session.load(tmp_path / "chat.jsonl"))
    assert loaded.ask("recall").text == "one / recall"


def test_a_given_history_reaches_the_thread_once(stateful, connect):
    history = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "Noted"}]
    session = connect(stateful(Memory(trims=False)), history=history, send_history=False)
    session.ask("two")
    assert session.ask("recall").text == "one / two / recall"


@pytest.mark.parametrize("send_history", [True, False])
def test_an_approval_finds_its_call_in_the_thread(stateful, connect, send_history):
    session = connect(stateful(Memory()), send_history=send_history)
    session.ask("refund")
    [call] = session.approve().tool_calls
    assert "refunded" in call.output.lower()
    assert session.ask("recall").text == "refund / recall"


def test_the_questions_of_a_batch_share_no_thread(stateful):
    url = stateful(memory := Memory())
    questions = ["recall a", "recall b"]
    assert [row["answer"] for row in ask_many(url, questions)] == questions
    with pytest.raises(AgentError, match="thread_id"):
        ask_many(url, ["one", "two"], custom_inputs={"thread_id": "case-7"})
    assert len(memory.prompts()) == 2


def test_the_columns_of_a_comparison_share_no_thread(stateful, exits):
    url = stateful(Memory())
    compare = Compare(url, url)
    exits.callback(compare.close)
    compare.ask("one")
    assert [turn.text for turn in compare.ask("recall")] == ["one / recall"] * 2


def ask_through_a_crash(server, session):
    before = len(session.turns)
    answer = in_background(session.ask, "hold")
    wait_until(lambda: any("hold" in prompts for prompts in server.memory.prompts().values()))
    wait_until(lambda: len(server.runs) > before)
    wait_until(lambda: session.turns[before].text or is_polled(server))
    server.crash()
    server.restart()
    server.shop.release()
    assert answer.result(20).text == "Before after."


def is_polled(server):
    """Whether the client has asked about the latest run, and so knows its id."""
    last = list(server.runs)[-1]
    return any(seen.path.endswith(last) for seen in server.requests)


@pytest.mark.parametrize("mode", ["stream", "background"])
@pytest.mark.parametrize("custom_inputs", [{}, {"thread_id": "case-7"}, {"session_id": "case-7"}])
def test_after_a_crash_the_conversation_goes_on_in_the_new_thread(
    start, connect, mode, custom_inputs
):
    server = start("long-running")
    session = connect(server.url, mode=mode, custom_inputs=custom_inputs)
    session.ask("one")
    ask_through_a_crash(server, session)
    session.ask("two")
    assert server.memory.prompts() == {
        "case-7" if custom_inputs else session.session_id: ["one", "hold"],
        f"{session.session_id}::attempt-2": ["one", "hold", "two"],
    }


@each_key
def test_a_loaded_conversation_stays_in_the_new_thread(start, connect, exits, tmp_path, key):
    server = start("long-running")
    session = connect(server.url, custom_inputs={key: "case-7"}, send_history=False)
    ask_through_a_crash(server, session)
    session.save(path := tmp_path / "chat.jsonl")
    exits.enter_context(Session.load(path, custom_inputs={key: "case-7"})).ask("two")
    assert server.memory.prompts()[f"{session.session_id}::attempt-2"] == ["hold", "two"]
