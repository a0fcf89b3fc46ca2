"""Handlers that follow no template, coded errors, and apps that act as the user."""

import pytest

from agentwidget import AgentError
from tests.standins.fault_proxy import Fault
from tests.standins.invocations import CodedError
from tests.standins.stage import MODES

each_mode = pytest.mark.parametrize("mode", MODES)
USER = {"x-forwarded-user": "ada", "x-forwarded-access-token": "token-of-ada"}


@each_mode
def test_a_quiet_handler_may_return_any_json(start, connect, mode):
    answers = iter(["Plain", {"answer": 42}, [1, 2], 0, None])
    session = connect(start(lambda _: next(answers)), mode=mode)
    assert session.ask("a").text == "Plain"
    turn = session.ask("b")
    assert turn.custom_outputs == {"answer": 42} and '"answer": 42' in turn.text
    assert session.ask("c").custom_outputs == [1, 2]
    assert session.ask("d").custom_outputs == 0
    turn = session.ask("e")
    assert (turn.status, turn.text) == ("completed", "")


def test_a_receipt_for_a_finished_run_is_not_its_result(start, behind_proxy):
    server = start(lambda _: "Done")
    session, _ = behind_proxy(server, Fault(deliveries=3), mode="background")
    assert session.ask("go").text == "Done"


def test_raw_input_is_sent_as_it_is(start, connect):
    server = start(lambda run: run.input)
    assert connect(server).ask(input={"n": [1]}).custom_outputs == {"n": [1]}
    assert connect(server, input=str.upper).ask("shout").text == "SHOUT"


def test_a_faulty_input_function_sends_nothing(start, connect):
    server = start(lambda run: run.input)
    with pytest.raises(AgentError, match="must be JSON") as caught:
        connect(server, input=lambda _: object()).ask("go")
    assert server.posts == [] and not caught.value.turn.can_rejoin


def test_own_events_are_kept_and_the_result_does_not_double_the_deltas(start, connect):
    def handler(run):
        run.emit({"progress": 0.5})
        run.emit({"type": "delta", "content": "Hel"})
        run.emit({"type": "delta", "content": "lo"})
        return "Hello[^1]"

    turn = connect(start(handler)).ask("go")
    assert (turn.text, turn.unknown_events) == ("Hello[^1]", [{"progress": 0.5}])


def test_one_odd_item_does_not_hide_an_interrupt(start, connect):
    pause = {"type": "interrupt", "id": "i", "value": "Sure?"}
    session = connect(start(lambda _: {"output": [7, pause]}), mode="wait")
    assert session.ask("go").unknown_events == [7]
    assert session.pending[0].description == "Sure?"


@each_mode
@pytest.mark.parametrize(
    ("code", "status", "advice"),
    [
        ("MCP_AUTHORIZATION_REQUIRED", 401, "Sign in to that connection"),
        ("MCP_PERMISSION_DENIED", 403, "Ask the connection's owner"),
        ("MCP_CLIENT_CONFIGURATION_FAILED", 500, "log"),
        ("OUT_OF_STOCK", 400, "log"),
    ],
)
def test_a_coded_error_names_its_cause(start, connect, mode, code, status, advice):
    def handler(_):
        raise CodedError(code, "No calendar.", status, integration_id="calendar")

    server = start(handler)
    with pytest.raises(AgentError, match=f"No calendar.*{code}, calendar.*{advice}") as caught:
        connect(server, mode=mode).ask("go")
    assert len(server.posts) == 1 and not caught.value.turn.can_rejoin


@each_mode
def test_refused_decisions_can_be_made_again(start, connect, mode):
    refusals = [CodedError("INVALID_APPROVAL", "Not like that.")]
    pause = {"type": "interrupt", "value": {"action_requests": [{"name": "pay", "args": {}}]}}

    def handler(run):
        if "resume" not in run.input:
            return {"output": [pause], "status": "interrupted"}
        if refusals:
            raise refusals.pop()
        return "Paid"

    session = connect(start(handler), mode=mode)
    turn = session.ask("pay")
    with pytest.raises(AgentError, match="Decide again"):
        session.approve()
    assert (turn.status, session.pending[0].decision) == ("interrupted", None)
    assert session.approve().text == "Paid"


@each_mode
def test_an_app_that_acts_as_the_user(start, connect, mode):
    server = start(user_auth=True)
    with pytest.raises(AgentError, match="user authorization"):
        connect(server, mode=mode).ask("hello")
    assert len(server.posts) == 1
    session = connect(server, mode=mode, headers=USER)
    session.ask("refund")
    assert session.approve().text == "Result: Refunded 89.0 on order 1042"
