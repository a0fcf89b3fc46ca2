"""Traces, feedback, the inspector, comparison and replay."""

import pytest
from playwright.sync_api import expect

from tests.browser.notebook import photograph, photograph_in_both_themes
from tests.browser.test_look import violations
from tests.standins.agent_server import traced_agent_server
from tests.standins.tracking import SentTrace, tracking_server


@pytest.mark.timeout(300)
def test_the_trace_link_the_waterfall_and_feedback_on_real_mlflow(lab):
    tracking = tracking_server()
    with traced_agent_server(tracking.url, "in-the-browser") as url:
        chat = lab.show(
            f"chat = AgentChat({url!r}, tracking_uri={tracking.url!r}, height=700); chat"
        )
        chat.ask("Another question")
        chat.ask("tool please")
        link = chat.turns.last.get_by_role("link", name="Trace", exact=True)
        link.wait_for()
    trace_id = lab.value("chat.session.turns[1].trace_id")
    with lab.page.context.expect_page() as opened:
        link.click()
    drawer = opened.value.locator("[role=dialog]").filter(has_text=trace_id[3:11])
    expect(drawer).to_contain_text("tool please", timeout=90_000)
    opened.value.close()

    chat.button("Timeline").last.click()
    expect(chat.root.locator(".waterfall")).to_contain_text("Spans from MLflow")
    photograph(chat, "waterfall")
    chat.root.locator(".span summary").first.click()
    expect(chat.root.locator(".span").first).to_contain_text("tool please")

    chat.button("Bad answer").last.click()
    expect(chat.turns.last).to_contain_text("Saved to MLflow")
    chat.button("Comment or correct").last.click()
    chat.root.get_by_role("textbox", name="Comment").fill("Too short")
    chat.root.get_by_role("textbox", name="Corrected answer").fill("It ships on Monday.")
    chat.button("Timeline").last.click()
    expect(chat.turns.last).to_contain_text("Draft, not saved")
    chat.button("Comment or correct").last.click()
    correction = chat.root.get_by_role("textbox", name="Corrected answer")
    expect(correction).to_have_value("It ships on Monday.")
    photograph(chat, "feedback")
    chat.button("Save feedback").click()
    expect(chat.button("Save feedback")).to_have_count(0)
    expect(chat.turns.last).to_contain_text("Saved to MLflow")
    [rating] = [a for a in tracking.assessments(trace_id) if "feedback" in a]
    assert (rating["feedback"]["value"], rating["rationale"]) == (False, "Too short")
    assert lab.value("chat.session.turns[1].rating.correction") == "It ships on Monday."

    chat.button("Comment or correct").last.click()
    chat.root.get_by_role("textbox", name="Comment").fill("Far too short")
    lab.python("chat.session.turns[1].feedback(correction='It ships on Friday.')")
    expect(correction).to_have_value("It ships on Friday.")
    chat.button("Save feedback").click()
    expect(chat.button("Save feedback")).to_have_count(0)
    expect(chat.turns.last).to_contain_text("Saved to MLflow")
    [expected] = [a["expectation"] for a in tracking.assessments(trace_id) if "expectation" in a]
    assert expected == {"value": "It ships on Friday."}

    chat.button("Inspect").last.click()
    expect(chat.root.locator(".panel")).to_contain_text(f"POST {url}/responses")
    photograph(chat, "inspector")
    chat.button("Events").click()
    expect(chat.root.locator(".events")).to_contain_text("response.output_item.done")
    chat.button("curl").click()
    chat.button("Copy as curl").click()
    expect(chat.button("Copied")).to_be_visible()
    assert f"{url}/responses" in lab.page.evaluate("navigator.clipboard.readText()")


def test_an_opened_trace_fills_its_timeline_and_marks_the_span_that_failed(lab):
    tracking = tracking_server()
    steps = [("plan", "CHAT_MODEL"), ("search_policies", "RETRIEVER"), ("refund_order", "TOOL")]
    trace = SentTrace(tracking, "Refund order 1042", steps, error="The card was declined")
    trace.send("agent", "plan", "search_policies", "refund_order")
    page = f"{tracking.url}/#/experiments/{trace.experiment}/traces?selectedEvaluationId="
    chat = lab.show(f"AgentChat.from_trace({page + trace.id!r}, height=620)")
    expect(chat.root.get_by_role("alert")).to_contain_text("The card was declined")
    expect(chat.root.get_by_role("link", name="Trace", exact=True)).to_be_visible()
    chat.button("Timeline").click()
    bars = chat.root.locator(".span .bar")
    expect(bars).to_have_count(4)
    expect(chat.root.locator(".span", has_text="failed here")).to_contain_text("Tool: refund_order")
    expect(chat.root.locator(".legend")).to_have_text("ModelToolRetrieval")
    colours = chat.root.locator(".span .kind").evaluate_all(
        "icons => icons.map(icon => getComputedStyle(icon).color)"
    )
    assert len(set(colours)) == 4
    assert violations(lab) == []
    photograph_in_both_themes(chat, "opened-trace")
    chat.root.locator(".app").evaluate("app => { app.style.width = '360px' }")
    photograph_in_both_themes(chat, "opened-trace-narrow")

    late = SentTrace(tracking, "Hello", steps)
    late.send("plan")
    agent = f"lambda messages: iter(['Hi', {{'trace_id': {late.id!r}}}])"
    chat = lab.show(f"AgentChat({agent}, tracking_uri={tracking.url!r}, height=480)")
    chat.ask("Hello")
    chat.button("Timeline").click()
    expect(chat.root.locator(".panel")).to_contain_text("More spans are coming")
    photograph(chat, "timeline-arriving")
    late.send("agent", "search_policies", "refund_order")
    expect(chat.root.locator(".span")).to_have_count(4)
    expect(chat.root.locator(".panel")).not_to_contain_text("More spans are coming")
    photograph(chat, "timeline-arrived")


def test_compare_runs_each_column_by_itself_and_shows_differences(lab, durable):
    chat = lab.show(f"compare = Compare('demo', {durable.url!r}, height=760); compare")
    old, new = (chat.root.locator(".column").nth(at) for at in range(2))
    photograph(chat, "compare-empty")
    chat.send("Refund order 1042")
    expect(chat.cards).to_have_count(2)
    photograph(chat, "compare-waiting")
    old.get_by_role("button", name="Approve").click()
    expect(old).to_contain_text("Refunded $89.00")
    chat.send("Too early")
    expect(chat.box).to_have_value("Too early")
    new.get_by_role("button", name="Reject").click()
    expect(chat.root.locator(".turn[data-status=completed]")).to_have_count(2)
    differences = chat.root.locator(".differences")
    differences.locator("summary").click()
    expect(differences.get_by_role("row", name="refund_order")).to_contain_text("decision")
    expect(differences.locator(".words del").first).to_be_visible()
    assert violations(lab) == []
    photograph(chat, "compare")
    statuses = lab.value("[turn.status for turn in compare.ask('fail')]")
    assert statuses == ["completed", "failed"]
    expect(new.get_by_role("alert")).to_be_visible()


def record(lab):
    lab.python("""
        from agentwidget import Session
        with Session("demo") as session:
            session.ask("Refund order 1042")
            session.approve()
            session.ask("Where is order 1041?")
            session.save("recorded.jsonl")
    """)


def test_a_rerun_asks_for_every_approval_again(lab):
    record(lab)
    chat = lab.show("compare = Compare.rerun('recorded.jsonl', 'demo'); compare")
    expect(chat.cards).to_have_count(1)
    photograph(chat, "rerun")
    chat.button("Reject").click()
    expect(chat.root.locator(".column").last).to_contain_text("Mateo Rossi")
    assert lab.value("[compare.differences(n)['same'] for n in (0, 1)]") == [False, True]


def test_a_replay_waits_for_the_presenter(lab):
    record(lab)
    chat = lab.show("AgentChat.replay('recorded.jsonl', speed=4)")
    expect(chat.root).to_contain_text("Recording")
    chat.button("Refund order 1042").click()
    chat.button("Reject").click()
    expect(chat.root.locator(".notice")).to_contain_text("record")
    chat.button("Approve").click()
    expect(chat.answer).to_contain_text("Refunded $89.00")
    chat.reaches("completed")
    chat.ask("Something else", until="failed")
    photograph(chat, "replay")
    chat.button("Where is order 1041?").click()
    expect(chat.answer).to_contain_text("Mateo Rossi")
    chat.button("New conversation").click()
    expect(chat.turns).to_have_count(0)
    expect(chat.root.locator(".suggestions button").first).to_have_text("Refund order 1042")


def test_a_turn_with_no_answer_points_to_its_unknown_events(lab):
    chat = lab.show("AgentChat(puppet)")
    lab.python("puppet.end({'type': 'forecast', 'rain': 'at noon'})")
    chat.ask("Will it rain?")
    expect(chat.turns.last).to_contain_text("only data that has no meaning here")
    chat.button("Inspect").click()
    chat.button("Unknown events").click()
    expect(chat.root.locator(".panel")).to_contain_text('"rain": "at noon"')
    photograph(chat, "unknown-events")
