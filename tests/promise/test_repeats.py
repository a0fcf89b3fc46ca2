"""Nothing is sent again by itself unless it provably did not arrive, and a retry asks first."""

import json

import pytest
from fastapi import FastAPI, Response

from agentwidget import AgentChat, AgentError, Approve, Reject, Session, errors
from tests.standins.agents import done
from tests.standins.fault_proxy import Fault
from tests.standins.shop_agent import ShopAgent
from tests.standins.stage import REJOINABLE
from tests.survival.canned import DONE, frames
from tests.widget.page import Page, page_of

ANSWER = {"output": [{"type": "message", "role": "assistant", "content": "Paid."}]}
STREAM = b"".join([*frames({"type": "response.output_text.delta", "delta": "Paid."}), DONE])


@pytest.fixture
def app(workspace, exits):
    """A signed-in session with an app, whose `.answer` follows each run."""
    app = FastAPI()
    app.runs, app.answer = 0, Response(json.dumps(ANSWER), media_type="application/json")

    @app.post("/responses")
    def respond():
        app.runs += 1
        return app.answer

    app.record = workspace.add_app("shop", app)
    app.session = exits.enter_context(Session("apps/shop", workspace=workspace.client()))
    return app


@pytest.mark.parametrize(
    ("status", "body", "media_type", "said"),
    [
        (403, '{"detail": "Not your order"}', "application/json", "Not your order.*may have run"),
        (403, "", "text/plain", "may have run"),
        (401, '{"detail": "The CRM said no"}', "application/json", "The CRM said no"),
        (401, '{"error": "The CRM token has expired"}', "application/json", "CRM token"),
        (401, '{"detail": {"reason": "The CRM"}}', "application/json", "The CRM"),
        (303, "", "text/plain", "may have run"),
        (404, '{"error": "No receipt template"}', "application/json", "No receipt"),
        (422, '{"message": "The receipt is invalid"}', "application/json", "receipt"),
        (404, '{"detail": "No such order"}', "application/json", "No such order"),
        (503, '{"detail": "The index is scaling up from zero"}', "application/json", "scaling"),
        (200, "<p>Paid.</p>", "text/html", "a web page.*may have run"),
    ],
)
def test_an_answer_that_the_agent_could_have_given_is_final(app, status, body, media_type, said):
    app.answer = Response(body, status, media_type=media_type)
    with pytest.raises(AgentError, match=said) as caught:
        app.session.ask("Pay")
    assert (app.runs, caught.value.unsent) == (1, False)


@pytest.mark.parametrize("body", [json.dumps(ANSWER), STREAM])
def test_an_answer_that_is_only_labelled_as_a_page_is_read(app, body):
    app.answer = Response(body, media_type="text/html")
    assert (app.session.ask("Pay").text, app.runs) == ("Paid.", 1)


def test_what_the_ingress_refused_is_sent_again_or_waits_again(app, workspace):
    app.session.ask("Pay")
    workspace.expire_tokens()
    assert (app.session.ask("Pay").text, app.runs) == ("Paid.", 2)
    app.record.can_use = False
    with pytest.raises(errors.SignInError, match="CAN USE") as caught:
        app.session.ask("Pay")
    assert (app.runs, caught.value.unsent) == (2, True)


def approve_and_lose_the_answer(session, proxy):
    """The tool runs, and then the turn fails for good."""
    proxy.faults += [Fault(), Fault("POST", status=502)]
    with pytest.raises(AgentError, match="502"):
        session.ask("refund")


@pytest.mark.parametrize("kind", REJOINABLE)
@pytest.mark.parametrize("rule", ["policy", "always allow"])
def test_a_retry_leaves_a_tool_that_ran_to_a_person(start, connect, exits, path, kind, rule):
    server = start(kind)
    policy = (lambda call: Approve()) if rule == "policy" else None
    session = connect(server, policy=policy, journal=path)
    if session.ask("refund").status == "interrupted":
        with page_of(session) as page:
            page.decide(page.cards[0], "approve", always=True)
        session.wait()
    assert session.retry().status == "interrupted"
    assert server.shop.ran == {"refund_order": 1}
    for copy in (session, exits.enter_context(Session.load(path))):
        assert copy.pending[0].note.startswith("refund_order last ran at 20")
    session.reject()
    assert session.retry().status == "interrupted"  # It ran two turns ago.
    session.approve()
    assert session.ask("refund").status == "completed"  # A new prompt is the person's own say.
    assert server.shop.ran == {"refund_order": 3}


def test_so_does_the_retry_of_a_decision_whose_answer_was_lost(start, behind_proxy):
    server = start("long-running")
    session, proxy = behind_proxy(server, policy=lambda call: Approve())
    approve_and_lose_the_answer(session, proxy)
    session.retry()
    assert "may have run" in session.pending[0].note


@pytest.mark.parametrize("is_saved", ["while it runs", "while it waits"])
def test_so_does_the_retry_of_a_turn_that_another_copy_carried_on(exits, path, is_saved):
    def policy(call):
        if is_saved == "while it runs" and not path.exists():
            session.save(path)
        return Approve() if is_saved == "while it runs" or "name" in call.arguments else None

    agent = ShopAgent()
    session = exits.enter_context(Session(agent.events, policy=policy))
    if session.ask("errand 1").status == "interrupted":
        session.save(path)
        session.approve()
    copy = exits.enter_context(Session.load(path, agent.events, policy=policy))
    if copy.pending:
        with pytest.raises(errors.DecidedElsewhere):
            copy.approve()
    copy.retry()
    copy.reject()
    assert "delete_account may have run" in copy.pending[0].note
    assert agent.shop.ran["delete_account"] == 1


@pytest.mark.parametrize("kind", ["langgraph", "openai"])
def test_a_reopened_copy_knows_a_retry_by_its_prompt(start, connect, kind):
    server = start(kind)
    options = {"policy": lambda call: Approve() if "name" in call.arguments else None}
    asker = connect(server, **options)
    asker.ask("errand 1")
    asker.approve()
    asker.retry()
    reopened = connect(server, session_id=asker.session_id, **options)
    reopened.reject()
    assert "delete_account last ran" in reopened.pending[0].note
    assert server.shop.ran["delete_account"] == 1


def test_a_policy_still_rejects_in_a_retry(start, connect):
    session = connect(start(), policy=lambda call: Approve())
    session.ask("refund")
    session.configure(policy=lambda call: Reject())
    assert session.retry().tool_calls[0].decision == Reject()


@pytest.mark.parametrize(
    ("status", "is_kept"), [(500, True), (200, True), (400, False), (413, False)]
)
def test_a_failed_prompt_is_in_the_history_if_it_reached_the_agent(
    canned, exits, path, status, is_kept
):
    session = Session(canned.url, protocol="responses", journal=path)
    canned.status, canned.chunks = status, frames({"error": "It broke."})
    with session, pytest.raises(AgentError):
        session.ask("Pay Ada")
    canned.status, canned.chunks = 200, [STREAM]
    exits.enter_context(Session.load(path)).ask("Did you?")
    assert [item["content"] for item in canned.posts[-1]["input"]] == [
        *["Pay Ada"] * is_kept,
        "Did you?",
    ]


def test_a_function_is_told_of_its_earlier_calls(exits):
    def agent(messages):
        seen.append(messages)
        call = {"type": "function_call", "call_id": "c", "name": "pay", "arguments": '{"to": 1}'}
        yield done(call)
        yield done({"type": "function_call_output", "call_id": "c", "output": "Paid"})

    seen = []
    session = exits.enter_context(Session(agent))
    session.ask("Pay")
    session.ask("Did you?")
    _, made, result, _ = seen[1]
    assert made["tool_calls"][0]["function"] == {"name": "pay", "arguments": '{"to": 1}'}
    assert [message["content"] for message in seen[1]] == ["Pay", None, "Paid", "Did you?"]
    assert (result["role"], result["tool_call_id"]) == ("tool", "c")


def test_a_function_sees_each_step_of_a_turn_that_pauses_twice(exits):
    agent = ShopAgent()
    session = exits.enter_context(Session(agent.events, policy=lambda call: Approve()))
    assert session.ask("errand 1").status == "completed"
    assert agent.shop.ran == {"lookup_order": 1, "refund_order": 2, "delete_account": 1}


def test_a_new_conversation_keeps_the_system_prompt_and_has_its_own_thread(start, path):
    def opened():
        history = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Old"}]
        inputs = {"thread_id": "first", "region": "EU"}
        return Page(AgentChat(server.url, history=history, custom_inputs=inputs, journal=path))

    server = start("long-running")
    with opened() as page:
        page.widget.ask("one")
        page.request("new")
        page.widget.ask("two")
    with opened() as page:  # After a restart.
        page.widget.ask("three")
    first, second, third = (post["custom_inputs"] for post in server.posts)
    assert first["thread_id"] != second["thread_id"] and second == third
    assert second["region"] == "EU"
    assert [item["content"] for item in server.posts[1]["input"]] == ["Be brief.", "two"]
