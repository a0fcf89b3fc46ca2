"""A backend from outside the package. The manual's own example runs in tests/manual."""

import copy
import datetime

import pytest

from agentwidget import AgentChat, Approve, Session, ask_many, errors, events
from tests.widget.page import Page


class Counter:
    def run(self, request):
        count = (request.state or 0) + 1
        yield events.StateSaved(count)
        yield events.TextDelta(f"{count}: {request.messages[-1]['content']}")


class Says:
    def __init__(self, *said):
        self.said = said

    async def run(self, request):
        for each in self.said:
            if isinstance(each, Exception):
                raise each
            yield each


def test_its_state_survives_a_restart_and_follows_a_retry(tmp_path):
    with Session(Counter(), journal=tmp_path / "chat.jsonl") as session:
        session.ask("a")
    with Session(Counter(), journal=tmp_path / "chat.jsonl") as session:
        assert [session.ask("b").text, session.retry().text] == ["2: b", "2: b"]


def test_a_batch_gives_each_row_its_own_state():
    rows = ask_many(Counter(), ["a", "b"], progress=False)
    assert [row["answer"] for row in rows] == ["1: a", "1: b"]


def test_the_widget_shows_it(connect):
    session = connect(Counter())
    session.ask("a")
    with Page(AgentChat(session)) as page:
        assert page.turns[0]["parts"][0]["text"] == "1: a"


def test_its_request_cannot_change_the_conversation(connect):
    class Meddler:
        def run(self, request):
            request.turn.status = "completed"
            yield events.TextDelta("Changed")

    with pytest.raises(errors.RunFailed, match="immutable"):
        connect(Meddler()).ask("a")


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("text", "agentwidget.events"),
        (events.Ended("completed"), "not one of an agent's events"),
        (events.TextDelta(5), "Expected `str`"),
        (events.ToolReturned("c", object()), "JSON"),
        (events.ApprovalRequested("c", "pay", {}, ("Approve",)), "some of approve, edit"),
        (KeyError("oslo"), "KeyError"),
        (errors.RunFailed("The bank is closed."), "^The bank is closed.$"),
    ],
)
def test_a_faulty_backend_fails_its_turn_and_the_file_is_whole(connect, tmp_path, wrong, cause):
    session = connect(
        Says(events.CustomOutputs(datetime.date(2030, 1, 2)), events.TextDelta("So"), wrong)
    )
    with pytest.raises(errors.RunFailed, match=cause):
        session.ask("a")
    session.save(tmp_path / "chat.jsonl")
    [turn] = Session.load(tmp_path / "chat.jsonl").turns
    assert (turn.status, turn.text, turn.custom_outputs) == ("failed", "So", "2030-01-02")


def test_an_object_with_another_kind_of_run_is_refused():
    class Framework:
        def run(self, prompt, *, deps=None):
            return prompt

    with pytest.raises(errors.UsageError, match=r"not a target.*run\(request\)"):
        Session(Framework())


def test_what_it_changes_in_place_stays_out_of_the_record(connect, tmp_path):
    class Careless:
        def run(self, request):
            for call in request.decided:
                call.arguments.clear()
                request.state.append("b")
                request.options["policy"] = lambda _call: Approve()
            yield events.StateSaved(["a"])
            yield events.ApprovalRequested("c", "pay", {"amount": 5}, ("approve",))

    session = connect(Careless())
    for event in session.stream("a"):
        getattr(event, "arguments", {}).clear()
    assert session.approve().status == "interrupted"
    session.save(path := tmp_path / "chat.jsonl")
    assert [call.arguments for call in Session.load(path).turns[0].tool_calls] == [
        {"amount": 5}
    ] * 2
    assert '["a","b"]' not in path.read_text()


def test_an_async_backends_events_are_taken_as_they_were_yielded(connect):
    class Growing:
        async def run(self, request):
            rows = []
            for number in range(3):
                rows.append(number)
                yield events.ToolReturned(str(number), rows)

    turn = connect(Growing()).ask("a")
    assert [call.output for call in turn.tool_calls] == [[0], [0, 1], [0, 1, 2]]


def test_a_batch_journal_tells_backends_apart(tmp_path):
    class Fixed:
        def __init__(self, answer):
            self.answer = answer

        def run(self, request):
            yield events.TextDelta(self.answer)

    ask_many(Fixed("old"), ["a"], journal=tmp_path / "rows.jsonl", version="1")
    with pytest.raises(errors.UsageError, match="different version"):
        ask_many(Fixed("new"), ["a"], journal=tmp_path / "rows.jsonl", version="2")


def test_earlier_turns_are_its_own_copies_made_only_when_read(connect, monkeypatch):
    class Forgetful:
        def run(self, request):
            if request.prompt == "meddle":
                request.earlier[-1].tool_calls[0].arguments.clear()
                assert request.earlier[1:][0].tool_calls[0].arguments == {}
            yield events.ToolCalled("c", "count", {"of": len(request.messages)})

    copied, deepcopy = [], copy.deepcopy
    monkeypatch.setattr(
        copy, "deepcopy", lambda value, *memo: copied.append(value) or deepcopy(value, *memo)
    )
    session = connect(Forgetful())
    for prompt in ("a", "b", "meddle"):
        session.ask(prompt)
    assert [turn.tool_calls[0].arguments["of"] for turn in session.turns] == [1, 2, 3]
    assert sum(getattr(value, "prompt", "") == "a" for value in copied) <= 1
