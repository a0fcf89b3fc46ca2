"""Traces in a workspace, and in a local store."""

import json

import mlflow
from fastapi import FastAPI, Request, Response

from tests.standins import gateway
from tests.standins.agent_server import agent_server
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.loopback import serve
from tests.standins.workspace import USER
from tests.widget.page import query

from .conftest import naming, outline, unknown_trace_id


def test_app_trace_is_read_from_storage_without_our_token(connect, workspace, tracking, experiment):
    storage, downloads, feedback = FastAPI(), [], []

    @storage.get("/{id}")
    def download(id: str, request: Request):
        downloads.append((dict(request.query_params), request.headers))
        return mlflow.get_trace(id).to_dict()["data"]

    @workspace.api.get("/api/3.0/mlflow/traces/{id}")
    def info(id: str):
        found = mlflow.get_trace(id, silent=True)
        missing = gateway.api_error(404, "RESOURCE_DOES_NOT_EXIST", "Not yet.")
        return {"trace": {"trace_info": tracking.info(id)}} if found else missing

    @workspace.api.get("/api/2.0/mlflow/traces/{id}/credentials-for-data-download")
    def grant(id: str):
        headers = [{"name": "x-ms-version", "value": "1"}]
        return {"credential_info": {"signed_uri": f"{url}/{id}?sig=a%2Bb%3D", "headers": headers}}

    @workspace.api.post("/api/3.0/mlflow/traces/{id}/assessments")
    def assess(id: str, body: dict):
        feedback.append(body["assessment"])
        return tracking.api("POST", f"3.0/mlflow/traces/{id}/assessments", json=body)

    url = workspace.enter_context(serve(storage))
    workspace.add_app("shop", agent_server(), experiment=experiment)
    turn = connect("apps/shop", workspace=workspace.client()).ask("hello")
    page = f"{workspace.url}/ml/experiments/{experiment}/traces"
    assert turn.trace_url == f"{page}?selectedEvaluationId={turn.trace_id}&o=1234"
    assert turn.trace().data.spans[0].trace_id == turn.trace_id
    query, headers = downloads[0]
    assert (query, headers["x-ms-version"]) == ({"sig": "a+b="}, "1")
    assert "authorization" not in headers
    assert turn.feedback(True).state == "saved"
    assert feedback[0]["source"]["source_id"] == USER


def test_spans_that_storage_does_not_have_yet_are_waited_for(
    connect, workspace, tracking, real_trace
):
    storage, id = FastAPI(), real_trace.info.trace_id
    answers = [Response("<Error>BlobNotFound</Error>", 404), real_trace.to_dict()["data"]]
    storage.get("/spans")(lambda: answers.pop(0))
    grant = {"credential_info": {"signed_uri": f"{workspace.enter_context(serve(storage))}/spans"}}
    info = {"trace": {"trace_info": tracking.info(id)}}
    workspace.api.get(f"/api/3.0/mlflow/traces/{id}")(lambda: info)
    workspace.api.get(f"/api/2.0/mlflow/traces/{id}/credentials-for-data-download")(lambda: grant)
    turn = connect(naming(id), tracking_uri="databricks", workspace=workspace.client()).ask("hi")
    assert [span.name for span in turn.trace().data.spans] == ["agent", "model"]


def test_app_may_inherit_its_experiment_from_its_space(connect, workspace, experiment, monkeypatch):
    app = workspace.add_app("shop", agent_server(), experiment="5")
    record = app.record()
    record["effective_resources"] = record.pop("resources")
    monkeypatch.setattr(app, "record", lambda: record)
    turn = connect("apps/shop", workspace=workspace.client()).ask("hello")
    assert turn.trace_url.startswith(f"{workspace.url}/ml/experiments/5/")


def test_endpoint_trace_that_came_with_the_answer_needs_no_access(
    connect, workspace, real_trace, monkeypatch
):
    extras = {"databricks_output": {"trace": real_trace.to_dict()}}
    monkeypatch.setattr(gateway.Endpoint, "_extras", lambda self, body: extras)
    workspace.add_endpoint("support", ScriptedResponsesAgent())
    session = connect("endpoints/support", workspace=workspace.client())
    turn = session.ask("hello")
    assert turn.trace_url.startswith(f"{workspace.url}/ml/experiments/")
    assert outline(session, turn) == [("agent", 0, None), ("model", 1, [3, 4])]
    assert turn.trace().to_dict() == real_trace.to_dict()


def test_local_store_has_traces_and_feedback_but_no_link(connect, tracking, real_trace):
    session = connect(naming(real_trace.info.trace_id), tracking_uri=tracking.database)
    turn = session.ask("hello")
    assert outline(session, turn) == [("agent", 0, None), ("model", 1, [3, 4])]
    assert turn.trace_url is None
    turn.feedback(True, comment="Good", correction="Hi")
    turn.feedback(False, comment=None, correction=None)
    (assessment,) = turn.trace().info.assessments
    assert (assessment.value, assessment.rationale or None) == (False, None)


def test_a_trace_that_a_local_store_lacks_is_awaited(connect, tracking):
    session = connect(naming(unknown_trace_id()), tracking_uri=tracking.database)
    (run,) = query(session, "timeline", turn=session.ask("hello").index)["runs"]
    assert run["source"] == "client" and "not stored yet" in run["note"]


def test_a_local_stores_failure_is_told_once(connect, tracking, monkeypatch):
    def locked(*_):
        raise OSError("The database is locked.")

    monkeypatch.setattr("mlflow.tracing.client.TracingClient.get_trace_info", locked)
    session = connect(naming(unknown_trace_id()), tracking_uri=tracking.database)
    (run,) = query(session, "timeline", turn=session.ask("hello").index)["runs"]
    assert run["note"].count("Check tracking_uri=") == 1 and "is locked" in run["note"]


def test_looking_for_a_local_store_does_not_create_one(connect, tmp_path):
    session = connect(naming("tr-1"), tracking_uri=f"sqlite:///{tmp_path}/mlflow.db")
    turn = session.ask("hello")
    assert turn.feedback(True).state == "kept"
    assert "tracking_uri=" in json.dumps(query(session, "timeline", turn=turn.index))
    assert not list(tmp_path.iterdir())
