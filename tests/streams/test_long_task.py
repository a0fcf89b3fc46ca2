"""A Supervisor that runs out of time pauses with a `task_continue_request`."""

import pytest
from fastapi.responses import JSONResponse, Response

from agentwidget import AgentError, Session
from tests.standins.gateway import api_error
from tests.survival.canned import DONE

from .wire import body, call, delta, done, message, result

APPROVAL = {"type": "mcp_approval_request", "id": "a1", "name": "refund", "arguments": "{}"}


def pause(step):
    return {"type": "task_continue_request", "id": f"continue_{step}", "step": step}


def going_on(step):
    return [
        pause(step),
        {"type": "task_continue_response", "continue_request_id": pause(step)["id"]},
    ]


def kinds(request):
    return [item.get("type", "prompt") for item in request["input"]]


@pytest.fixture
def supervisor(workspace, connect):
    """Gives a session, and the requests so far. Each leg is an answer's items, or a response."""

    def supervisor(*legs, **options):
        endpoint, legs = workspace.add_endpoint("mas", task="agent/v1/responses"), iter(legs)

        def answer(request, history_key=None):
            endpoint.bodies.append(request)
            if isinstance(leg := next(legs), Response):
                return leg
            trace = {"trace_id": f"tr-{len(endpoint.bodies)}"}
            if not request.get("stream"):
                return JSONResponse({"output": leg} | trace)
            return Response(body(*map(done, leg), trace) + DONE, media_type="text/event-stream")

        endpoint.answer = answer
        options |= {"workspace": workspace.client("pat"), "databricks_options": {"long_task": True}}
        return connect("endpoints/mas", **options), endpoint.bodies

    return supervisor


@pytest.mark.parametrize("mode", ["stream", "wait"])
def test_a_paused_task_goes_on_in_the_same_turn(supervisor, mode, tmp_path):
    session, sent = supervisor(
        [message("Looking.", "m1"), call(), result("42"), pause(16)],
        [message("Still looking.", "m2"), pause(32)],
        [message("It is 42.", "m3")],
        [message("You are welcome.", "m4")],
        mode=mode,
    )
    turn = session.ask("hi")
    assert (turn.status, turn.text) == ("completed", "Looking.\n\nStill looking.\n\nIt is 42.")
    assert (turn.trace_id, list(turn.unknown_events)) == ("tr-3", [])
    so_far = ["prompt", "message", "function_call", "function_call_output"]
    assert (kinds(sent[1])[:-2], sent[1]["input"][-2:]) == (so_far, going_on(16))
    assert (kinds(sent[2])[:-2], sent[2]["input"][-2:]) == ([*so_far, "message"], going_on(32))
    assert all(request["databricks_options"]["long_task"] for request in sent)
    session.ask("thanks")
    assert kinds(sent[3]) == [*so_far, "message", "message", "prompt"]
    session.save(tmp_path / "saved.jsonl")
    with Session.load(tmp_path / "saved.jsonl") as loaded:
        assert loaded.turns[0].text == turn.text


def test_a_task_that_never_ends_is_left_after_twenty_continuations(supervisor):
    session, sent = supervisor(*([message("More.", f"m{n}"), pause(n)] for n in range(30)))
    with pytest.raises(AgentError, match="continued 20 times") as caught:
        session.ask("hi")
    assert (len(sent), caught.value.turn.text.count("More.")) == (21, 21)


@pytest.mark.parametrize(
    "ran",
    [
        result("Refunded", "a1"),
        APPROVAL | {"type": "mcp_call", "id": "c", "approval_request_id": "a1", "output": "Done"},
    ],
)
def test_an_approval_goes_once_and_is_not_offered_again(supervisor, ran):
    gone = api_error(404, "ENDPOINT_NOT_FOUND", "Gone.")
    session, sent = supervisor([APPROVAL, pause(1)], [ran, pause(2)], gone)
    assert (session.ask("hi").status, len(sent)) == ("interrupted", 1)
    with pytest.raises(AgentError, match="Gone"):
        session.approve()
    assert kinds(sent[1])[-1] == "mcp_approval_response"
    assert kinds(sent[2])[:-2] == ["prompt", "mcp_approval_request", "function_call_output"]
    assert (session.turns[0].status, session.pending) == ("failed", [])


def test_an_error_outranks_the_pause(responses, canned):
    turn = responses(done(pause(1)), {"type": "error", "message": "Out of memory"})
    assert "Out of memory" in turn.error and len(canned.posts) == 1


@pytest.mark.parametrize("rest", [delta("Done."), done(message("Done."))])
def test_a_pause_that_a_proxy_has_answered_itself_is_left_alone(responses, canned, rest):
    turn = responses(done(pause(1)), rest)
    assert (turn.status, turn.text, len(canned.posts)) == ("completed", "Done.", 1)


def test_a_pause_that_cannot_be_answered_does_not_pass_for_the_end(connect):
    def agent(messages):
        yield from (delta("Half"), done(pause(1)))

    with pytest.raises(AgentError, match="paused a long task") as caught:
        connect(agent).ask("hi")
    assert caught.value.turn.text == "Half"
