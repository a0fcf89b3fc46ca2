"""What the store, the ingress and a closed connection do to a run."""

import time

import pytest

from agentwidget import AgentError
from tests.standins.invocations import InvocationsServer
from tests.standins.long_running import LongRunningServer
from tests.standins.loopback import wait_until
from tests.standins.stage import MODES
from tests.standins.workspace import FakeWorkspace


@pytest.mark.parametrize("mode", MODES)
def test_the_order_of_keys_makes_no_second_call(start, connect, mode):
    session = connect(start("langgraph").url, mode=mode)
    session.ask("refund")
    [call] = session.approve().tool_calls
    assert list(call.arguments.items()) == [("amount", 89.0), ("order_id", 1042)]


def test_a_prompt_that_the_store_refuses_does_not_end_the_conversation(start, connect):
    server = start("openai")
    session = connect(server.url, reconnect_timeout=0.2)
    with pytest.raises(AgentError):
        session.ask("a\0b")
    assert session.ask("recall").text == "recall"


@pytest.mark.parametrize("kind", [InvocationsServer, LongRunningServer])
def test_a_run_outlasts_the_connections_that_the_ingress_cuts(connect, exits, kind):
    server, workspace = kind(), exits.enter_context(FakeWorkspace())
    app = workspace.add_app("shop", server.app)
    exits.callback(server.crash)
    session = connect("apps/shop", workspace=workspace.client())
    session.ask("hello")
    app.cut_after = 0.25
    for event in session.stream("hold"):
        if event.type == "text_delta" and event.text == "Before ":
            time.sleep(app.cut_after * 1.5)
            server.shop.release()
    assert (session.turns[1].text, len(server.posts)) == ("Before after.", 2)
    assert any(seen.params.keys() & {"after", "starting_after"} for seen in server.requests)


def test_stop_ends_a_run_that_is_not_in_the_background(start, connect, monkeypatch):
    server, runs = start("long-running", database=False), []
    launch = server.launch
    monkeypatch.setattr(server, "launch", lambda run: (runs.append(run), launch(run)))
    session = connect(server.url)
    for event in session.stream("hold"):
        if event.type == "text_delta":
            session.stop()
    wait_until(lambda: not runs[0].thread.is_alive())
    assert (session.turns[0].status, session.turns[0].can_rejoin) == ("stopped", False)
