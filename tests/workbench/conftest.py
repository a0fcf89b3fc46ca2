import json
import uuid

import httpx
import mlflow
import pytest
from fastapi import FastAPI, Request, Response

from tests.standins.agent_server import agent_server
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.loopback import serve
from tests.standins.tracking import tracking_server
from tests.standins.workspace import FakeWorkspace
from tests.widget.page import query

_TLS = httpx.create_ssl_context()  # Slow to load, so every client shares it.


@pytest.fixture(scope="session")
def tracking():
    return tracking_server()


@pytest.fixture(scope="module")
def experiment(tracking):
    """This process traces to the real server, at once rather than in batches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_ENABLE_ASYNC_TRACE_LOGGING", "false")
        with tracking.tracing() as experiment:
            yield experiment


@pytest.fixture(scope="module")
def agent_url():
    """MLflow's AgentServer. It writes traces in modules that use `experiment`."""
    with serve(agent_server(ScriptedResponsesAgent())) as url:
        yield url


@pytest.fixture
def front(tracking):
    """A front for the tracking server, whose `.answer(request)` may answer in its place."""
    app = FastAPI()
    app.requests, app.answer, app.lose_reply = [], lambda request: None, lambda request: False

    @app.api_route("/{path:path}", methods=["GET", "POST", "PATCH", "DELETE"])
    async def relay(path: str, request: Request):
        body = await request.body()
        app.requests.append((request.method, f"/{path}", json.loads(body or "null")))
        if (own := app.answer(request)) is not None:
            return own
        url = f"{tracking.url}/{path}?{request.url.query}"
        async with httpx.AsyncClient(trust_env=False, verify=_TLS, timeout=60) as client:
            headers = {"content-type": "application/json"}
            reply = await client.request(request.method, url, content=body, headers=headers)
        if app.lose_reply(request):
            return Response(status_code=502)
        return Response(reply.content, reply.status_code, media_type="application/json")

    with serve(app) as app.url:
        yield app


def write_trace(name="agent", session=None, inputs=None, start_ns=None, end_ns=None):
    """The id of a new trace with one span."""
    metadata = {"mlflow.trace.session": session} if session else None
    span = mlflow.start_span_no_context(
        name, inputs=inputs, metadata=metadata, start_time_ns=start_ns
    )
    span.end(end_time_ns=end_ns)
    return span.trace_id


def naming(trace_id):
    """A function agent that names a trace, as AgentServer does."""

    def agent(messages):
        yield "Done."
        yield {"trace_id": trace_id}

    return agent


def unknown_trace_id():
    return f"tr-{uuid.uuid4().hex}"


@pytest.fixture
def workspace():
    with FakeWorkspace() as workspace:
        yield workspace


@pytest.fixture(scope="module")
def real_trace(experiment):
    with mlflow.start_span("agent") as root, mlflow.start_span("model", span_type="LLM") as model:
        model.set_inputs({"n": 2**53 + 1, "list": [1.5, None, "x"], "arguments": '{"a": 1}'})
        model.set_outputs("[1, 2]")
        model.set_attribute("mlflow.chat.tokenUsage", {"input_tokens": 3, "output_tokens": 4})
    return mlflow.get_trace(root.trace_id)


def outline(session, turn):
    (run,) = query(session, "timeline", turn=turn.index)["runs"]
    return [(span["name"], span["depth"], span["tokens"]) for span in run["spans"]]


def summary(session):
    """What a conversation and one that is opened from its traces have in common."""
    return [
        (
            turn.prompt,
            turn.status,
            turn.text,
            [(call.name, call.arguments, call.output) for call in turn.tool_calls],
            [run.trace_id for run in turn.runs],
        )
        for turn in session.turns
    ]
