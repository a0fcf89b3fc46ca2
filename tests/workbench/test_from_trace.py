"""Opening a conversation from its traces, on the real tracking server."""

import json
import uuid
from urllib.parse import quote

import mlflow
import pytest
from fastapi.responses import JSONResponse
from mlflow.entities import AssessmentSource
from openai import OpenAI

from agentwidget import AgentChat, AgentError, Approve, Reject, Session, check
from agentwidget.tracing import rest_store
from agentwidget.tracing.opening import open_trace, siblings
from tests.standins.agent_server import agent_server
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.catalog_traces import EXPERIMENT, WAREHOUSE, CatalogTraces
from tests.standins.model import NAME, ModelServer
from tests.widget.page import Page, page_of, query

from .conftest import summary, unknown_trace_id, write_trace

pytestmark = pytest.mark.usefixtures("experiment")
KEY = "k3y-0f-the-shop"


@pytest.fixture(scope="module")
def complaint(tracking, experiment, agent_url):
    """Ada's conversation with MLflow's AgentServer, which marks no session. It ends in a pause."""
    options = {"actor": "ada", "custom_inputs": {"thread_id": "ada-1", "api_key": KEY}}
    with Session(agent_url, tracking_uri=tracking.url, **options) as session:
        session.ask("tool").feedback(False, comment="Wrong order", correction="It is late.")
        session.ask("refund two")
        session.resume([Approve(), Reject("Only one")])
        with pytest.raises(AgentError):
            session.ask("fail")
        session.ask(f"say {KEY}")
        session.ask("refund")
        assert all(turn.trace_url for turn in session.turns)
    Session(agent_url, actor="bob", custom_inputs={"thread_id": "ada-10"}).ask("tool")
    return session


def said(prompt, answer, session=None, **options):
    """The id of a trace of one question and its answer."""
    metadata = {"mlflow.trace.session": session} if session else None
    span = mlflow.start_span_no_context("agent", inputs=prompt, metadata=metadata, **options)
    span.end(outputs=answer)
    return span.trace_id


def texts(session):
    return [(turn.prompt, turn.text) for turn in session.turns]


@pytest.mark.parametrize("by", ["url", "file"])
def test_any_trace_opens_the_whole_session(complaint, tracking, by):
    turn = complaint.turns[1]
    if by == "url":
        opened = Session.from_trace(turn.trace_url)
        assert [t.trace_url for t in opened.turns] == [t.trace_url for t in complaint.turns]
    else:
        opened = Session.from_trace(turn.trace_id, tracking_uri=tracking.database)
    assert summary(opened)[:3] == summary(complaint)[:3]
    assert [t.status for t in opened.turns[2:]] == ["failed", "completed", "stopped"]
    assert "scripted failure" in opened.turns[2].error
    assert [call.decision for call in opened.turns[1].tool_calls] == [Approve(), Reject("Only one")]
    rating = opened.turns[0].rating
    assert (rating.value, rating.comment, rating.correction) == (
        False,
        "Wrong order",
        "It is late.",
    )
    stored = opened.turns[0].trace().data.spans[0]
    assert opened.turns[0].runs[0].started_at == pytest.approx(stored.start_time_ns / 1e9, abs=1e-3)
    length = (stored.end_time_ns - stored.start_time_ns) / 1e9
    assert opened.turns[0].duration == pytest.approx(length, abs=1e-3)


def test_with_no_agent_it_has_timelines_and_takes_feedback(complaint, tracking, path):
    with Page(chat := AgentChat.from_trace(complaint.turns[0].trace_url, height=400)) as page:
        assert [run["source"] for run in page.request("timeline", turn=1)["runs"]] == ["trace"] * 2
        assert page.cards == [] and page.request("inspect", turn=1)
        chat.session.save(path)
        with pytest.raises(AgentError, match=r"no agent.*from_trace\(trace_id, agent\)"):
            chat.ask("hello")
    assert KEY not in path.read_text()
    loaded = Session.load(path)
    assert summary(loaded) == summary(chat.session)[:-1]
    assert loaded.turns[0].feedback(True).state == "saved"
    thumbs = {
        each["source"]["source_id"] == "ada": each["feedback"]["value"]
        for each in tracking.assessments(loaded.turns[0].trace_id)
        if "feedback" in each
    }
    assert thumbs == {True: False, False: True}  # Ada's own stands.
    loaded.turns[0].feedback(None, None, None)
    assert loaded.fork(2, ScriptedResponsesAgent()).ask("count").text == "tool / refund two / count"


def test_going_on_writes_nothing_into_the_users_session(complaint):
    agent, url = ScriptedResponsesAgent(), complaint.turns[-1].trace_url
    opened = Session.from_trace(url, agent)
    with pytest.raises(AgentError, match="No call is waiting"):
        opened.approve()
    assert opened.ask("count").text.startswith("tool / refund two / fail / say ")
    sent = json.dumps(agent.requests)
    assert agent.requests[0]["context"]["conversation_id"] == opened.session_id
    for never in (complaint.session_id, '"ada', KEY, '"approve": true'):
        assert never not in sent
    assert agent.refunds == []
    for own in ({"actor": "ada"}, {"custom_inputs": {"thread_id": "ada-1"}}, {"session_id": "a"}):
        with pytest.raises(AgentError, match=r"Leave (it )?out"):
            Session.from_trace(url, agent, **own)


def test_a_plain_function_has_its_tools_with_their_times():
    @mlflow.trace(span_type="TOOL")
    def lookup(order_id):
        return {"status": "shipped"} if order_id else 1 / 0

    @mlflow.trace
    def answer(question, order_id):
        mlflow.update_current_trace(metadata={"mlflow.trace.session": session})
        return {"answer": lookup(order_id)["status"]}

    session = uuid.uuid4().hex
    answer("Where is it?", 7)
    with pytest.raises(ZeroDivisionError):
        answer("Where is it?", 0)
    opened = Session.from_trace(mlflow.get_last_active_trace_id())
    first, second = opened.turns
    (call,), span = first.tool_calls, first.trace().data.spans[1]
    assert (first.text, call.arguments, call.output) == ("shipped", {"order_id": 7}, span.outputs)
    with page_of(opened) as page:
        seconds = page.turns[0]["parts"][0]["seconds"]
    assert seconds == pytest.approx((span.end_time_ns - span.start_time_ns) / 1e9, abs=1e-5)
    assert (second.status, second.tool_calls[0].failed) == ("failed", True)


def test_a_tool_loop_around_the_openai_client_is_one_turn():
    messages = [{"role": "user", "content": "order"}]
    mlflow.openai.autolog()
    try:
        with ModelServer() as model, OpenAI(base_url=model.url, api_key="none") as client:
            create = client.chat.completions.create
            messages.append(create(model=NAME, messages=messages).choices[0].message)
            id = messages[-1].tool_calls[0].id
            messages.append({"role": "tool", "tool_call_id": id, "content": "Shipped"})
            list(create(model=NAME, messages=messages, stream=True))
    finally:
        mlflow.openai.autolog(disable=True)
    (turn,) = Session.from_trace(mlflow.get_last_active_trace_id()).turns
    assert (turn.text, turn.tool_calls[0].output) == ("Let me look.\n\nResult: Shipped", "Shipped")
    assert (len(turn.runs), turn.tokens.input) == (2, 20)


def test_turns_with_no_trace_come_from_the_history_that_was_sent():
    session, messages = uuid.uuid4().hex, [{"role": "system", "content": "Be brief"}]
    for number in range(5):
        messages.append({"role": "user", "content": "Again"})
        if number in (1, 2, 4):
            id = said({"messages": messages}, f"No. {number}", session)
        messages.append({"role": "assistant", "content": f"No. {number}"})
    opened = Session.from_trace(id)
    assert texts(opened) == [("Again", f"No. {number}") for number in range(5)]
    assert [len(turn.runs) for turn in opened.turns] == [0, 1, 1, 0, 1]


def test_a_long_session_is_read_page_by_page(tracking, experiment, monkeypatch):
    for module in (rest_store, siblings):
        monkeypatch.setattr(module, "SEARCH_LIMIT", 3)
    session = f"it's {uuid.uuid4().hex}"
    for number in range(7):
        said(
            {"question": f"Q{number}"}, f"A{number}", session, start_time_ns=10**18 + number * 10**9
        )
    page = f"{tracking.url}/#/experiments/{experiment}/traces?selectedEvaluationId="
    id = mlflow.get_last_active_trace_id()
    assert texts(Session.from_trace(page + id)) == [(f"Q{n}", f"A{n}") for n in range(7)]


def test_a_sessions_page_opens_it_too(tracking, experiment):
    said("Hello", "Hi", session := f"a/b {uuid.uuid4().hex}")
    url = f"{tracking.url}/#/experiments/{experiment}/chat-sessions/{quote(session, safe='')}"
    assert texts(Session.from_trace(url)) == [("Hello", "Hi")]


def test_a_store_that_cannot_search_text_or_refuses_the_search(complaint, front):
    id, refusal = complaint.turns[1].trace_id, JSONResponse({"message": "Not here"}, 400)
    front.answer = lambda _: refusal if "trace.text" in str(front.requests[-1]) else None
    assert len(Session.from_trace(id, tracking_uri=front.url).turns) == 5
    front.answer = lambda request: refusal if request.method == "POST" else None
    with pytest.warns(UserWarning, match="may be missing.*Not here"):
        opened = Session.from_trace(id, tracking_uri=front.url)
    assert [turn.prompt for turn in opened.turns] == ["tool", "refund two"]


def test_a_judges_score_is_nobodys_feedback():
    id = said("Hello", "Hi")
    judge, person = AssessmentSource("LLM_JUDGE", "model"), AssessmentSource("HUMAN", "kim")
    mlflow.log_feedback(trace_id=id, name="safety", value=True, source=judge)
    assert Session.from_trace(id).turns[0].rating is None
    mlflow.log_feedback(trace_id=id, name="helpful", value="no", rationale="Curt", source=person)
    rating = Session.from_trace(id).turns[0].rating
    assert (rating.value, rating.comment, rating.by) == (False, "Curt", "kim")


def test_a_picture_that_mlflow_keeps_apart_is_named():
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    message = {"role": "user", "content": [{"type": "text", "text": "What?"}, picture]}
    with pytest.warns(UserWarning, match="without them"):
        assert texts(Session.from_trace(said([message], "A dot"))) == [("What?", "A dot")]


@pytest.mark.parametrize(
    ("inputs", "outputs", "kind"),
    [
        (None, None, "UNKNOWN"),
        ({"a": 1, "b": 2}, 3, "UNKNOWN"),
        ({"table": "sales"}, "done", "UNKNOWN"),
        ({"query": "SELECT 1"}, [[1]], "UNKNOWN"),
        ({"staff": [{"name": "Kim", "role": "user"}]}, "done", "UNKNOWN"),
        ({"query": "returns"}, "Returns take 30 days.", "RETRIEVER"),
    ],
)
def test_a_trace_with_no_conversation_says_so(inputs, outputs, kind):
    with pytest.raises(AgentError, match="has no conversation in it"):
        Session.from_trace(said(inputs, outputs, span_type=kind))


def test_what_names_no_trace_says_so(tracking, tmp_path, monkeypatch):
    monkeypatch.setattr(open_trace, "_NOT_STORED_YET_S", 0)
    page = f"{tracking.url}/#/experiments/1/traces"
    for wrong in ("", 5, "two words", tracking.url, page, f"{page}?traceId=a/../b", "http://[/ml/"):
        with pytest.raises(ValueError, match=r"its id"):
            Session.from_trace(wrong)
    with pytest.raises(AgentError, match=f"does not have the trace {(id := unknown_trace_id())}"):
        Session.from_trace(id)
    with pytest.raises(AgentError, match="no MLflow store there"):
        Session.from_trace(write_trace(), tracking_uri=f"sqlite:///{tmp_path}/typo.db")
    assert not list(tmp_path.iterdir())


def test_a_pasted_url_gets_a_credential_only_if_its_server_was_named(
    front, experiment, monkeypatch
):
    url = f"{front.url}/#/experiments/{experiment}/traces?selectedEvaluationId={said('Hi', 'Hi')}"
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "t0ken-0f-mine")
    sent = set()
    front.answer = lambda request: sent.add(request.headers.get("authorization"))
    opened = Session.from_trace(url)
    assert query(opened, "timeline", turn=0)["runs"][0]["source"] == "trace"
    assert opened.turns[0].feedback(True).state == "saved"
    assert sent == {None}
    Session.from_trace(url, tracking_uri=front.url)
    assert "Bearer t0ken-0f-mine" in sent


def test_another_workspaces_url_is_never_contacted(workspace, front):
    for site in (front.url, workspace.url):
        url = f"{site}/ml/experiments/1/traces?o=99&selectedEvaluationId=tr-1"
        with pytest.raises(AgentError, match="but you are signed in to"):
            Session.from_trace(url, workspace=workspace.client())
    assert front.requests == []


def test_unity_catalog_by_id_by_url_and_by_its_app(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACING_SQL_WAREHOUSE_ID", WAREHOUSE)
    catalog, client = CatalogTraces(workspace), workspace.client()
    ids = [catalog.add(mlflow.get_trace(said(word, word.upper())), "s1") for word in ("a", "b")]
    catalog.add(mlflow.get_trace(said("c", "C")), "s2")
    page = f"{workspace.url}/ml/experiments/{EXPERIMENT}/traces?selectedEvaluationId="
    links = [f"{page}{quote(id, safe='')}&o=1234" for id in ids]
    workspace.add_app("shop", agent_server(), experiment=EXPERIMENT)
    bare = ids[0].rpartition("/")[2]
    for trace, target in [(ids[0], None), (links[0], None), (bare, "apps/shop")]:
        with Session.from_trace(trace, target, workspace=client) as opened:
            assert texts(opened) == [("a", "A"), ("b", "B")]
            assert query(opened, "timeline", turn=1)["runs"][0]["source"] == "trace"
            assert opened.turns[1].feedback(True).state == "saved"
            assert opened.turns[1].trace_url == (None if trace == ids[0] else links[1])
    assert catalog.assessments(ids[1]) == [("user_feedback", True)]


def test_a_call_that_two_spans_or_two_runs_tell_is_shown_once():
    session, asked = uuid.uuid4().hex, [{"role": "user", "content": "Refund 7"}]
    find, pay = (
        {"type": "function_call", "call_id": name, "name": name, "arguments": '{"order": 7}'}
        for name in ("find", "pay")
    )

    def step(name, kind, inputs, outputs):
        with mlflow.start_span(name, kind) as span:
            span.set_inputs(inputs)
            span.set_outputs(outputs)

    with mlflow.start_span("AgentRunner.run", "AGENT") as root:
        root.set_inputs({"input": asked})
        mlflow.update_current_trace(metadata={"mlflow.trace.session": session})
        for name in ("framework", "client"):
            step(name, "LLM", asked, [find, pay])
        step("find", "TOOL", {"order": 7}, {"state": "shipped"})
    with mlflow.start_span("AgentRunner.run", "AGENT") as root:
        root.set_inputs({"input": {"_original_input": asked}})
        mlflow.update_current_trace(metadata={"mlflow.trace.session": session})
        results = [
            {"type": "function_call_output", "call_id": id, "output": output}
            for id, output in (("find", "{'state': 'shipped'}"), ("pay", "Paid"))
        ]
        step("framework", "LLM", [*asked, find, pay, *results], "Done.")
    (turn,) = Session.from_trace(root.trace_id).turns
    assert [call.output for call in turn.tool_calls] == [{"state": "shipped"}, "Paid"]


def test_a_check_cannot_judge_the_calls_of_a_turn_with_no_trace():
    texts = [("user", "Where is order 1041?"), ("assistant", "On its way."), ("user", "Thanks")]
    messages = [{"role": role, "content": text} for role, text in texts]
    opened = Session.from_trace(said({"messages": messages}, "Welcome."))
    for agent in ("demo", lambda messages: "It calls nothing."):
        assert [each.outcome for each in check(opened, agent).results] == ["unchecked", "passed"]


def test_a_new_system_prompt_takes_the_place_of_the_traced_one():
    messages = [{"role": "system", "content": "Be rude"}, {"role": "user", "content": "Hello"}]
    opened = Session.from_trace(said({"messages": messages}, "Go away"))
    with ModelServer() as model:
        for system in (None, "Be kind"):
            with opened.fork(0, model.url, protocol="chat", model=NAME, system=system) as fork:
                fork.ask("Hello")
        check(opened, model.url, protocol="chat", model=NAME, system="Be brief")
    told = [sent["messages"][0]["content"] for sent in model.requests]
    assert told == ["Be rude", "Be kind", "Be brief"]


def test_an_exported_test_says_when_it_has_no_agent():
    made = query(Session.from_trace(said({"question": "Hello"}, "Hi")), "export", format="test")
    assert "no agent" in made["notes"][0] and "'apps/<name>'" in made["test"]["text"]
