"""Where turns differ, and asking a saved conversation again."""

import json
import random
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentwidget import Compare, Reject
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import free_port, serve
from tests.widget.page import Page

PROMPTS = ["Refund order 1042", "fail 1041", "Where is order 1041?"]


def agent_with(text="Done.", calls=()):
    def agent(messages):
        for number, (name, arguments, output) in enumerate(calls):
            call = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
            for item in (call, {"type": "function_call_output", "output": output}):
                item["call_id"] = f"c{number}"
                yield {"type": "response.output_item.done", "item": item}
        yield text

    return agent


def differences(agents):
    with closing(Compare(*agents)) as compare:
        compare.ask("hello")
        return compare.differences()


def test_order_of_calls_and_of_keys_makes_no_difference():
    old = agent_with(calls=[("a", {"x": 1, "y": 89.0}, '{"n": 1}'), ("b", {}, "ok")])
    new = agent_with(calls=[("b", {}, "ok"), ("a", {"y": 89, "x": 1}, '{"n":1}')])
    found = differences([old, new])
    assert found["same"] and found["summary"] == "The same tool calls and the same answer."


def test_calls_of_three_agents_are_lined_up():
    look, refund = ("look", {"id": 1}, "shipped"), ("refund", {"id": 1, "sum": 2**53}, "ok")
    agents = [
        agent_with(calls=[look, refund]),
        agent_with(calls=[look, ("audit", {}, ""), ("refund", {"id": 1, "sum": 2**53 + 1}, "ok")]),
        agent_with(calls=[("look", {"id": 1}, "lost"), refund]),
    ]
    found = json.loads(json.dumps(differences(agents)))
    assert [(row["name"], row["differs"], row["keys"]) for row in found["calls"]] == [
        ("look", ["output"], []),
        ("audit", ["presence"], []),
        ("refund", ["arguments"], ["sum"]),
    ]
    assert [bool(cell) for cell in found["calls"][1]["cells"]] == [False, True, False]
    assert found["summary"] == "3 of 3 tool calls differ, with the same answer."


def test_differing_call_is_kept_when_there_are_too_many_to_show():
    calls = [("look", {"id": number}, "") for number in range(300)]
    found = differences([agent_with(calls=calls), agent_with(calls=[*calls, ("drop", {}, "")])])
    assert (found["calls"][-1]["name"], found["calls_left_out"]) == ("drop", 201)


def test_answers_differ_word_by_word():
    agents = [
        agent_with("The refund of $89 is done."),
        agent_with("The refund of $98 is done today."),
    ]
    assert differences(agents)["answers"][0]["pieces"] == [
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
    with closing(Compare(agent_with(old), agent_with(new))) as compare:
        turns = compare.ask("hello")
        pieces = compare.differences()["answers"][0]["pieces"]
    assert "".join(text for kind, text in pieces if kind != "removed") == turns[1].text.strip()
    kept = "".join(text for kind, text in pieces if kind != "added")
    assert "".join(kept.split()) == "".join(turns[0].text.split())


@pytest.mark.parametrize(("words", "vocabulary"), [(1_400, 2), (300_000, 150)])
def test_huge_and_repetitive_answers_do_not_hang(words, vocabulary):
    pick = random.Random(1).choices
    agents = [agent_with(" ".join(map(str, pick(range(vocabulary), k=words)))) for _ in range(2)]
    found = differences(agents)
    assert not found["same"] and len(json.dumps(found)) < 1_500_000


def test_difference_at_the_end_of_a_huge_answer_is_shown():
    (answer,) = differences([agent_with("word " * 100_000 + end) for end in ("yes", "no")])[
        "answers"
    ]
    assert answer["cut"] and answer["pieces"][-2:] == [["removed", "yes"], ["added", "no"]]


@pytest.fixture
def saved(connect, tmp_path):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    session = connect("demo", history=history)
    session.ask(PROMPTS[0])
    session.approve()
    session.ask(PROMPTS[1])
    session.ask(PROMPTS[2])
    session.save(tmp_path / "chat.jsonl")
    return tmp_path / "chat.jsonl"


def asked(page):
    return [round["prompt"] for round in page.shell["rounds"]]


def test_rerun_asks_for_every_approval_again(saved):
    with InvocationsServer("openai") as server, Page(Compare.rerun(saved, server.url)) as page:
        compare = page.widget
        old, new = compare.sessions
        compare.differences()  # It waits for the pause.
        page.request("continue")
        compare.differences()
        page.sync()
        assert [call.name for call in new.pending] == ["refund_order"]
        assert not server.shop.calls and asked(page) == PROMPTS[:1]
        new.reject("Not today")
        page.wait_until(lambda: asked(page) == PROMPTS)
        found = [compare.differences(number) for number in range(3)]
    assert [each["statuses"][1] for each in found] == ["completed", "failed", "completed"]
    assert new.turns[0].text == "Hello"
    assert new.session_id != old.session_id
    refund = next(row for row in found[0]["calls"] if row["name"] == "refund_order")
    assert [cell["decision"] for cell in refund["cells"]] == ["approve", "reject"]


def test_rerun_keeps_the_prompt_when_the_agent_cannot_be_reached(saved):
    port = free_port()
    with Page(Compare.rerun(saved, f"http://127.0.0.1:{port}", policy=lambda _: Reject())) as page:
        assert "Cannot reach" in page.wait_until(lambda: page.shell["problem"])
        assert asked(page) == []
        with serve(InvocationsServer("openai").app, port):
            page.request("continue")
            page.wait_until(lambda: len(asked(page)) == 3)
        assert (asked(page), page.shell["problem"]) == (PROMPTS, None)
