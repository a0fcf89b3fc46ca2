"""Finds an agent over HTTP, and picks the backend that speaks to it."""

from __future__ import annotations

import dataclasses
from contextlib import closing
from typing import Any
from urllib.parse import quote

from ..conversation.errors import AgentError, SignInError, UsageError
from ..transport.credentials import FixedHeaders
from ..transport.http import Http
from ..transport.json_access import dig, text_at
from ..workspace.catalog import App, Endpoint
from ..workspace.discovery import Workspace
from ..workspace.targets import Target, parse_target
from ..workspace.traces import TraceStore, configured_tracking_uri
from . import chat_ui
from .base import Agent, Backend
from .detect import asks_for_sign_in, detect_protocol, is_agent_server, runs_in_background
from .formats.wire_format import FORMATS, MODEL_RESPONSES
from .invocations import InvocationsBackend
from .long_running import LongRunningBackend
from .options import MODES, Options
from .stateless import StatelessBackend

_INTERFACE_BY_TASK = {
    "agent/v1/responses": ("responses", "ResponsesAgent"),
    "agent/v2/responses": ("responses", "ResponsesAgent"),
    "agent/v2/chat": ("chat", "ChatAgent"),
    "agent/v1/chat": ("chat", "ChatModel"),
    "llm/v1/chat": ("chat", "Foundation model"),
}


def remote_agent(target: Target, options: Options) -> Agent:
    if target.kind == "url":
        return _at_url(target, options)
    if target.origin and options.headers:
        workspace = Workspace(target.origin, None, options.headers)
    else:
        workspace = Workspace.sign_in(options.workspace, options.profile)
    wanted = target
    if target.kind == "shared":
        if not options.model:
            raise UsageError('A shared route needs the endpoint\'s name: pass model="<name>".')
        name = parse_target(f"endpoints/{options.model}").name
        wanted = dataclasses.replace(target, kind="endpoint", name=name)
    with closing(workspace.api):
        return _in_workspace(workspace.find(wanted), workspace, target, options)


def trace_store(
    options: Options, workspace: Workspace | None, hint: str | None = None, url: str | None = None
) -> TraceStore | None:
    """Where traces live. `hint` and `url` are the agent's own experiment and server."""
    experiment = hint if options.experiment is None else str(options.experiment)
    if workspace and not options.tracking_uri:
        return TraceStore.in_workspace(workspace, experiment)
    if url and not options.tracking_uri and url.startswith("http") and "/#" in url:
        return TraceStore.at(url, experiment, signed_in=False)
    uri = options.tracking_uri or configured_tracking_uri() or ""
    if uri.startswith("databricks"):
        profile = uri.partition("://")[2] or options.profile
        workspace = workspace or Workspace.sign_in(options.workspace, profile)
        return TraceStore.in_workspace(workspace, experiment)
    return TraceStore.at(uri, experiment, signed_in=True) if uri else None


def _at_url(target: Target, options: Options) -> Agent:
    """A URL gets Databricks credentials only if the workspace lists it as one of its apps."""
    headers = target.headers | (options.headers or {})
    http = Http(target.base, FixedHeaders(target.label, headers), target.base, target.params)
    is_signed_in = options.workspace or options.profile
    may_be_app = not headers and (target.on_databricks or is_signed_in or asks_for_sign_in(http))
    if may_be_app and (listed := _listed_app(target, options)):
        http.close()
        workspace, app = listed
        with closing(workspace.api):
            # A listing may leave out what the app's own record has, such as its OAuth client.
            found = workspace.find(parse_target(app.target))
            return _in_workspace(found, workspace, target, options)
    if may_be_app and target.on_databricks:
        raise SignInError(
            f"{target.origin} is not an app of the workspace that you are signed in to, so it "
            "gets no credential. Check the URL, or pass that workspace's profile as profile=."
        )
    return _server(http, target, options, None, None)


def _listed_app(target: Target, options: Options) -> tuple[Workspace, App] | None:
    try:
        workspace = Workspace.sign_in(options.workspace, options.profile)
        with closing(workspace.api):
            app = workspace.app_at(target.base)
    except AgentError:
        if target.on_databricks:
            raise
        return None  # A server in development must not depend on the workspace.
    return (workspace, app) if app else None


def _in_workspace(
    found: App | Endpoint, workspace: Workspace, target: Target, options: Options
) -> Agent:
    found.require_ready()
    if isinstance(found, App):
        # A pasted route may lie below the app's root, as /v1/chat/completions does.
        prefix = target.base.removeprefix(parse_target(found.url).label) if target.route else ""
        http = workspace.http_to_app(found, prefix if prefix.startswith("/") else "")
        agent = _server(http, target, options, workspace, found)
        agent.links = {"Open app": found.url}
    else:
        agent = _endpoint(found, workspace, target, options)
    agent.name, agent.intro = found.name, found.description or None
    agent.user = workspace.user_name()
    return agent


def _server(
    http: Http, target: Target, options: Options, workspace: Workspace | None, app: App | None
) -> Agent:
    try:
        protocol = options.protocol or target.protocol or detect_protocol(http, is_app=bool(app))
        config = chat_ui.ui_config(http) if protocol == "invocations" else None
        backend, kind = _server_backend(http, protocol, target, is_app=bool(app))
        models = chat_ui.model_names(http, config)
    except AgentError:
        http.close()
        raise
    tracing = dig(config, "tracing") if dig(config, "tracing", "enabled") else None
    experiment = text_at(tracing, "experiment_id") or (app.experiment if app else None)
    is_durable = protocol == "invocations"
    return Agent(
        backend=backend,
        name=target.base.partition("://")[2],
        kind=kind,
        protocol=protocol,
        modes=("stream", "wait") if isinstance(backend, StatelessBackend) else MODES,
        keeps_history=is_durable,
        takes_input=is_durable,
        models=models,
        recall=(lambda session_id: chat_ui.recall(http, session_id)) if is_durable else None,
        open_traces=lambda: trace_store(options, workspace, experiment, text_at(tracing, "url")),
        close=http.close,
    )


def _server_backend(
    http: Http, protocol: str, target: Target, *, is_app: bool
) -> tuple[Backend, str]:
    if protocol == "invocations":
        return InvocationsBackend(http), "DurableAgentServer"
    format = FORMATS[protocol]
    path = target.route or format.route
    if protocol != "responses":
        # Only MLflow's own route takes `context`; OpenAI's refuses fields that it does not know.
        return StatelessBackend(http, format, path, path == "/invocations"), format.title
    in_background, says_so = runs_in_background(http), is_agent_server(http)
    if not (in_background or says_so or (is_app and says_so is None)):
        is_mlflow = path == "/invocations"
        format = format if is_mlflow else MODEL_RESPONSES
        return StatelessBackend(http, format, path, with_context=is_mlflow), format.title
    foreground = StatelessBackend(http, format, path, sends_done=True)
    if in_background or (is_app and in_background is None):
        foreground.path = format.route
        kind = "LongRunningAgentServer" if in_background else "MLflow AgentServer"
        return LongRunningBackend(foreground, is_certain=bool(in_background)), kind
    return foreground, "MLflow AgentServer"


def _endpoint(endpoint: Endpoint, workspace: Workspace, target: Target, options: Options) -> Agent:
    by_task, interface = _INTERFACE_BY_TASK.get(endpoint.task, (None, "Agent"))
    protocol = options.protocol or target.protocol or by_task
    if protocol == "invocations":
        raise UsageError('Model Serving has no protocol="invocations". Leave the option out.')
    if protocol is None:
        raise AgentError(
            f"The endpoint {endpoint.name} has the task {endpoint.task or 'none'!r}, which does "
            'not say how to chat with it. If it is an agent, pass protocol="responses" or "chat".',
            unsent=True,
        )
    name, format = quote(endpoint.name, safe=""), FORMATS[protocol]
    fixed: dict[str, Any] = {}
    is_model = endpoint.is_foundation_model
    if is_model and protocol == "responses":
        format = MODEL_RESPONSES
    if not is_model:
        fixed["databricks_options"] = {"return_trace": True}
    path = f"/serving-endpoints/{name}{target.route or '/invocations'}"
    if target.kind == "shared":
        path, fixed["model"] = f"/serving-endpoints{format.route}", endpoint.name
    http = workspace.http(f"CAN QUERY on {endpoint.name}", f"the endpoint {endpoint.name}")
    with_context = interface in ("ResponsesAgent", "ChatAgent") and not is_model
    return Agent(
        backend=StatelessBackend(http, format, path, with_context, fixed, sends_done=not is_model),
        name=endpoint.name,
        kind=f"{interface} on Model Serving",
        protocol=protocol,
        modes=("stream", "wait"),
        links={
            "Endpoint": f"{workspace.host}/ml/endpoints/{name}",
            "AI Playground": f"{workspace.host}/ml/playground?endpoints={name}",
        },
        open_traces=lambda: trace_store(options, workspace, endpoint.experiment),
        close=http.close,
    )
