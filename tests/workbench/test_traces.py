"""Traces by id, and their waterfalls, against the real tracking server."""

import json
import socket

import mlflow
import pytest
from fastapi.responses import JSONResponse

from agentwidget import AgentError, Session
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.loopback import free_port, wait_until
from tests.widget.page import Refused, page_of, query

from .conftest import naming, unknown_trace_id, write_trace


def waterfall(session, turn):
    return query(session, "timeline", turn=turn.index)["runs"]


def span_details(session, run, id):
    return query(session, "span", turn=0, run=run, span=id)


@pytest.mark.parametrize("mode", ["stream", "wait"])
def test_agent_server_turn_links_to_its_trace(connect, tracking, experiment, agent_url, mode):
    turn = connect(agent_url, tracking_uri=tracking.url, mode=mode).ask("tool please")
    page = f"{tracking.url}/#/experiments/{experiment}/traces"
    assert turn.trace_url == f"{page}?selectedEvaluationId={turn.trace_id}"
    trace = turn.trace()
    stored = mlflow.get_trace(turn.trace_id)
    assert isinstance(trace, mlflow.entities.Trace)
    assert trace.info.trace_id == turn.trace_id
    assert trace.info.execution_duration == stored.info.execution_duration
    assert trace.data.spans[0].to_dict() == stored.data.spans[0].to_dict()
    assert "tool please" in json.dumps(trace.data.spans[0].inputs)


@pytest.mark.parametrize("mode", ["stream", "wait"])
def test_failed_turn_gets_its_own_trace_though_the_server_names_none(
    connect, tracking, experiment, agent_url, mode
):
    sessions = [connect(agent_url, tracking_uri=tracking.url, mode=mode) for _ in range(2)]
    for session in sessions:
        with pytest.raises(AgentError, match="scripted failure"):
            session.ask("fail now")
    for session in sessions:
        turn = session.turns[0]
        trace = turn.trace()
        assert trace.info.state == "ERROR"
        assert trace.data.spans[0].inputs["context"]["conversation_id"] == session.session_id
        with page_of(session) as page:
            assert [trace["match"] for trace in page.turns[0]["head"]["traces"]] == ["time"]
        spans = waterfall(session, turn)[0]["spans"]
        assert [(s["status"], s["is_cause"]) for s in spans] == [("error", False), ("error", True)]


def test_paused_turn_has_a_trace_for_each_run(connect, tracking, experiment, agent_url):
    session = connect(agent_url, tracking_uri=tracking.url)
    session.ask("refund")
    turn = session.approve()
    first, second = turn.trace(0), turn.trace()
    assert first.info.trace_id != second.info.trace_id == turn.trace_id
    assert [run["source"] for run in waterfall(session, turn)] == ["trace", "trace"]
    with pytest.raises(AgentError, match="2 run"):
        turn.trace(2)


def test_in_kernel_agent_uses_the_kernels_tracking_server(connect, tracking, experiment):
    turn = connect(ScriptedResponsesAgent()).ask("hello")
    assert turn.trace_url.startswith(f"{tracking.url}/#/experiments/{experiment}/")
    assert turn.trace().info.trace_id == turn.trace_id


def test_link_can_be_asked_for_after_closing(tracking, experiment, agent_url):
    with Session(agent_url, tracking_uri=tracking.url) as session:
        turn = session.ask("hello")
    assert turn.trace_id in turn.trace_url


def test_link_waits_for_a_trace_that_is_stored_late(connect, front, experiment):
    refusals = [JSONResponse({}, 404), JSONResponse({}, 503), JSONResponse({}, 404)]
    front.answer = lambda request: refusals.pop() if refusals else None
    turn = connect(naming(write_trace()), tracking_uri=front.url).ask("hello")
    assert f"/experiments/{experiment}/" in turn.trace_url
    assert not refusals


def test_a_trace_is_given_only_when_its_summary_and_its_spans_are_stored(
    connect, front, tracking, experiment
):
    with mlflow.start_span("agent") as root, mlflow.start_span("tool"):
        mlflow.update_current_trace(tags={"team": "shop"})
    session = connect(naming(root.trace_id), tracking_uri=front.url)
    turn = session.ask("hello")
    assert turn.trace_url
    from_spans = tracking.info(root.trace_id) | {"trace_metadata": {}}
    del from_spans["tags"]["team"]
    summaries = [JSONResponse({"trace": {"trace_info": from_spans}})]
    front.answer = lambda request: summaries.pop() if summaries else None
    assert turn.trace().info.tags["team"] == "shop"
    spans = [JSONResponse({"spans": [root.to_dict()]})] * 2
    front.answer = lambda request: spans.pop() if spans and "artifact" in request.url.path else None
    assert "still being stored" in waterfall(session, turn)[0]["note"]
    assert [span.name for span in turn.trace().data.spans] == ["agent", "tool"]
    assert summaries == spans == []


def test_experiment_may_be_named(connect, tracking):
    id = tracking.new_experiment("/Shared/named by hand")
    options = {"tracking_uri": tracking.url, "experiment": "/Shared/named by hand"}
    assert (
        f"/experiments/{id}/" in connect(naming(unknown_trace_id()), **options).ask("a").trace_url
    )


def test_mlflows_own_workspace_is_asked_and_linked(connect, front, experiment, monkeypatch):
    id, asked = write_trace(), set()
    front.answer = lambda request: asked.add(request.headers.get("x-mlflow-workspace"))
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team-a")
    turn = connect(naming(id), tracking_uri=front.url).ask("hello")
    assert turn.trace_url.endswith(f"/traces?selectedEvaluationId={id}&workspace=team-a")
    assert asked == {"team-a"}


def test_silent_tracking_server_holds_up_no_turn(connect, experiment, agent_url):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        session = connect(agent_url, tracking_uri=f"http://127.0.0.1:{silent.getsockname()[1]}")
        turns = [session.ask("hello"), session.ask("again")]
        assert [turn.status for turn in turns] == ["completed", "completed"]
        silent.settimeout(10)
        with silent.accept()[0] as first:
            assert turns[0].trace_id.encode() in first.recv(65_536)
            first.setblocking(False)
            with pytest.raises(BlockingIOError):  # Both ended before its first request did.
                first.recv(1)
        assert turns[1].trace_id.startswith("tr-")


def test_missing_tracking_server_leaves_the_id_and_the_clients_timings(connect):
    id = unknown_trace_id()
    session = connect(naming(id), tracking_uri=f"http://127.0.0.1:{free_port()}")
    turn = session.ask("hello")
    assert (turn.status, turn.trace_id, turn.trace_url) == ("completed", id, None)
    (run,) = waterfall(session, turn)
    assert run["source"] == "client" and "Cannot reach MLflow" in run["note"]
    with pytest.raises(AgentError, match="Cannot reach MLflow"):
        turn.trace()


def test_waterfall_has_the_spans_in_tree_order_and_details_on_request(
    connect, tracking, experiment
):
    with mlflow.start_span("agent", span_type="AGENT") as root:
        with mlflow.start_span("model", span_type="LLM") as model:
            usage = {"input_tokens": 30, "output_tokens": 4, "total_tokens": 34}
            model.set_attribute("mlflow.chat.tokenUsage", usage)
            model.set_inputs({"question": "żółć"})
            model.set_outputs("x" * 300_000)
            with mlflow.start_span("inner"):
                pass
        with pytest.raises(KeyError), mlflow.start_span("lookup", span_type="TOOL"):
            raise KeyError("no such order")
    session = connect(naming(root.trace_id), tracking_uri=tracking.url)
    turn = session.ask("hello")
    (run,) = waterfall(session, turn)
    assert [(s["name"], s["type"], s["depth"], s["status"], s["tokens"]) for s in run["spans"]] == [
        ("agent", "AGENT", 0, "ok", None),
        ("model", "LLM", 1, "ok", [30, 4]),
        ("inner", "UNKNOWN", 2, "ok", None),
        ("lookup", "TOOL", 1, "error", None),
    ]
    assert [s["kind"] for s in run["spans"]] == ["other", "model", "other", "tool"]
    assert (run["spans"][1]["id"], run["spans"][1]["parent"]) == (model.span_id, root.span_id)
    assert all(0 <= s["start"] <= s["end"] <= run["duration"] for s in run["spans"])
    details = span_details(session, 0, model.span_id)
    assert json.loads(details["inputs"]["text"]) == {"question": "żółć"}
    assert details["outputs"] == {"text": "x" * 100_000, "cut": 200_000}
    assert "no such order" in span_details(session, 0, run["spans"][3]["id"])["error"]["text"]
    with pytest.raises(Refused, match="not in this run"):
        span_details(session, 0, "nope")
    assert (wait_until(lambda: turn.tokens).input, turn.tokens.output) == (30, 4)


def test_waterfall_survives_deep_circular_and_malformed_spans(connect, front, experiment):
    def span(id, parent):
        times = {"start_time_unix_nano": 10**18, "end_time_unix_nano": str(10**18 + 10**9)}
        return {"span_id": f"s{id}", "parent_span_id": f"s{parent}", "name": "n", **times}

    spans = [span("a", "b"), span("b", "a"), None, {}, *(span(n, n - 1) for n in range(6_000))]
    served = JSONResponse({"spans": spans})
    front.answer = lambda request: served if "artifact" in request.url.path else None
    session = connect(naming(write_trace()), tracking_uri=front.url)
    (run,) = waterfall(session, session.ask("hello"))
    assert (len(run["spans"]), run["left_out"], run["duration"]) == (5_000, 1_002, 1.0)
    assert run["spans"][-1]["depth"] == 4_999


def test_demo_has_a_waterfall_of_the_clients_timings_also_after_loading(connect, tmp_path):
    session = connect("demo")
    session.ask("Refund order 1042")
    turn = session.approve()
    assert (turn.trace(), turn.trace_url) == (None, None)
    session.save(tmp_path / "chat.jsonl")
    for source in (session, Session.load(tmp_path / "chat.jsonl")):
        runs = waterfall(source, source.turns[0])
        assert [[s["name"] for s in run["spans"] if s["type"] != "WAIT"] for run in runs] == [
            ["Prompt", "lookup_order", "Answer", "refund_order"],
            ["Resume", "refund_order", "Answer"],
        ]
        assert {run["source"] for run in runs} == {"client"}
        call = next(s for s in runs[1]["spans"] if s["type"] == "TOOL")
        details = span_details(source, 1, call["id"])
        assert json.loads(details["inputs"]["text"]) == turn.tool_calls[1].arguments
        assert json.loads(details["outputs"]["text"]) == json.loads(turn.tool_calls[1].output)


def test_a_span_shows_no_secret_even_after_a_load(
    connect, tracking, experiment, agent_url, tmp_path
):
    inputs = {"api_key": "k3y-0f-the-shop", "region": "Europe"}
    session = connect(agent_url, tracking_uri=tracking.url, custom_inputs=inputs)
    assert session.ask("custom").trace_url
    session.save(tmp_path / "chat.jsonl")
    with Session.load(tmp_path / "chat.jsonl", tracking_uri=tracking.url) as loaded:
        for copy in (session, loaded):
            [run] = waterfall(copy, copy.turns[0])
            shown = json.dumps([span_details(copy, 0, span["id"]) for span in run["spans"]])
            assert "Europe" in shown and inputs["api_key"] not in shown
