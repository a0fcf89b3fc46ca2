"""Where turns differ, and asking a saved conversation again."""

import json
import random
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentwidget import Compare, Edit, Reject, Session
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
        ["removed", "89"],
        ["added", "98"],
        ["same", " is done"],
        ["added", " today"],
        ["same", "."],
    ]


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("if a:\n    b()\nc()", "if a:\n    b()\n    c()", ["\nc", "\n    c"]),
        ("Up 5 %", "Up 5%", [" %", "%"]),
        ("a b", "a\nb", [" b", "\nb"]),
        ("It is very late.", "It is late.", [" very"]),
        ("One.  Two. \nThree.\n", "One. Two.\nThree.", []),
    ],
)
def test_space_that_a_reader_sees_differs_and_is_marked(old, new, marked):
    (answer,) = differences([agent_with(old), agent_with(new)])["answers"]
    assert [text for kind, text in answer["pieces"] if kind != "same"] == marked
    assert answer["same"] == (not marked)


@settings(deadline=None, derandomize=True, database=None, max_examples=50)
@given(st.text("ab .\n語", max_size=30), st.text("ab .\n語", max_size=30))
def test_pieces_add_up_to_both_answers(old, new):
    with closing(Compare(agent_with(old), agent_with(new))) as compare:
        turns = compare.ask("hello")
        (answer,) = compare.differences()["answers"]
    for turn, other in zip(turns, ("added", "removed"), strict=True):
        own = "".join(text for kind, text in answer["pieces"] if kind != other)
        assert own.split() == turn.text.split()
    assert answer["same"] == all(kind == "same" for kind, _ in answer["pieces"])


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
    assert answer["cut"] and answer["pieces"][-2:] == [["removed", " yes"], ["added", " no"]]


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


def test_the_verdict_of_a_rerun_covers_every_prompt(connect, path):
    session = connect(lambda messages: messages[-1]["content"])
    for prompt in ("one", "two", "3"):
        session.ask(prompt)
    session.save(path)
    with Page(Compare.rerun(path, lambda messages: messages[-1]["content"].upper())) as page:
        found = page.widget.differences()
        assert (found["same"], found["same_answers"], found["differing"]) == (False, False, [0, 1])
        assert found["summary"] == "2 of 3 prompts differ: no. 1, 2."
        assert page.request("differences") == found
        assert page.widget.differences(-1)["same"]


def test_a_prompt_that_is_repeated_pairs_by_position_while_it_waits(connect, path):
    session = connect("demo")
    for amount in (5, 7):
        session.ask("Refund $10 of order 1042")
        session.resume([Edit({"amount": amount})])
    session.save(path)
    with closing(Compare.rerun(path, "demo")) as compare:
        waiting = compare.differences()
        assert json.loads(waiting["calls"][-1]["cells"][0]["edited"]["text"])["amount"] == 5
        assert (waiting["same"], waiting["unasked"]) == (False, 1)
        for amount in (5, 8):
            compare.sessions[1].resume([Edit({"amount": amount})])
            found = compare.differences()
    assert (found["differing"], found["calls"][-1]["differs"]) == ([1], ["decision", "output"])


def test_a_retry_takes_its_turns_place_and_a_repeated_prompt_does_not():
    answers = iter(["a", "b", "c"])
    with closing(Compare(lambda messages: "b", lambda messages: next(answers))) as compare:
        compare.ask("hello")
        compare.sessions[1].retry()
        compare.ask("hello")
        assert compare.differences()["differing"] == [1]


def test_agents_that_both_fail_or_are_down_are_never_the_same():
    def broken(messages):
        raise RuntimeError("out of order")

    down = f"http://127.0.0.1:{free_port()}"
    for agent, cause in ((broken, "out of order"), (down, "Cannot reach")):
        found = differences([agent, agent])
        assert not (found["same"] or found["same_answers"] or found["answers"][0]["same"])
        assert found["summary"] == "2 of 2 agents did not finish. Statuses: failed, failed."
        assert [cause in error for error in found["errors"]] == [True, True]


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        (
            [{"custom_inputs": {"version": n, "shop": "a"}} for n in (1, 2)],
            ["version=1", "version=2"],
        ),
        ([{}, {"actor": "kim"}], ["#1", "actor=kim"]),
        ([{"custom_inputs": {"api_key": key * 12}} for key in "ab"], ["#1", "#2"]),
    ],
)
def test_columns_with_one_name_are_told_apart(connect, options, labels):
    with Page(Compare(*(connect("demo", **each) for each in options), agent_with())) as page:
        assert page.wait_until(lambda: page.shell["labels"] == [*labels, ""])


def test_a_new_conversation_keeps_each_columns_options_and_the_old_one():
    def agent(messages, context):
        return f"{len(messages)} {context.custom_inputs['version']}"

    first = [Session(agent, custom_inputs={"version": n}) for n in (1, 2)]
    with first[0], first[1], Page(Compare(*first)) as page:
        page.widget.ask("before")
        page.request("new")
        assert asked(page) == []
        assert [turn.text for turn in page.widget.ask("after")] == ["1 1", "1 2"]
        assert "after" in page.request("export", format="markdown", pane=page.panes[1].key)
        [earlier] = page.shell["others"]
        page.request("switch", to=earlier["key"])
        assert (asked(page), page.widget.sessions) == (["before"], first)
