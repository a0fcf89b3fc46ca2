"""Connects to a Model Serving endpoint: an agent, or a foundation model."""

from __future__ import annotations

from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec.structs import replace

from ...conversation.errors import AgentError, RequestError, UsageError
from ...transport.failures import Explain
from ...workspace.catalog import Endpoint
from ..base import Address, Agent, TraceLocation
from ..formats.file_limits import ANY_FILE, TEXT_ONLY
from ..formats.wire_format import FORMATS
from ..options import Options
from ..server import Hosted, is_hosted
from .backend import StatelessBackend
from .tool_loop import MODEL_FORMATS, as_model

_INTERFACE_BY_TASK = {
    "agent/v1/responses": ("responses", "ResponsesAgent"),
    "agent/v2/responses": ("responses", "ResponsesAgent"),
    "agent/v2/chat": ("chat", "ChatAgent"),
    "agent/v1/chat": ("chat", "ChatModel"),
    "llm/v1/chat": ("chat", "Foundation model"),
}
_REQUEST_MB, _CUSTOM_MODEL_REQUEST_MB = 4, 16
"""The largest payloads, by Databricks' page on the limits of Model Serving."""


def locate(target: object) -> Address | None:
    if is_hosted(target, Endpoint):
        return Address(target.record.name, lambda options: _connect(target, options))
    return None


def _connect(found: Hosted[Endpoint], options: Options) -> Agent:
    endpoint, workspace, target = found.record, found.workspace, found.target
    by_task, interface = _INTERFACE_BY_TASK.get(endpoint.task, (None, "Agent"))
    protocol = options["protocol"] or target.protocol or by_task
    if protocol == "invocations":
        raise UsageError('Model Serving has no protocol="invocations". Leave the option out.')
    if protocol is None and endpoint.task.startswith("llm/"):
        raise AgentError(
            f"The endpoint {endpoint.name} has the task {endpoint.task!r}, which does "
            'not say how to chat with it. If it can chat, pass protocol="responses" or "chat".',
            unsent=True,
        )
    http = workspace.http_to_endpoint(endpoint)
    if protocol is None:  # Every newer kind of agent speaks Responses.
        protocol, http.explain = "responses", partial(_explain_guess, endpoint, http.explain)
    name, is_model = quote(endpoint.name, safe=""), endpoint.is_foundation_model
    format = (MODEL_FORMATS if is_model else FORMATS)[protocol]
    fixed: dict[str, Any] = {} if is_model else {"databricks_options": {"return_trace": True}}
    path = target.route or "/invocations"
    if http.base == workspace.host:  # Otherwise it is route-optimized, and that is its address.
        path = f"/serving-endpoints/{name}{path}"
        if target.kind == "shared":
            path, fixed["model"] = f"/serving-endpoints{format.route}", endpoint.name
    is_new_agent = by_task is None and protocol == "responses" and endpoint.can_chat
    with_context = (interface in ("ResponsesAgent", "ChatAgent") or is_new_agent) and not is_model
    backend = StatelessBackend(http, format, path, with_context, fixed, sends_done=not is_model)
    backend.own_refusal = 400 if is_model else 0  # It runs no tools itself.
    backend.files = replace(
        ANY_FILE if protocol == "responses" else TEXT_ONLY,
        request_mb=_REQUEST_MB if endpoint.task else _CUSTOM_MODEL_REQUEST_MB,
    )
    agent = Agent(
        backend=backend,
        name=endpoint.name,
        kind=f"{interface} on Model Serving",
        protocol=protocol,
        modes=("stream", "wait"),
        links={
            "Endpoint": workspace.page(f"/ml/endpoints/{name}"),
            "AI Playground": workspace.page("/ml/playground", endpoints=endpoint.name),
        },
        intro=endpoint.description or None,
        user=found.user,
        deployment=endpoint.deployment,
        traces=TraceLocation(workspace, endpoint.experiment),
        refuses_file=backend.files.refusal,
        close=http.close,
    )
    return as_model(agent, backend) if is_model else agent


def _explain_guess(
    endpoint: Endpoint, explain: Explain, error: RequestError, cause: str
) -> RequestError:
    if (error := explain(error, cause)).status in (400, 422) and not error.unsent:
        error.args = (
            f"{error} Its task is {endpoint.task or 'none'!r}, so it was tried as a Responses "
            'agent. If it takes messages, pass protocol="chat".',
        )
    return error
