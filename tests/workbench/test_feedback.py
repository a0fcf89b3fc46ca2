"""Feedback, against the real tracking server."""

import getpass
import threading

import pytest
from fastapi.responses import JSONResponse

from agentwidget import AgentError, Session
from agentwidget.tracing import feedback
from tests.standins.loopback import free_port, wait_until
from tests.widget.page import page_of

from .conftest import naming, unknown_trace_id, write_trace


def stored(tracking, turn):
    found = tracking.assessments(turn.trace_id)
    by_name = {assessment["assessment_name"]: assessment for assessment in found}
    assert len(by_name) == len(found)
    return by_name


@pytest.fixture
def session(connect, front, experiment):
    session = connect(naming(write_trace()), tracking_uri=front.url, actor="ada")
    assert session.ask("hello").trace_url
    return session


def test_feedback_is_stored_changed_and_removed(connect, tracking, experiment, agent_url):
    turn = connect(agent_url, tracking_uri=tracking.url).ask("hello")
    assert turn.feedback(True, comment="Dobrze 😀", correction="Hi.").state == "saved"
    first = stored(tracking, turn)
    assert first["user_feedback"]["feedback"] == {"value": True}
    assert first["user_feedback"]["rationale"] == "Dobrze 😀"
    assert first["user_feedback"]["source"]["source_id"] == getpass.getuser()
    assert turn.trace().search_assessments("expected_response")[0].value == "Hi."

    turn.feedback(False, comment=None)
    second = stored(tracking, turn)
    assert [a["assessment_id"] for a in second.values()] == [
        a["assessment_id"] for a in first.values()
    ]
    assert second["user_feedback"]["feedback"] == {"value": False}
    assert not second["user_feedback"].get("rationale")
    assert turn.rating.correction == "Hi."

    turn.feedback(None, comment="Unsure", correction=None)
    assert {n: a["feedback"] for n, a in stored(tracking, turn).items()} == {
        "user_comment": {"value": "Unsure"}
    }
    turn.feedback(comment=None)
    assert (stored(tracking, turn), turn.feedback_state) == ({}, None)


def test_saved_shows_only_once_the_trace_is_there(session, front, tracking):
    turn, states = session.turns[0], []

    def answer(request):
        if request.method == "POST":
            states.append(turn.feedback_state.state)
        return JSONResponse({}, 404) if len(states) <= 2 else None

    front.answer = answer
    with page_of(session) as page:
        page.rate(0, True)
        page.wait_until(lambda: page.turns[0]["head"]["feedback"]["state"] == "saved")
    assert states == ["saving"] * 3
    assert list(stored(tracking, turn)) == ["user_feedback"]


def test_lost_reply_makes_no_second_assessment(session, front, tracking):
    front.lose_reply = lambda request: request.method == "POST"
    assert session.turns[0].feedback(True).state == "saved"
    assert list(stored(tracking, session.turns[0])) == ["user_feedback"]


def test_quick_changes_end_as_one_assessment_with_the_last_value(session, front, tracking):
    turn, arrived, release = session.turns[0], threading.Event(), threading.Event()
    front.answer = lambda request: (arrived.set(), release.wait(30), None)[-1]
    with page_of(session) as page:
        page.rate(0, True)
        arrived.wait(30)
        for number in range(20):
            page.rate(0, False, f"take {number}")
        release.set()
        page.wait_until(lambda: page.turns[0]["head"]["feedback"]["state"] == "saved")
    assert stored(tracking, turn)["user_feedback"]["rationale"] == "take 19"


@pytest.mark.parametrize("saved", ["before", "after"])
def test_loaded_conversation_updates_the_same_assessment(session, tracking, tmp_path, saved):
    session.save(tmp_path / "before")
    session.turns[0].feedback(True, comment="Fine")
    session.save(tmp_path / "after")
    id = stored(tracking, session.turns[0])["user_feedback"]["assessment_id"]
    with Session.load(tmp_path / saved, tracking_uri=tracking.url) as loaded:
        turn = loaded.turns[0]
        if saved == "after":
            assert (turn.rating.comment, turn.feedback_state.state) == ("Fine", "saved")
        turn.feedback(False)
    now = stored(tracking, turn)["user_feedback"]
    assert (now["assessment_id"], now["feedback"]) == (id, {"value": False})


def test_feedback_on_a_file_needs_no_agent(connect, tracking, experiment, agent_url, tmp_path):
    session = connect(agent_url, tracking_uri=tracking.url)
    assert session.ask("hello").trace_url
    session.save(path := tmp_path / "chat.jsonl")
    with Session.load(path, f"http://127.0.0.1:{free_port()}") as loaded:
        assert loaded.turns[0].feedback(True).state == "saved"
    assert list(stored(tracking, session.turns[0])) == ["user_feedback"]


def test_assessment_deleted_in_mlflow_is_made_anew(session, tracking):
    turn = session.turns[0]
    turn.feedback(True)
    id = stored(tracking, turn)["user_feedback"]["assessment_id"]
    tracking.api("DELETE", f"3.0/mlflow/traces/{turn.trace_id}/assessments/{id}", json={})
    turn.feedback(False)
    assert stored(tracking, turn)["user_feedback"]["feedback"] == {"value": False}


def test_refused_feedback_is_kept_and_can_be_sent_again(session, front, tracking):
    turn = session.turns[0]
    front.answer = lambda request: JSONResponse({"message": "Read-only today"}, 400)
    with pytest.raises(AgentError, match=r"kept in the conversation.*Read-only today"):
        turn.feedback(True, comment="Good")
    assert (turn.feedback_state.state, turn.rating.comment) == ("failed", "Good")
    front.answer = lambda request: None
    assert turn.feedback().state == "saved"
    assert stored(tracking, turn)["user_feedback"]["rationale"] == "Good"


def test_trace_that_never_comes_is_named(connect, tracking, monkeypatch):
    monkeypatch.setattr(feedback, "_NOT_STORED_YET_S", (0.01,))
    turn = connect(naming(id := unknown_trace_id()), tracking_uri=tracking.url).ask("hello")
    with pytest.raises(AgentError, match=f"does not have the trace {id}"):
        turn.feedback(True)


def test_without_a_trace_feedback_is_kept_in_the_journal(connect, tmp_path):
    turn = connect("demo", journal=tmp_path / "chat.jsonl").ask("Where is order 1041?")
    state, message = turn.feedback(False, comment="Too slow", correction="It shipped.")
    assert state == "kept" and "no trace" in message
    rating = Session.load(tmp_path / "chat.jsonl").turns[0].rating
    assert (rating.value, rating.comment, rating.correction) == (False, "Too slow", "It shipped.")


@pytest.mark.parametrize(
    "given", [{}, {"value": "good"}, {"value": 1}, {"comment": 5}, {"correction": "x" * 70_000}]
)
def test_bad_feedback_changes_nothing(connect, given):
    turn = connect(lambda messages: "Hi").ask("hello")
    with pytest.raises(ValueError):
        turn.feedback(**given)
    assert turn.rating is None


def test_feedback_that_failed_is_still_failed_when_the_journal_is_reopened(
    front, tracking, experiment, path, tmp_path
):
    agent, options = naming(write_trace()), {"tracking_uri": front.url, "journal": path}
    with Session(agent, **options) as session:
        turn = session.ask("hello")
        assert turn.trace_url

        def refuse(request):
            session.save(tmp_path / "meanwhile")
            return JSONResponse({"message": "Read-only today"}, 400)

        front.answer = refuse
        with pytest.raises(AgentError):
            turn.feedback(False, comment="Late")
    front.answer = lambda request: None
    assert Session.load(tmp_path / "meanwhile").turns[0].feedback_state.state == "failed"
    with Session(agent, **options) as session, page_of(session) as page:
        shown = page.turns[0]["head"]["feedback"]
        assert shown["state"] == "failed" and "Read-only today" in shown["message"]
        page.request("rate", turn=0)
        page.wait_until(lambda: page.turns[0]["head"]["feedback"]["state"] == "saved")
    assert stored(tracking, turn)["user_feedback"]["rationale"] == "Late"
    assert Session.load(path).turns[0].feedback_state.state == "saved"


def test_a_click_leaves_what_python_has_set_since(session, tracking):
    with page_of(session) as page:
        (turn := session.turns[0]).feedback(correction="It ships on Monday.")
        page.request("rate", turn=0, value=False)
        wait_until(lambda: turn.feedback_state.state == "saved")
    assert stored(tracking, turn).keys() == {"user_feedback", "expected_response"}
