"""Takes a server that speaks Responses or Chat Completions: MLflow's, or a model's own."""

from __future__ import annotations

from msgspec.structs import replace

from ..base import Address, Agent
from ..detect import is_agent_server, runs_in_background
from ..formats.file_limits import ANY_FILE, TEXT_ONLY
from ..formats.wire_format import FORMATS, MODEL_RESPONSES
from ..options import MODES
from ..server import Server
from .backend import StatelessBackend
from .long_running import LongRunningBackend
from .tool_loop import as_model


def locate(target: object) -> Address | None:
    if isinstance(target, Server) and target.protocol in FORMATS:
        return target.address(_connect)
    return None


def _connect(server: Server) -> Agent:
    http, format = server.http, FORMATS[server.protocol]
    path = server.target.route or format.route
    if server.protocol == "responses":
        in_background, says_so = runs_in_background(http), is_agent_server(http)
        # An app's ingress may keep the probes from it.
        if in_background or says_so or (server.app and says_so is None):
            # It begins a stream before it calls the agent, whose failures are therefore events.
            own_refusal = 500 if says_so else 0
            foreground = StatelessBackend(
                http, format, path, sends_done=True, own_refusal=own_refusal
            )
            if not (in_background or (server.app and in_background is None)):
                return server.agent(foreground, "MLflow AgentServer")
            foreground.path = format.route
            backend = LongRunningBackend(foreground, is_certain=bool(in_background))
            kind = "LongRunningAgentServer" if in_background else "MLflow AgentServer"
            return replace(server.agent(backend, kind), modes=MODES)
    # Only MLflow's own route takes `context`; OpenAI's refuses fields that it does not know.
    is_mlflow = path == "/invocations"
    if server.protocol == "responses" and not is_mlflow:
        format = MODEL_RESPONSES
    post = StatelessBackend(http, format, path, is_mlflow)
    agent = server.agent(post, format.title)
    if not is_mlflow:
        return as_model(agent, post)
    post.files = TEXT_ONLY if server.protocol == "chat" else ANY_FILE
    return replace(agent, refuses_file=post.files.refusal)
