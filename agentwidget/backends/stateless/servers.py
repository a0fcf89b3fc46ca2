"""Connects to a server that speaks Responses or Chat Completions: MLflow's, or a model's."""

from __future__ import annotations

from msgspec.structs import replace

from ..base import Address, Agent
from ..detect import is_agent_server, runs_in_background
from ..formats.file_limits import ANY_FILE, TEXT_ONLY
from ..formats.wire_format import FORMATS
from ..options import MODES
from ..server import Server
from .backend import StatelessBackend
from .long_running import LongRunningBackend
from .tool_loop import MODEL_FORMATS, as_model


def locate(target: object) -> Address | None:
    if isinstance(target, Server) and target.protocol in FORMATS:
        return target.address(_connect)
    return None


def _connect(server: Server) -> Agent:
    http, format = server.http, FORMATS[server.protocol]
    path = server.target.route or format.route
    if server.protocol == "responses" and (agent := _agent_server(server, path)):
        return agent
    # Only MLflow's own route takes `context`; OpenAI's refuses fields that it does not know.
    if path != "/invocations":
        post = StatelessBackend(http, MODEL_FORMATS[server.protocol], path, with_context=False)
        return as_model(server.agent(post, post.format.title), post)
    files = TEXT_ONLY if server.protocol == "chat" else ANY_FILE
    agent = server.agent(StatelessBackend(http, format, path, files=files), format.title)
    return replace(agent, refuses_file=files.refusal)


def _agent_server(server: Server, path: str) -> Agent | None:
    """The server as MLflow's AgentServer, or None if it is another.

    A probe gives None if an app's ingress may have kept it from the server.
    """
    http, format = server.http, FORMATS["responses"]
    in_background, says_so = runs_in_background(http), is_agent_server(http)
    if not (in_background or says_so or (server.app and says_so is None)):
        return None
    # It begins a stream before it calls the agent, whose failures are therefore events.
    own_refusal = 500 if says_so else 0
    foreground = StatelessBackend(http, format, path, sends_done=True, own_refusal=own_refusal)
    if not (in_background or (server.app and in_background is None)):
        return server.agent(foreground, "MLflow AgentServer")
    foreground.path = format.route
    backend = LongRunningBackend(foreground, is_certain=bool(in_background))
    kind = "LongRunningAgentServer" if in_background else "MLflow AgentServer"
    return replace(server.agent(backend, kind), modes=MODES)
