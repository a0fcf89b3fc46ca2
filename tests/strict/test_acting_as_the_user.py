"""A DurableAgentServer that acts as the user keeps each person's runs and sessions apart."""

import contextlib
import uuid

import httpx
import pytest

from agentwidget import AgentError, Session
from tests.standins.invocations import ROUTE, InvocationsServer, private_name
from tests.standins.loopback import wait_until
from tests.standins.stage import MODES, TEMPLATES
from tests.standins.tracking import tracking_server
from tests.standins.workspace import FakeWorkspace

each_template = pytest.mark.parametrize("template", TEMPLATES)


def signed_in(user):
    return {"x-forwarded-user": user, "x-forwarded-access-token": f"access-token-of-{user}"}


ADA, KIM = signed_in("user-1001"), signed_in("user-1002")


@each_template
@pytest.mark.parametrize("mode", MODES)
def test_two_users_with_one_session_id_share_no_history(start, connect, template, mode):
    url = start(template, user_auth=True).url
    ada = connect(url, session_id="shared", headers=ADA, mode=mode)
    ada.ask("My salary")
    kim = connect(url, session_id="shared", headers=KIM, mode=mode)
    assert kim.ask("recall").text == "recall"
    assert [turn.prompt for turn in kim.turns] == ["recall"]
    assert ada.ask("recall").text == "My salary / recall"


@each_template
def test_a_user_carries_on_from_a_file(start, connect, exits, tmp_path, template):
    server = start(template, user_auth=True)
    first = connect(server.url, headers=ADA, actor="ada")
    first.ask("refund")
    first.save(tmp_path / "chat.jsonl")
    again = exits.enter_context(Session.load(tmp_path / "chat.jsonl", server.url, headers=ADA))
    assert again.approve().text == "Result: Refunded 89.0 on order 1042"
    assert again.ask("recall").text == "refund / recall"
    assert {post["session_id"] for post in server.posts} == {first.session_id}


@each_template
def test_another_user_cannot_approve_from_a_copy(start, connect, exits, tmp_path, template):
    server = start(template, user_auth=True)
    ada = connect(server.url, headers=ADA)
    ada.ask("refund")
    ada.save(tmp_path / "chat.jsonl")
    kim = exits.enter_context(Session.load(tmp_path / "chat.jsonl", server.url, headers=KIM))
    with pytest.raises(AgentError):
        kim.approve()
    assert not server.shop.ran
    assert ada.approve().status == "completed"
    assert server.shop.ran == {"refund_order": 1}


def test_another_user_cannot_rejoin_a_run(start, connect, exits, tmp_path):
    server = start("openai", user_auth=True)
    ada = connect(server.url, headers=ADA)
    for event in ada.stream("hold"):
        if event.type == "text_delta":
            ada.stop()
    ada.save(tmp_path / "chat.jsonl")
    server.shop.release()
    kim = exits.enter_context(Session.load(tmp_path / "chat.jsonl", server.url, headers=KIM))
    with pytest.raises(AgentError):
        kim.rejoin()
    assert (kim.turns[0].text, len(server.posts)) == ("Before ", 1)
    assert ada.rejoin().text == "Before after."


def test_an_invocation_id_belongs_to_its_user(start):
    url = start(lambda run: run.input, user_auth=True).url + ROUTE
    id = str(uuid.uuid4())
    with httpx.Client(trust_env=False) as client:
        client.post(url, json={"id": id, "input": "Ada's"}, headers=ADA).raise_for_status()
        assert client.get(f"{url}/{id}", headers=KIM).status_code == 404
        own = client.post(url, json={"id": id, "input": "Kim's"}, headers=KIM)
        assert own.json()["output"] == "Kim's"
        assert client.get(f"{url}/{id}", headers=ADA).json()["output"] == "Ada's"


@pytest.mark.parametrize("missing", ADA)
def test_half_an_identity_is_refused(start, connect, missing):
    server = start("openai", user_auth=True)
    headers = {name: value for name, value in ADA.items() if name != missing}
    with pytest.raises(AgentError, match="user authorization"):
        connect(server.url, headers=headers).ask("hello")
    assert not server.runs


def test_the_ingress_names_the_user(connect, exits):
    server = InvocationsServer(lambda run: run.session_id, user_auth=True)
    workspace = exits.enter_context(FakeWorkspace())
    workspace.add_app("shop", server.app)
    session = connect("apps/shop", workspace=workspace.client())
    seen = session.ask("hello").text
    assert seen == private_name("1001", session.session_id) != session.session_id
    workspace.expire_tokens()
    assert session.ask("hello").text == seen


@pytest.fixture
def traced(start, monkeypatch):
    """An app that traces each run under the session id that it sees, to a real MLflow."""
    import mlflow

    @contextlib.contextmanager
    def trace(run):
        with mlflow.start_span("agent") as span:
            span.set_inputs(run.input)
            mlflow.update_current_trace(metadata={"mlflow.trace.session": run.session_id})
            yield
        server.traces.append(span.trace_id)

    monkeypatch.setenv("MLFLOW_ENABLE_ASYNC_TRACE_LOGGING", "false")
    tracking = tracking_server()
    with tracking.tracing() as experiment:
        page = f"{tracking.url}/#/experiments/{experiment}"
        tracing = {"enabled": True, "experiment_id": experiment, "url": page}
        server = start("openai", user_auth=True, tracing=tracing, around_run=trace)
        server.traces = []
        yield server


def test_a_trace_is_stored_under_another_session_id(traced, connect):
    import mlflow

    session = connect(traced.url, headers=ADA)
    assert session.ask("hello").text == "You said: hello"
    wait_until(lambda: traced.traces)

    def search(session_id):
        filter = f"metadata.`mlflow.trace.session` = '{session_id}'"
        found = mlflow.search_traces(filter_string=filter, return_type="list", include_spans=False)
        return [trace.info.trace_id for trace in found]

    assert search(session.session_id) == []
    assert search(private_name("user-1001", session.session_id)) == traced.traces
