"""Connects to a model service: a model behind Unity Gateway."""

from __future__ import annotations

from functools import partial

from ...conversation.errors import AgentError, UsageError
from ...workspace.catalog import ModelService
from ...workspace.diagnosis import explain_model
from ..base import Address, Agent
from ..formats.wire_format import FORMATS
from ..options import Options
from ..server import Hosted, is_hosted
from .backend import StatelessBackend
from .tool_loop import MODEL_FORMATS, as_model

_FAULT = "The fault is the gateway's or the model provider's. Retry, or pick another model."


def locate(target: object) -> Address | None:
    if is_hosted(target, ModelService):
        return Address(target.record.name, lambda options: _connect(target, options))
    return None


def _connect(found: Hosted[ModelService], options: Options) -> Agent:
    service, workspace = found.record, found.workspace
    api, protocol = _route(found, options["protocol"] or found.target.protocol)
    format = MODEL_FORMATS[protocol]
    http = workspace.http(service.permission, f"the model service {service.name}", _FAULT)
    http.explain = partial(explain_model, workspace.api, service.name)
    backend = StatelessBackend(
        http, format, f"/ai-gateway/{api}", False, {"model": service.name}, own_refusal=400
    )
    parts = service.name.split(".")
    page = workspace.page("/".join(["/explore/model-services", *parts]))
    agent = Agent(
        backend=backend,
        name=service.name,
        kind=f"{format.title} on Unity Gateway",
        protocol=protocol,
        modes=("stream", "wait"),
        links={"Model service": page} if len(parts) == 3 else {},
        intro=service.description or None,
        user=found.user,
        deployment=service.deployment,
        close=http.close,
    )
    return as_model(agent, backend)


def _route(found: Hosted[ModelService], protocol: str | None) -> tuple[str, str]:
    """The API's path and its protocol. What the user named outranks what the service lists."""
    service, base = found.record, found.target.base
    if protocol == "invocations":
        raise UsageError('Unity Gateway has no protocol="invocations". Leave the option out.')
    family = base.partition("/ai-gateway/")[2]
    for api, spoken in service.chat_apis.items():
        if api.startswith(family) and protocol in (None, spoken):
            return api, spoken
    if not (protocol or service.can_chat):
        raise AgentError(
            f"The model service {service.name} serves only {', '.join(service.apis)}, so it "
            "cannot chat here. AgentChat() lists the ones that can.",
            unsent=True,
        )
    protocol = protocol or "chat"
    return (family or "mlflow/v1") + FORMATS[protocol].route, protocol
