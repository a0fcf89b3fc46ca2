"""MLflow's own AgentServer, in front of a ResponsesAgent.

with serve(agent_server(agent)) as url: ...               # on a thread, with tracing off
with traced_agent_server(tracking_uri, "shop") as url: ...  # a process that writes real traces
"""

import contextlib
import contextvars
import functools
import os
import sys
from pathlib import Path

import uvicorn
from starlette.concurrency import iterate_in_threadpool, run_in_threadpool

from .loopback import free_port, spawn

# MLflow keeps one pair of handlers for the whole process, so they look the agent up here.
_agent = contextvars.ContextVar("agent")


@functools.cache
def _register_handlers():
    from mlflow.genai.agent_server import invoke, stream

    @invoke()
    async def answer(request):
        return await run_in_threadpool(_agent.get().predict, request)

    @stream()
    async def answer_in_pieces(request):
        async for event in iterate_in_threadpool(_agent.get().predict_stream(request)):
            yield event


def agent_server(agent=None, agent_type="ResponsesAgent"):
    """The ASGI app. Its `.agent` is the agent, a `ScriptedResponsesAgent` by default."""
    from mlflow.genai.agent_server import AgentServer

    from .agents import ScriptedResponsesAgent

    _register_handlers()
    server = AgentServer(agent_type)

    async def app(scope, receive, send):
        _agent.set(app.agent)
        await server.app(scope, receive, send)

    app.agent = agent or ScriptedResponsesAgent()
    return app


@contextlib.contextmanager
def traced_agent_server(tracking_uri, experiment="agent"):
    """The URL of a server process that writes its traces to the named experiment."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = os.environ | {"MLFLOW_TRACKING_URI": tracking_uri, "MLFLOW_EXPERIMENT_NAME": experiment}
    command = [sys.executable, "-m", __name__, str(port)]
    with spawn(command, f"{url}/health", env=env, cwd=Path(__file__).parents[2]):
        yield url


if __name__ == "__main__":
    if name := os.environ.get("MLFLOW_EXPERIMENT_NAME"):
        import mlflow

        mlflow.set_experiment(name)
    uvicorn.run(agent_server(), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
