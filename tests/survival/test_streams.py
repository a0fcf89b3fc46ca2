"""Cut streams, crashed servers and busy gateways."""

import email.utils
import threading
import time

import pytest

from agentwidget import AgentError, Session
from tests.standins.fault_proxy import Fault, FaultProxy, canned_stream, refusal
from tests.standins.in_background import held, in_background
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import free_port, serve, wait_until
from tests.standins.stage import MODES, REJOINABLE
from tests.widget.page import page_of, query

ANSWER = "Let me look.\n\nResult: Order 1042 has shipped"
each_server = pytest.mark.parametrize("kind", REJOINABLE)


@each_server
@pytest.mark.parametrize("tidy", [False, True])
def test_a_cut_stream_is_rejoined_after_its_last_event(start, behind_proxy, kind, tidy):
    server = start(kind)
    session, proxy = behind_proxy(server, Fault(cut_after_frames=5, tidy=tidy))
    deltas = [event.text for event in session.stream("order") if event.type == "text_delta"]
    assert deltas == ["Let me ", "look.", "Result: ", "Order 1042 has shipped"]
    assert session.turns[0].text == ANSWER
    assert (len(server.posts), server.shop.ran) == (1, {"lookup_order": 1})
    assert any("after=" in path for _, path in proxy.requests)


@pytest.mark.parametrize("tidy", [False, True])
@pytest.mark.parametrize("frames", [0, 1])
def test_a_stream_that_cannot_be_rejoined_fails_visibly(start, behind_proxy, tidy, frames):
    server = start("long-running", database=False)
    session, proxy = behind_proxy(server, Fault(cut_after_frames=frames, tidy=tidy))
    with pytest.raises(AgentError, match=r"nothing was sent again.*Retry") as caught:
        session.ask("hello")
    assert (caught.value.turn.status, caught.value.turn.text) == ("failed", "You " * frames)
    assert len(proxy.requests) == 1
    assert session.retry().text == "You said: hello"


@each_server
def test_a_silent_tool_outlasts_idle_disconnects(start, behind_proxy, kind):
    server = start(kind, poll=0)  # Or event 0 repeats, and the stream is never idle.
    session, proxy = behind_proxy(server, reconnect_timeout=0.2)
    answer = in_background(session.ask, "silent")
    wait_until(lambda: session.turns and session.turns[0].tool_calls)
    proxy.faults += [Fault(cut_when_idle=0.1), Fault()] * 3  # The stream, then the status.
    proxy.cut_all()
    wait_until(lambda: not proxy.faults or answer.done())
    server.shop.release()
    assert answer.result(20).text == "Result: Waited"
    assert server.shop.ran == {"wait_quietly": 1}


@pytest.mark.parametrize("kind", ["openai", "long-running"])
def test_no_stream_has_a_read_timeout_that_ends_the_turn(start, connect, kind, monkeypatch):
    monkeypatch.setattr("agentwidget.backends.durable.backend.IDLE_S", 0.05)
    server = start(kind, **({"database": False} if kind == "long-running" else {}))
    answer = in_background(connect(server).ask, "silent")
    # Longer than httpx's default where no rejoining could hide a timeout.
    time.sleep(5.3 if kind == "long-running" else 0.4)
    server.shop.release()
    assert answer.result(20).text == "Result: Waited"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "fault", [Fault(deliveries=0), Fault(cut=-5), Fault(status=504), refusal(502)]
)
def test_a_durable_post_is_sent_again_only_under_its_id(start, behind_proxy, mode, fault):
    server = start("openai")
    session, proxy = behind_proxy(server, mode=mode)
    session.ask("refund")
    proxy.faults.append(fault)
    assert session.approve().text == "Result: Refunded 89.0 on order 1042"
    assert (len(server.runs), server.shop.ran) == (2, {"refund_order": 1})


@pytest.mark.parametrize("database", [True, False])
@pytest.mark.parametrize("fault", [Fault(cut=-5), Fault(status=502), Fault(status=503)])
def test_no_other_post_is_sent_again(start, behind_proxy, database, fault):
    session, proxy = behind_proxy(start("long-running", database=database), fault)
    with pytest.raises(AgentError):
        session.ask("order")
    assert len(proxy.requests) == 1


@each_server
def test_a_new_attempt_replaces_the_abandoned_text(start, connect, kind):
    server = start(kind)
    session = connect(server)
    answer = held(session)
    server.crash()
    server.restart()
    server.shop.release()
    assert answer.result(20).text == "Before after."
    assert len(server.posts) == 1


def test_an_interrupt_repeated_after_a_crash_is_one_call(start, connect):
    call = {"name": "pay", "args": {"amount": 1}}
    said = {"type": "message", "message": {"role": "assistant", "tool_calls": [call]}}
    pause = {"type": "interrupt", "id": "i", "value": {"action_requests": [call]}}

    def handler(run):
        for event in (said, pause, {"type": "run.started"}, said, pause):
            run.emit(event)
        return {"output": [said["message"], pause], "status": "interrupted"}

    session = connect(start(handler))
    assert session.ask("pay").tool_calls == session.pending
    assert len(session.pending) == 1


@each_server
def test_a_forgotten_run_fails_and_keeps_its_text(start, connect, kind):
    server = start(kind)
    answer = held(connect(server))
    server.crash()
    server.restart(forget=True)
    error = answer.exception(20)
    assert "no longer knows this run" in str(error)
    assert (error.turn.text, error.turn.can_rejoin, len(server.posts)) == ("Before ", False, 1)


def test_a_blocking_run_is_not_sent_again_to_a_server_that_restarted(connect):
    before, after, port = InvocationsServer("openai"), InvocationsServer("openai"), free_port()
    with serve(before.app, port) as before.url:
        session = connect(before, mode="wait")
        answer = in_background(session.ask, "silent")
        wait_until(lambda: before.shop.ran)
    before.crash()

    def attempts():
        (run,) = query(session, "inspect", turn=0)["runs"]
        return sum(" -> " in event["text"] for event in run["events"])

    tried = attempts()
    wait_until(lambda: attempts() > tried + 1)
    with serve(after.app, port):
        assert "no longer knows this run" in str(answer.exception(20))
    assert after.posts == []


def test_a_run_that_acts_as_the_user_is_not_recovered(start, connect):
    server = start(user_auth=True)
    answer = held(
        connect(server, headers={"x-forwarded-access-token": "t", "x-forwarded-user": "1"})
    )
    server.crash()
    server.restart()
    assert "cannot recover" in str(answer.exception(20))
    assert answer.exception().turn.text == "Before "


@each_server
def test_an_outage_shows_reconnecting_then_offers_a_rejoin(start, behind_proxy, kind):
    server = start(kind)
    session, proxy = behind_proxy(server, reconnect_timeout=0.3)
    answer = held(session)
    with page_of(session) as page:
        proxy.faults += [refusal(502)] * 100
        proxy.cut_all()
        page.wait_until(answer.done)
    error = answer.exception()
    shown = {patch["head"]["activity"] for patch in page.patches if patch["op"] == "head"}
    assert "Gave up reconnecting" in str(error) and "Reconnecting" in shown
    assert (error.turn.text, error.turn.can_rejoin) == ("Before ", True)
    proxy.faults.clear()
    server.shop.release()
    assert session.retry() is error.turn
    assert (error.turn.text, len(server.posts)) == ("Before after.", 1)


def test_a_rejoin_that_breaks_early_keeps_the_longer_answer(start, behind_proxy):
    server = start("openai")
    session, proxy = behind_proxy(server, reconnect_timeout=0.1)
    for event in session.stream("slow"):
        if getattr(event, "text", "") == "w3 ":
            break
    before = session.turns[0].text
    proxy.faults += [Fault(cut_after_frames=2), *[refusal(502)] * 100]
    with pytest.raises(AgentError, match="Gave up"):
        session.rejoin()
    assert session.turns[0].text == before and "w3" in before


@each_server
def test_the_stored_answer_stands_in_for_a_stream_that_never_works(start, behind_proxy, kind):
    server = start(kind)
    broken = [Fault(cut_after_frames=0, tidy=True)] * 40
    session, _ = behind_proxy(server, Fault(cut_after_frames=2), *broken)
    turn = session.ask("order")
    assert (turn.text, len(turn.tool_calls)) == (ANSWER, 1)


def test_unread_deltas_that_no_result_restates_are_not_a_success(start, behind_proxy):
    def handler(run):
        for word in ("One ", "two"):
            run.emit({"type": "delta", "content": word})

    broken = [Fault(cut_after_frames=0)] * 40
    session, proxy = behind_proxy(start(handler), Fault(cut_after_frames=2), *broken)
    with pytest.raises(AgentError, match="may be incomplete"):
        session.ask("go")
    proxy.faults.clear()
    assert session.rejoin().text == "One two"


def test_a_stream_left_open_after_its_end_does_not_hold_the_turn(canned):
    def lingering():
        yield b'data: {"type": "response.output_text.delta", "delta": "Hi"}\n\ndata: [DONE]\n\n'
        over.wait(60)

    canned.chunks, over = lingering(), threading.Event()
    answer = in_background(Session(canned.url, protocol="responses").ask, "go")
    assert answer.result(20).text == "Hi"
    over.set()


def test_awkward_bytes_give_the_same_text(start, behind_proxy):
    text = "żółć 😀\u2028\x85!"
    frames = [
        f'\ufeffdata: {{"type": "response.output_text.delta",\r\ndata: "delta": "{text}"}}\r\n',
        "id: 1\r\n: keep-alive\r\n",
        ": keep-alive\r\n",
        'data: {"type": "response.output_text.delta", "delta": "\\ud83d"}\r\n',
        'data: {"type": "response.output_text.delta", "delta": "\\ude00", "output_index": NaN}\r\n',
        "data: [DONE]\r\n\r\n",
    ]
    with FaultProxy(start("long-running", database=False).url) as source:
        session, _ = behind_proxy(source, Fault(split=1))
        source.faults.append(canned_stream("\r\n".join(frames).encode()))
        turn = session.ask("go")
    assert (turn.text, turn.unknown_events) == (text + "😀", [])


@pytest.mark.parametrize("kind", ["openai", "long-running"])
@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_honoured(start, behind_proxy, kind, status):
    server = start(kind)
    past = email.utils.formatdate(0, usegmt=True)
    busy = [refusal(status, retry_after=value) for value in ("0.2", past)]
    session, _ = behind_proxy(server, *busy)
    began = time.monotonic()
    assert session.ask("order").text == ANSWER
    assert time.monotonic() - began >= 0.2
    assert len(server.posts) == 1


@pytest.mark.parametrize(("wait", "tries"), [("0", 5), ("3600", 1), ("inf", 1)])
def test_a_lasting_rate_limit_leaves_the_calls_waiting(start, behind_proxy, wait, tries):
    server = start("openai")
    session, proxy = behind_proxy(server)
    session.ask("refund")
    proxy.faults += [refusal(429, retry_after=wait)] * tries
    with pytest.raises(AgentError, match="rate limited"):
        session.approve()
    assert session.approve().status == "completed"
    assert server.shop.ran == {"refund_order": 1}


def test_a_long_retry_after_ends_reconnecting(start, behind_proxy):
    faults = Fault(cut_after_frames=2), refusal(429, retry_after="3600")
    session, proxy = behind_proxy(start("openai"), *faults)
    with pytest.raises(AgentError, match="pause of 3600 s"):
        session.ask("order")
    assert len(proxy.requests) == 2
    assert session.rejoin().text == ANSWER


def test_a_server_that_is_down_leaves_the_calls_waiting(start):
    server = start("openai")
    with FaultProxy(server.url) as proxy:
        session = Session(proxy.url)
        session.ask("refund")
    with pytest.raises(AgentError, match="Cannot reach"):
        session.approve()
    assert (session.turns[0].status, len(session.pending)) == ("interrupted", 1)
