"""Where turns differ, and asking a saved conversation again."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentwidget import AgentError, Session
from agentwidget.session.workbench.comparison import differences
from agentwidget.session.workbench.rerun import Rerun
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import free_port


def turn_with(text="Done.", calls=()):
    def agent(messages):
        for number, (name, arguments, output) in enumerate(calls):
            call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
            for item in (call, {"type": "function_call_output", "output": output}):
                item["call_id"] = f"c{number}"
                yield {"type": "response.output_item.done", "item": item}
        yield text

    with Session(agent) as session:
        return session.ask("hello")


def test_order_of_calls_and_of_keys_makes_no_difference():
    old = turn_with(calls=[("a", {"x": 1, "y": 89.0}, '{"n": 1}'), ("b", {}, "ok")])
    new = turn_with(calls=[("b", {}, "ok"), ("a", {"y": 89, "x": 1}, '{"n":1}')])
    found = differences([old, new])
    assert found["same"] and found["summary"] == "The same tool calls and the same answer."


def test_calls_of_three_agents_are_lined_up():
    look, refund = ("look", {"id": 1}, "shipped"), ("refund", {"id": 1, "sum": 2**53}, "ok")
    turns = [
        turn_with(calls=[look, refund]),
        turn_with(calls=[look, ("audit", {}, ""), ("refund", {"id": 1, "sum": 2**53 + 1}, "ok")]),
        turn_with(calls=[("look", {"id": 1}, "lost"), refund]),
    ]
    found = json.loads(json.dumps(differences(turns)))
    assert [(row["name"], row["differs"], row["keys"]) for row in found["calls"]] == [
        ("look", ["output"], []),
        ("audit", ["presence"], []),
        ("refund", ["arguments"], ["sum"]),
    ]
    assert [bool(cell) for cell in found["calls"][1]["cells"]] == [False, True, False]
    assert found["summary"] == "3 of 3 tool calls differ, with the same answer."


def test_differing_call_is_kept_when_there_are_too_many_to_show():
    calls = [("look", {"id": number}, "") for number in range(300)]
    found = differences([turn_with(calls=calls), turn_with(calls=[*calls, ("drop", {}, "")])])
    assert (found["calls"][-1]["name"], found["calls_left_out"]) == ("drop", 201)


def test_answers_differ_word_by_word():
    turns = [turn_with("The refund of $89 is done."), turn_with("The refund of $98 is done today.")]
    assert differences(turns)["answers"][0]["pieces"] == [
        ["same", "The refund of $"],
        ["removed", "89 "],
        ["added", "98 "],
        ["same", "is done "],
        ["added", "today"],
        ["same", "."],
    ]


@settings(deadline=None, derandomize=True, database=None, max_examples=50)
@given(st.text("ab .\n語", max_size=30), st.text("ab .\n語", max_size=30))
def test_pieces_add_up_to_both_answers(old, new):
    turns = [turn_with(old), turn_with(new)]
    pieces = differences(turns)["answers"][0]["pieces"]
    assert "".join(text for kind, text in pieces if kind != "removed") == turns[1].text.strip()
    kept = "".join(text for kind, text in pieces if kind != "added")
    assert "".join(kept.split()) == "".join(turns[0].text.split())


@pytest.mark.parametrize(("words", "vocabulary"), [(1_400, 2), (300_000, 150)])
def test_huge_and_repetitive_answers_do_not_hang(words, vocabulary):
    pick = random.Random(1).choices
    turns = [turn_with(" ".join(map(str, pick(range(vocabulary), k=words)))) for _ in range(2)]
    found = differences(turns)
    assert not found["same"] and len(json.dumps(found)) < 1_500_000


def test_difference_at_the_end_of_a_huge_answer_is_shown():
    (answer,) = differences([turn_with("word " * 100_000 + end) for end in ("yes", "no")])[
        "answers"
    ]
    assert answer["cut"] and answer["pieces"][-2:] == [["removed", "yes"], ["added", "no"]]


@pytest.fixture
def saved(connect, tmp_path):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    session = connect("demo", history=history)
    session.ask("Refund order 1042")
    session.approve()
    session.ask("fail 1041")
    session.ask("Where is order 1041?")
    session.save(tmp_path / "chat.jsonl")
    return tmp_path / "chat.jsonl"


def test_rerun_asks_for_every_approval_again(saved):
    with InvocationsServer("openai") as server:
        rerun = Rerun(saved, server.url)
        for _ in range(2):
            rerun.advance()
        assert [call.name for call in rerun.session.pending] == ["refund_order"]
        assert not server.shop.calls and rerun.remaining == ["fail 1041", "Where is order 1041?"]
        rerun.session.reject("Not today")
        rerun.advance()
        rerun.session.close()
    assert [new.status for _, new in rerun.pairs] == ["completed", "failed", "completed"]
    assert rerun.session.turns[0].text == "Hello"
    assert rerun.session.session_id != rerun.saved.session_id
    refund = next(r for r in differences(rerun.pairs[0])["calls"] if r["name"] == "refund_order")
    assert [cell["decision"] for cell in refund["cells"]] == ["approve", "reject"]


def test_rerun_keeps_the_prompt_when_the_agent_cannot_be_reached(saved):
    rerun = Rerun(saved, f"http://127.0.0.1:{free_port()}")
    with pytest.raises(AgentError, match="Cannot reach"):
        rerun.advance()
    assert len(rerun.remaining) == 3 and not rerun.pairs
