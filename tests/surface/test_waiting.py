"""Starting, awaiting, cancelling and timing out a turn."""

import asyncio
import copy
import logging
import pickle
import threading

import pytest

from agentwidget import Approve, Edit, Reject, errors, events
from tests.standins.agent_server import agent_server
from tests.standins.loopback import serve, wait_until


@pytest.fixture
def gate():
    yield (gate := threading.Event())
    gate.set()


@pytest.fixture
def slow(connect, gate):
    def agent(_messages):
        yield "Before "
        gate.wait(60)
        yield "after."

    return connect(agent)


def test_start_returns_the_running_turn_and_the_loop_goes_on(slow, gate):
    async def main():
        turn = slow.start("go")
        assert turn.status == "running" and turn is slow.turns[0]
        asyncio.get_running_loop().call_later(0.05, gate.set)
        assert await asyncio.gather(turn, turn) == [turn, turn]
        return await turn

    assert asyncio.run(main()).text == "Before after."


def test_cancelling_the_wait_stops_the_turn(slow, gate):
    async def main():
        turn = slow.start("go")
        wait_until(lambda: turn.text)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(turn, 0.05)
        return turn

    turn = asyncio.run(main())
    assert (turn.status, turn.text) == ("stopped", "Before ")
    gate.set()
    assert slow.ask("again").text == "Before after."


def test_awaiting_a_failed_turn_raises_even_later(connect):
    session = connect(lambda messages: str(1 / (len(messages[-1]["content"]) - 1)))

    async def main():
        turn = session.start("a")
        for _ in range(2):
            with pytest.raises(errors.RunFailed, match="ZeroDivisionError") as caught:
                await turn
            assert caught.value.turn is turn
            await session.start("ab")

    asyncio.run(main())


def test_decisions_can_be_awaited_and_streamed(connect):
    session = connect("demo")

    async def main():
        turn = await session.start("Refund order 1042")
        assert await session.start(decisions=[Reject()]) is turn
        return turn.status

    assert asyncio.run(main()) == "completed"
    session.ask("Refund order 1042")
    with pytest.raises(errors.UsageError, match="not both"):
        session.stream("Hello", decisions=[Approve()])
    streamed = list(session.stream(decisions=[Edit({"amount": 10})]))
    assert "$10.00" in "".join(e.text for e in streamed if isinstance(e, events.TextDelta))
    assert streamed[-1] == events.Ended("completed")
    assert all(isinstance(event, events.Event) for event in streamed)


def test_a_timeout_stops_the_turn_and_raises(slow, gate):
    with pytest.raises(TimeoutError, match="was stopped") as caught:
        slow.ask("go", timeout=0.5)
    assert isinstance(caught.value, errors.TurnTimeout)
    assert (caught.value.turn.status, caught.value.turn.text) == ("stopped", "Before ")
    gate.set()
    assert slow.ask("again", timeout=60).text == "Before after."


@pytest.mark.parametrize("timeout", [0, -1, "5", float("nan")])
def test_a_wrong_timeout_sends_nothing(slow, timeout):
    with pytest.raises(errors.UsageError, match="timeout must be"):
        slow.ask("go", timeout=timeout)
    assert slow.turns == []


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda turn: pickle.loads(pickle.dumps(turn))]
)
def test_a_copy_of_a_turn_stays_as_it_was(connect, duplicate):
    session = connect("demo")
    turn = session.ask("Refund order 1042")
    kept = duplicate(turn)
    session.approve()
    assert (kept.status, kept.tool_calls[-1].decision, kept.trace_id) == ("interrupted", None, None)
    assert (turn.status, turn.tool_calls[-1].decision) == ("completed", Approve())


def test_another_sessions_call_decides_nothing(connect):
    ours, theirs = connect("demo"), connect("demo")
    ours.ask("Refund order 1042")
    theirs.ask("Refund order 1040")
    with pytest.raises(errors.UsageError, match="not waiting"):
        ours.decide(theirs.pending[0], Approve())
    assert len(ours.pending) == len(theirs.pending) == 1


def test_the_log_says_what_went_where_and_no_secret(connect, caplog):
    caplog.set_level(logging.DEBUG, "agentwidget")
    with serve(agent_server()) as url:
        signed = url.replace("//", "//ada:private-1@") + "?key=private-2"
        session = connect(
            signed, headers={"X-Token": "private-3"}, custom_inputs={"a": "private-4"}
        )
        session.ask("refund private-5")
        session.approve()
    logged = "\n".join(r.getMessage() for r in caplog.records if r.name == "agentwidget")
    for line in (
        f"POST {url}/responses -> 200",
        "sending a prompt",
        "sending approve",
        "completed",
    ):
        assert line in logged
    assert "private" not in logged
