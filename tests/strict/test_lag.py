"""Both durable servers poll their stores, so events come late, in batches or more than once."""

import json
import time

import httpx
import pytest

from tests.standins.fault_proxy import Fault, FaultProxy
from tests.standins.loopback import wait_until
from tests.standins.run_store import REAL_POLL
from tests.standins.stage import TEMPLATES

SLOW_POLL = 0.2
"""Long enough for a test to act between two polls."""


def test_a_durable_answer_shows_a_second_before_its_run_completes(start, connect):
    session = connect(start("openai", poll=REAL_POLL).url)
    for event in session.stream("hello"):
        if event.type == "text_delta":
            last_word_at = time.monotonic()
    turn = session.turns[0]
    assert time.monotonic() - last_word_at > REAL_POLL / 2
    assert (turn.status, turn.text) == ("completed", "You said: hello")
    assert turn.duration - turn.time_to_first_token > REAL_POLL / 2


def test_a_long_running_answer_is_whole_in_batches_a_second_apart(start, connect):
    server = start("long-running", poll=REAL_POLL)
    session, arrivals = connect(server.url), []
    for event in session.stream("slow"):
        if event.type == "text_delta":
            arrivals.append(time.monotonic())
    assert session.turns[0].text == "".join(f"w{n} " for n in range(40))
    assert len({round((at - arrivals[0]) / REAL_POLL) for at in arrivals}) <= 5 < len(arrivals)
    assert [seen.params for seen in server.requests if "starting_after" in seen.params] == []


def test_a_blocking_answer_trails_its_run(start, connect):
    session = connect(start(lambda run: "Done", poll=SLOW_POLL).url, mode="wait")
    turn = session.ask("hello")
    assert turn.text == "Done"
    assert turn.duration >= SLOW_POLL * 0.9


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_stream_that_is_cut_before_its_completion_runs_nothing_twice(
    start, connect, exits, template
):
    server = start(template, poll=SLOW_POLL)
    proxy = exits.enter_context(FaultProxy(server.url))
    session = connect(proxy.url, protocol="invocations")
    session.ask("refund")
    proxy.faults.append(Fault(cut_when_idle=SLOW_POLL / 2))
    assert session.approve().text == "Result: Refunded 89.0 on order 1042"
    assert (len(server.posts), server.shop.ran) == (2, {"refund_order": 1})


def test_a_crash_before_the_completion_is_seen_loses_nothing(start, connect):
    server = start("openai", poll=SLOW_POLL)
    session = connect(server.url)
    for event in session.stream("order"):
        if event.type == "text_delta" and event.text == "Result: ":
            wait_until(lambda: all(run.is_over for run in server.runs.values()))
            server.crash()
            server.restart()
    turn = session.turns[0]
    assert turn.status == "completed"
    assert turn.text == "Let me look.\n\nResult: Order 1042 has shipped"
    assert server.shop.ran == {"lookup_order": 1}


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_pause_that_is_stopped_before_its_completion_can_be_rejoined(start, connect, template):
    server = start(template, poll=SLOW_POLL)
    session = connect(server.url)
    for event in session.stream("refund"):
        if event.type == "approval_requested":
            session.stop()
    if session.turns[0].status == "stopped":
        session.rejoin()
    assert [call.name for call in session.pending] == ["refund_order"]
    assert session.approve().status == "completed"
    assert server.shop.ran == {"refund_order": 1}


def test_event_0_comes_on_each_poll_until_event_1_exists(start):
    server, numbers = start("long-running"), []
    body = {"input": [{"role": "user", "content": "hold"}], "background": True, "stream": True}
    with httpx.stream("POST", f"{server.url}/responses", json=body, trust_env=False) as reply:
        for line in reply.iter_lines():
            if line.startswith("data: {"):
                numbers.append(json.loads(line.removeprefix("data: "))["sequence_number"])
            if len(numbers) == 6:
                server.shop.release()
    assert numbers == [0] * max(7, len(numbers) - 2) + [1, 2]


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(
    ("prompt", "text", "calls"),
    [("hold", "Before after.", []), ("silent", "Result: Waited", ["wait_quietly"])],
)
def test_a_repeated_event_0_counts_once(start, connect, exits, prompt, text, calls, is_cut):
    server = start("long-running")
    proxy = exits.enter_context(FaultProxy(server.url))
    session = connect(proxy.url)
    session.ask("hello")
    proxy.faults += [Fault(cut_after_frames=2)] * (2 if is_cut else 0)
    for event in session.stream(prompt):
        if event.type in ("text_delta", "tool_called") and not session.turns[1].text.endswith("."):
            wait_until(lambda: not proxy.faults)
            time.sleep(server.poll * 10)
            server.shop.release()
    turn = session.turns[1]
    assert (turn.text, [call.name for call in turn.tool_calls]) == (text, calls)
    assert (len(server.posts), turn.unknown_events) == (2, [])
