"""Each fault fails its own step, with the cause and the fix."""

import sys
import threading
import types
from importlib import metadata

import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse

from agentwidget import Approve, doctor
from agentwidget.errors import UsageError
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.catalog_traces import WAREHOUSE, CatalogTraces
from tests.standins.genie import FakeGenie
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import free_port, serve
from tests.standins.model import ModelServer
from tests.standins.workspace import PERSONAL_TOKEN, FakeWorkspace

from .reading import detail, failure, statuses

STEPS = ["versions", "sign-in", "agent", "permission", "protocol", "trace store", "run"]


@pytest.mark.parametrize("form", ["name", "url"])
def test_a_sound_app_passes_and_no_run_starts(workspace, form):
    url = workspace.apps["shop"].url
    report = doctor("shop" if form == "name" else url)
    assert report
    assert statuses(report) == dict.fromkeys(STEPS, "passed") | {"run": "skipped"}
    assert list(statuses(report)) == STEPS
    assert "oauth-m2m" in detail(report, "sign-in")
    assert 'MLflow AgentServer, with protocol "responses"' in detail(report, "protocol")
    assert {seen.method for seen in workspace.apps["shop"].requests} == {"GET"}


def test_ask_starts_exactly_one_run(workspace):
    bodies = workspace.endpoints["support"].bodies
    assert statuses(doctor("endpoints/support"))["permission"] == "skipped" and bodies == []
    report = doctor("endpoints/support", ask="Ping", custom_inputs={"id": 5})
    assert report and "14 characters" in detail(report, "run")
    assert [(b["input"][-1]["content"], b["custom_inputs"]) for b in bodies] == [
        ("Ping", {"id": 5})
    ]


def test_a_run_approves_nothing_and_joins_no_conversation(tmp_path):
    with InvocationsServer("langgraph") as server:
        options = {"policy": lambda call: Approve(), "journal": tmp_path / "chat.jsonl"}
        report = doctor(server.url, ask="Refund order 1042", session_id="real-one", **options)
        assert report and "was given none" in detail(report, "run")
        assert not server.shop.ran and "real-one" not in str(server.posts)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DATABRICKS_CLIENT_SECRET": "a-wrong-secret"}, "invalid_client"),
        ({"DATABRICKS_AUTH_TYPE": "pat", "DATABRICKS_TOKEN": "a-wrong-token"}, "401"),
        ({"DATABRICKS_AUTH_TYPE": "pat"}, "Not signed in"),
    ],
)
def test_a_bad_sign_in(workspace, monkeypatch, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    report = doctor("apps/shop")
    step, text = failure(report)
    assert step == "sign-in" and cause in text and "databricks auth login" in text
    assert {step.status for step in report.steps[2:]} == {"skipped"}


def test_an_app_refuses_a_personal_token(workspace, monkeypatch):
    monkeypatch.setenv("DATABRICKS_AUTH_TYPE", "pat")
    monkeypatch.setenv("DATABRICKS_TOKEN", PERSONAL_TOKEN)
    step, text = failure(doctor("apps/shop"))
    assert step == "permission" and "personal access token" in text and "OAuth" in text


@pytest.mark.parametrize(
    ("target", "change", "step", "words"),
    [
        ("apps/shopp", {}, "agent", 'Did you mean "apps/shop"?'),
        ("not a target", {}, "agent", "is not a target"),
        ("apps/shop", {"compute": "STOPPED"}, "agent", "databricks apps start shop"),
        ("apps/shop", {"can_use": False}, "permission", "CAN USE on the app shop"),
        ("apps/shop", {"experiment": "8"}, "trace store", "Chat works without it"),
    ],
)
def test_a_fault_of_an_app(workspace, target, change, step, words):
    vars(workspace.apps["shop"]).update(change)
    failed, text = failure(doctor(target, show_names=True))
    assert failed == step and words in text


@pytest.mark.parametrize(("level", "status"), [("CAN_VIEW", "failed"), ("CAN_QUERY", "passed")])
def test_an_endpoint_says_what_its_reader_may_do(workspace, level, status):
    endpoint = workspace.endpoints["support"]
    record = endpoint.record() | {"permission_level": level}
    endpoint.record = lambda: record
    workspace.requests.clear()
    report = doctor("endpoints/support")
    assert statuses(report)["permission"] == status and "CAN QUERY" in detail(report, "permission")
    assert endpoint.bodies == []
    assert sum(seen.path.endswith("/support") for seen in workspace.requests) == 1


def test_a_run_shows_a_missing_permission(workspace):
    workspace.endpoints["support"].can_query = False
    step, text = failure(doctor("endpoints/support", ask=True))
    assert step == "run" and "CAN QUERY" in text


@pytest.mark.parametrize("options", [{}, {"protocol": "chat"}])
def test_a_server_that_is_down(options):
    step, text = failure(doctor(f"localhost:{free_port()}", **options))
    assert step == "agent" and "Cannot reach http://localhost:" in text


def test_a_server_that_is_no_agent():
    with serve(FastAPI()) as url:
        report, named = doctor(url), doctor(url, protocol="chat")
    step, text = failure(report)
    assert step == "protocol" and 'protocol="invocations", "responses" or "chat"' in text
    assert named and "only a run can confirm it" in detail(named, "protocol")


@pytest.mark.parametrize(("status", "step"), [(401, "sign-in"), (403, "permission")])
def test_a_server_that_refuses_the_headers(status, step):
    with serve(JSONResponse({}, status)) as url:
        failed, text = failure(doctor(url, headers={"Authorization": "Bearer wrong-key-123"}))
    assert failed == step and "headers=" in text


def test_a_model_on_its_own_server_and_behind_the_gateway(workspace):
    with ModelServer() as model:
        service = workspace.add_model_service("finance.bots.writer", model)
        quiet = doctor("finance.bots.writer")
        assert quiet and "Unity Gateway" in detail(quiet, "protocol") and service.calls == []
        own = doctor(f"{model.url}/chat/completions", model="shop-model", ask=True)
        behind = doctor("finance.bots.writer", ask=True)
    assert statuses(own)["run"] == statuses(behind)["run"] == "passed"
    assert "finance" not in str(behind)


def test_genie(workspace):
    genie = FakeGenie(workspace, "Merger plans")
    reports = [doctor(target) for target in ("genie/Merger plans", genie.url)]
    assert all(reports) and genie.posts == []
    reports += [doctor(genie.target, ask=True), doctor("genie/Merger plan")]
    assert statuses(reports[2])["run"] == "passed" and len(genie.posts) == 1
    assert 'Did you mean "genie/<agent-2>"?' in failure(reports[3])[1]
    assert "Merger" not in str(reports) and genie.id not in str(reports)


def test_traces_in_unity_catalog_start_a_warehouse_only_if_asked(monkeypatch):
    with FakeWorkspace() as workspace:
        catalog, client = CatalogTraces(workspace), workspace.client("pat")
        workspace.add_endpoint("support", ScriptedResponsesAgent())
        step, text = failure(doctor("support", workspace=client))
        assert step == "trace store" and "MLFLOW_TRACING_SQL_WAREHOUSE_ID" in text

        monkeypatch.setenv("MLFLOW_TRACING_SQL_WAREHOUSE_ID", WAREHOUSE)
        report = doctor("support", workspace=client)
        assert statuses(report)["trace store"] == "skipped" and catalog.starts == 0
        report = doctor("support", workspace=client, ask=True)
        assert statuses(report)["trace store"] == "passed" and catalog.starts == 1


def test_an_agent_in_the_kernel_is_called_only_if_asked():
    calls = []

    def agent(messages):
        calls.append(messages)
        return "Hi"

    assert "Function in this kernel" in detail(doctor(agent), "protocol") and calls == []
    assert doctor(agent, ask=True) and len(calls) == 1


def test_a_run_that_is_too_slow_is_stopped():
    release = threading.Event()
    step, text = failure(doctor(lambda messages: release.wait(), ask=True, timeout=0.05))
    release.set()
    assert step == "run" and "timeout=" in text


def test_a_store_that_is_not_there(tmp_path):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    assert failure(doctor(lambda messages: "Hi", tracking_uri=uri))[0] == "trace store"
    assert list(tmp_path.iterdir()) == []


def test_a_package_that_was_upgraded_after_it_was_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "anywidget", types.SimpleNamespace(__version__="0.1.0"))
    step, text = failure(doctor("demo"))
    assert step == "versions" and "0.1.0 is still loaded" in text and "restartPython" in text


def test_a_package_that_breaks_mlflow(tmp_path, monkeypatch):
    (info := tmp_path / "protobuf-99.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: protobuf\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert metadata.version("protobuf") == "99.0"
    step, text = failure(doctor("demo"))
    assert step == "versions" and "mlflow-skinny needs protobuf" in text and "pip install" in text


def test_a_wrong_call_raises():
    with pytest.raises(TypeError, match="Did you mean 'show_names'"):
        doctor("demo", show_name=True)
    with pytest.raises(UsageError, match="timeout"):
        doctor("demo", timeout=0)
