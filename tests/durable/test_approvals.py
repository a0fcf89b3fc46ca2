"""Interrupts and decisions, against LangGraph's real middleware and the OpenAI dialect."""

import pytest

from agentwidget import AgentError, Approve, Edit, Reject, Respond
from tests.standins import langgraph_template, shop_script
from tests.standins.stage import MODES, REJOINABLE, TEMPLATES
from tests.widget.page import Refused, page_of

each_server = pytest.mark.parametrize("kind", REJOINABLE)


@each_server
@pytest.mark.parametrize("mode", MODES)
def test_three_calls_two_gated_take_two_decisions_in_order(start, connect, kind, mode):
    server = start(kind)
    session = connect(server, mode=mode)
    turn = session.ask("mixed")
    assert turn.status == "interrupted"
    assert [call.name for call in session.pending] == ["refund_order", "delete_account"]
    assert server.shop.ran.keys() <= {"lookup_order"}

    assert session.resume([Reject("Too much"), Approve()]) is turn
    refund, lookup, delete = turn.tool_calls
    assert (turn.status, session.pending) == ("completed", [])
    assert server.shop.ran == {"lookup_order": 1, "delete_account": 1}
    assert (lookup.output, delete.output) == ("Order 1042 has shipped", "Ran delete_account")
    assert ("Declined" if kind == "long-running" else "Too much") in refund.output
    assert [c.decision for c in turn.tool_calls] == [Reject("Too much"), None, Approve()]


def test_an_edit_changes_what_runs_and_what_is_shown(start, connect):
    server = start()
    session = connect(server)
    session.ask("refund order 9007199254740993")
    (call,) = session.resume([Edit({"amount": 10})]).tool_calls
    edited = {"order_id": 9007199254740993, "amount": 10}
    assert server.shop.calls == [("refund_order", edited)]
    assert call.arguments == edited and call.proposed_arguments["amount"] == 89.0
    [answer] = server.posts[-1]["input"]["resume"].values()
    [sent] = answer["decisions"]
    assert type(sent["edited_action"]["args"]["order_id"]) is int


def test_a_misspelt_edit_does_not_run_the_call_unchanged(start, connect):
    server = start()
    session = connect(server)
    session.ask("refund")
    with pytest.raises(AgentError, match=r"no argument 'amout'.*Did you mean 'amount'"):
        session.resume([Edit({"amout": 10})])
    [call] = session.pending
    assert (server.shop.ran, call.decided_at) == ({}, None)
    session.resume([Edit(call.arguments | {"note": "Late"})])
    [answer] = server.posts[-1]["input"]["resume"].values()
    [sent] = answer["decisions"]
    assert sent["edited_action"]["args"] == {"order_id": 1042, "amount": 89.0, "note": "Late"}
    assert call.decided_at.timestamp() >= session.turns[0].runs[0].started_at


@pytest.mark.parametrize(("answer", "seen"), [("By hand", "By hand"), ({"ok": 1}, '{"ok": 1}')])
def test_a_response_takes_the_tools_place(start, connect, answer, seen):
    server = start()
    session = connect(server)
    session.ask("refund")
    assert seen in session.resume([Respond(answer)]).tool_calls[0].output
    assert not server.shop.ran


@pytest.mark.parametrize(
    ("kind", "prompt"), [("langgraph", "delete"), ("openai", "refund"), ("long-running", "refund")]
)
def test_only_allowed_decisions_are_taken(start, connect, kind, prompt):
    server = start(kind)
    session = connect(server)
    session.ask(prompt)
    assert session.pending[0].allowed == ("approve", "reject")
    for decision in (Edit({}), Respond("No")):
        with pytest.raises(AgentError, match=r"does not allow .* Use Approve or Reject"):
            session.resume([decision])
    assert len(server.posts) == 1
    assert session.reject().status == "completed"
    assert not server.shop.ran


@each_server
def test_mistakes_while_calls_wait_send_nothing(start, connect, kind):
    server = start(kind)
    session = connect(server)
    session.ask("both")
    for mistake, message in [
        (lambda: session.ask("yes"), "waiting for a decision on refund_order"),
        (lambda: session.resume([Approve()]), "Expected 2"),
        (lambda: session.resume([Approve()] * 3), "Expected 2"),
        (lambda: session.resume([Approve(), Approve]), "Add the brackets"),
        (lambda: session.resume([Approve(), "approve"]), "not a decision"),
        (lambda: session.resume(Approve()), "list of decisions"),
        (session.retry, "waiting for a decision"),
    ]:
        with pytest.raises(AgentError, match=message):
            mistake()
    assert (len(server.posts), len(session.turns), len(session.pending)) == (1, 1, 2)
    assert session.approve().status == "completed"
    assert server.shop.ran == {"refund_order": 2}


def test_one_call_at_a_time_resumes_with_the_last(start, connect):
    server = start()
    session = connect(server)
    session.ask("both")
    first, second = session.pending
    assert session.decide(second, Approve()).status == "interrupted"
    assert (session.pending, len(server.posts)) == ([first], 1)
    session.decide(first, Reject())
    assert server.shop.calls == [("refund_order", {"order_id": 1043, "amount": 15.0})]


def test_parallel_interrupts_resume_once_keyed_by_id(start, connect):
    server = start()
    session = connect(server)
    session.ask("parallel")
    by_name = {"charge_card": Reject(), "ship_parcel": Approve()}
    turn = session.resume([by_name[call.name] for call in session.pending])
    assert turn.text == "Result: Ran ship_parcel | Skipped charge_card"
    assert [len(post["input"].get("resume", ())) for post in server.posts] == [0, 2]


def test_two_questions_in_a_row_can_be_answered(start, connect):
    session = connect(start())
    session.ask("region")
    assert session.pending[0].description == "Which region?"
    with pytest.raises(AgentError, match="Use Respond"):
        session.approve()
    session.resume([Respond("EU")])
    assert session.pending[0].arguments == {"question": "Which year?"}
    turn = session.resume([Respond(2026)])
    assert turn.text == "Result: EU in 2026"
    assert [call.name for call in turn.tool_calls] == ["ask_region"]


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_resume_keeps_the_session_and_the_actor(start, connect, template):
    server = start(template)
    session = connect(server, actor="ada")
    session.ask("refund")
    with pytest.raises(TypeError, match="cannot be changed"):
        session.configure(actor="bob")
    session.approve()
    assert {(p["session_id"], p["input"]["actor"]) for p in server.posts} == {
        (session.session_id, "ada")
    }


@each_server
def test_a_policy_decides_some_calls_and_leaves_the_rest(start, connect, kind):
    def small_refunds(call):
        return Approve() if call.arguments["amount"] < 50 else None

    server = start(kind)
    session = connect(server, policy=small_refunds, actor="ada")
    turn = session.ask("both")
    assert [call.arguments["order_id"] for call in session.pending] == [1042]
    assert not server.shop.ran
    session.reject()
    assert [call.decided_by for call in turn.tool_calls] == ["ada (Python)", "policy small_refunds"]
    assert server.shop.calls == [("refund_order", {"order_id": 1043, "amount": 15.0})]


@pytest.mark.parametrize(
    ("policy", "note"),
    [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: True, "True is not a decision")],
)
def test_a_broken_policy_asks_the_person(start, connect, policy, note):
    server = start()
    session = connect(server, policy=policy)
    assert session.ask("refund").status == "interrupted"
    assert note in session.pending[0].note
    assert not server.shop.ran


def test_a_policy_cannot_change_arguments_on_the_side(start, connect):
    def meddle(call):
        call.arguments["amount"] = 0
        return Approve()

    server = start()
    [call] = connect(server, policy=meddle).ask("refund").tool_calls
    assert (call.decision, call.arguments["amount"], server.shop.ran) == (None, 89.0, {})
    assert "Use Edit" in call.note


def test_arguments_changed_in_place_are_not_taken_for_an_edit(start, connect):
    server = start()
    session = connect(server)
    session.ask("refund")
    session.pending[0].arguments["amount"] = 1
    with pytest.raises(AgentError, match="changed in place"):
        session.approve()
    (arguments := session.pending[0].arguments)["amount"] = 2
    [call] = session.resume([Edit(arguments)]).tool_calls
    assert (call.proposed_arguments["amount"], call.arguments["amount"]) == (89.0, 2)
    assert server.shop.calls == [("refund_order", call.arguments)]


def test_a_policy_cannot_feed_an_endless_loop(start, connect, monkeypatch):
    monkeypatch.setattr("agentwidget.session.approvals.AUTOMATIC_RESUMES", 3)
    pause = {"type": "interrupt", "value": {"action_requests": [{"name": "spin", "args": {}}]}}
    server = start(lambda _: {"output": [pause], "status": "interrupted"})
    assert connect(server, policy=lambda _: Approve()).ask("go").status == "interrupted"
    assert len(server.posts) == 4


def test_a_decision_can_be_taken_back_until_it_is_sent(start, connect):
    server = start()
    session = connect(server)
    session.ask("both")
    first, second = session.pending
    session.decide(first, Edit({"amount": 1}))
    with page_of(session) as page:
        page.undo(page.cards[0])
        assert (session.pending, first.arguments["amount"]) == ([first, second], 1)
        card = page.cards[0]
        session.reject()
        with pytest.raises(Refused, match="decided already"):
            page.undo(card)
    assert first.decision == Reject()
    assert not server.shop.ran


def test_always_allow_covers_one_tool_and_yields_to_the_policy(start, connect):
    session = connect(
        start(), policy=lambda c: Reject() if c.arguments.get("amount") == 15 else None
    )
    session.ask("refund")
    with page_of(session) as page:
        page.decide(page.cards[0], "approve", always=True)
    session.wait()
    decisions = [call.decision for call in session.ask("both").tool_calls]
    assert decisions == [Approve(), Reject()]
    session.ask("mixed")
    assert [call.name for call in session.pending] == ["delete_account"]


@pytest.mark.parametrize("mode", MODES)
def test_the_message_that_paused_is_shown_and_counted_once(start, connect, monkeypatch, mode):
    steps = [
        shop_script.Step(["I will refund it."], [shop_script.REFUND]),
        shop_script.Step(["Done."]),
    ]
    monkeypatch.setattr(langgraph_template, "next_step", lambda _, done, __: steps[len(done)])
    session = connect(start("langgraph"), mode=mode)
    paused = session.ask("refund").tokens
    turn = session.resume([Edit({"amount": 10})])
    assert turn.text == "I will refund it.\n\nDone."
    assert turn.tokens.input == 2 * paused.input
