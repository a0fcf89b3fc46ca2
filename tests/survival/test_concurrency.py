"""Many callers, one resume; and nothing left behind."""

import asyncio
import threading

import psutil
import pytest

from agentwidget import AgentError, Approve, Session
from tests.standins.in_background import held, in_background
from tests.standins.loopback import wait_until
from tests.standins.stage import REJOINABLE

from .test_stop import workers


def at_once(count, function):
    barrier = threading.Barrier(count)
    calls = [in_background(lambda: (barrier.wait(), function())[1]) for _ in range(count)]
    return [call.exception(30) for call in calls]


@pytest.mark.parametrize("kind", REJOINABLE)
def test_eight_clicks_give_one_resume(start, connect, kind):
    server = start(kind)
    session = connect(server)
    session.ask("refund")
    errors = at_once(8, session.approve)
    assert sorted(isinstance(error, AgentError) for error in errors) == [False] + [True] * 7
    assert (len(server.posts), server.shop.ran) == (2, {"refund_order": 1})


@pytest.mark.parametrize("kind", REJOINABLE)
def test_a_stale_click_cannot_approve_an_identical_newer_call(start, connect, kind):
    server = start(kind)
    session = connect(server)
    session.ask("again")
    (shown,) = session.pending
    session.decide(shown, Approve())
    assert session.pending[0].arguments == shown.arguments
    with pytest.raises(AgentError, match="not waiting"):
        session.decide(shown, Approve())
    assert (len(session.pending), server.shop.ran) == (1, {"refund_order": 1})


def test_a_second_prompt_is_refused_while_one_runs(start, connect):
    server = start("openai")
    session = connect(server)
    answer = held(session)
    with pytest.raises(AgentError, match="still answering"):
        session.ask("hello")
    server.shop.release()
    assert session.wait() is answer.result(20)
    assert len(server.posts) == 1


def test_sessions_at_once_do_not_mix(start, connect):
    server = start("openai")

    def converse():
        session = connect(server)
        name = session.session_id.replace("-", " ")
        assert session.ask(name).text == f"You said: {name}"
        session.ask("refund")
        assert session.approve().status == "completed"

    assert at_once(12, converse) == [None] * 12
    assert server.shop.ran == {"refund_order": 12}


@pytest.mark.parametrize("running", [False, True])
def test_closing_frees_threads_connections_and_the_journal(start, behind_proxy, tmp_path, running):
    before = workers()
    session, proxy = behind_proxy(start("openai"), journal=tmp_path / "chat.jsonl")
    session.ask("hello")
    if running:
        held(session)
    session.close()
    me, port = psutil.Process(), proxy.server_address[1]
    wait_until(lambda: not [c for c in me.net_connections() if c.raddr and c.raddr.port == port])
    wait_until(lambda: workers() <= before)
    assert not [file for file in me.open_files() if file.path.endswith("chat.jsonl")]
    assert session.turns[0].text == "You said: hello"
    with pytest.raises(AgentError, match="closed"):
        session.ask("hello")


def test_it_all_works_inside_a_running_event_loop(start, tmp_path):
    async def cell():
        with Session(start().url, journal=tmp_path / "chat.jsonl") as session:
            list(session.stream("refund"))
            return session.approve().status

    assert in_background(asyncio.run, cell()).result(60) == "completed"
