"""Past a limit the run is refused and the answer so far is kept. Below it, all arrives."""

import itertools
import threading

import pytest

from agentwidget import AgentError, Session
from agentwidget.conversation import limits

from .canned import DONE, frames


def delta(text):
    return {"type": "response.output_text.delta", "delta": text}


def refused(canned, chunks, message):
    canned.chunks = itertools.chain(frames(delta("So far")), chunks)
    with Session(canned.url, protocol="responses") as session:
        with pytest.raises(AgentError, match=message) as caught:
            session.ask("go")
        assert caught.value.turn.text.startswith("So far")
        canned.chunks = [*frames(delta("Fine")), DONE]
        assert session.ask("again").text == "Fine"


def test_an_endless_event_is_refused(canned):
    endless = itertools.chain([b"data: "], itertools.repeat(b"x" * 1_000_000))
    refused(canned, endless, "one event of over 100 MB")


@pytest.mark.parametrize("frame", [delta("x" * 10_000), delta("x"), {"type": "odd"}])
def test_an_endless_turn_is_refused(canned, monkeypatch, frame):
    monkeypatch.setattr(limits, "TURN_BYTES", limits.MB)
    refused(canned, itertools.repeat(frames(frame)[0] * 100), "over 1 MB in one turn")


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 900, 1_000_000])
def test_deep_json_is_refused(canned, depth):
    nested = b"[" * depth + b"0" + b"]" * depth
    refused(canned, [b'data: {"custom_outputs": %b}\n\n' % nested], "nested more than 100")


def test_a_refused_run_is_hung_up_on(canned, monkeypatch):
    def endless():
        try:
            yield from itertools.repeat(frames(delta("x" * 10_000))[0])
        finally:
            hung_up.set()

    monkeypatch.setattr(limits, "TURN_BYTES", limits.MB)
    canned.chunks, hung_up = endless(), threading.Event()
    session = Session(canned.url, protocol="responses")
    with pytest.raises(AgentError, match="in one turn"):
        session.ask("go")
    canned.chunks = []
    assert hung_up.wait(10)


def test_a_30_mb_inline_trace_and_an_8_mb_result_arrive(canned):
    trace = {"info": {"trace_id": "tr-1"}, "data": "x" * 30_000_000}
    item = {"type": "function_call_output", "call_id": "c", "output": "y" * 8_000_000}
    done = {"type": "response.output_item.done", "item": item}
    canned.chunks = [*frames(done, delta("Hi") | {"databricks_output": {"trace": trace}}), DONE]
    turn = Session(canned.url, protocol="responses").ask("go")
    assert (turn.text, turn.trace_id, len(turn.tool_calls[0].output)) == ("Hi", "tr-1", 8_000_000)


def test_thousands_of_calls_pair_with_their_results(start, connect):
    def handler(_):
        calls = [{"id": str(n), "name": "square", "args": {"n": n}} for n in range(5000)]
        results = [{"type": "tool", "tool_call_id": str(n), "content": n * n} for n in range(5000)]
        return {"output": [{"type": "ai", "tool_calls": calls}, *reversed(results)]}

    calls = connect(start(handler)).ask("go").tool_calls
    assert [call.output for call in calls] == [n * n for n in range(5000)]
