"""The shop's workspace: the tests' stand-in, whose traces are in a real MLflow server."""

import contextlib

import httpx
import mlflow
from fastapi import Request, Response

from tests.standins.invocations import InvocationsServer
from tests.standins.langgraph_template import LangGraphTemplate
from tests.standins.tracking import tracking_server
from tests.standins.workspace import FakeWorkspace

from . import dialogue
from .agent import support_agent


class _Handler(LangGraphTemplate):
    """The LangGraph template around our graph. It traces each run under its session."""

    def __init__(self, script):
        self._graph = support_agent(script)

    def __call__(self, run):
        with mlflow.tracing.context(metadata={"mlflow.trace.session": run.session_id}):
            return super().__call__(run)


@contextlib.contextmanager
def shop_workspace():
    tracking = tracking_server()
    with FakeWorkspace(page_size=20) as workspace, tracking.tracing() as experiment:
        mlflow.langchain.autolog()
        _serve_traces(workspace, tracking.url)
        for name, script, description in [
            (
                "support-agent",
                dialogue.DEPLOYED,
                "Answers questions about orders, and refunds them",
            ),
            ("support-agent-staging", dialogue.STAGING, "The next version, which reads policies"),
        ]:
            app = InvocationsServer(_Handler(script)).app
            workspace.add_app(name, app, description=description, experiment=experiment)
        workspace.add_app("returns-triage", description="Sorts return requests", compute="STOPPED")
        advisor = {"task": "agent/v1/responses", "description": "Recommends products"}
        workspace.add_endpoint("product-advisor", **advisor)
        workspace.add_genie("Sales", "Orders, revenue and refunds by region")
        workspace.add_model_service("system.ai.claude-sonnet-4-5")
        yield workspace


def _serve_traces(workspace, url):
    @workspace.api.get("/api/2.0/mlflow/traces/{id}/credentials-for-data-download")
    def grant(id: str):
        spans = f"{url}/ajax-api/2.0/mlflow/get-trace-artifact?request_id={id}"
        return {"credential_info": {"signed_uri": spans}}

    @workspace.api.api_route("/api/{version}/mlflow/{path:path}", methods=["GET", "POST"])
    async def relay(request: Request):
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
            reply = await client.request(
                request.method,
                f"{request.url.path}?{request.url.query}",
                content=await request.body(),
                headers={"content-type": "application/json"},
            )
        return Response(reply.content, reply.status_code, media_type="application/json")
