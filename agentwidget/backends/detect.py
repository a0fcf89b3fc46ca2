"""Tells servers apart with GET requests alone, so that no probe can start a run."""

from __future__ import annotations

from typing import Any

from ..conversation.errors import AgentError, SignInError
from ..transport.control import Control
from ..transport.http import Http
from ..transport.shapes import dig, items
from .invocations import ROUTE

_PROBE_S = 5.0


def detect_protocol(http: Http, *, is_app: bool) -> str:
    status, body = _probe(http, f"{ROUTE}/probe")
    if status == 422 and any(
        dig(problem, "loc") == ["path", "invocation_id"] for problem in items(body, "detail")
    ):
        return "invocations"
    info_status, info = _optional_probe(http, "/agent/info")
    if dig(info, "agent_api") == "responses":
        return "responses"
    if dig(info, "use_case") == "agent":
        raise AgentError(
            f"{http.subject} is an MLflow AgentServer without an agent type, so it has no "
            '/responses. Start it as AgentServer("ResponsesAgent").',
            unsent=True,
        )
    # An app's ingress need only admit tokens under /api/, so /agent/info may be out of reach.
    if (is_app and info_status != 404) or _optional_probe(http, "/responses")[0] == 405:
        return "responses"
    if dig(_optional_probe(http, "/models")[1], "object") == "list":
        return "chat"
    if _optional_probe(http, "/chat/completions")[0] == 405:
        return "chat"
    raise AgentError(
        f"No agent found at {http.subject}: it answers (HTTP {status}), but not as a "
        "DurableAgentServer, an MLflow AgentServer or a chat API does. Check the address, or "
        'name its protocol: protocol="invocations", "responses" or "chat".',
        unsent=True,
    )


def runs_in_background(http: Http) -> bool | None:
    """Whether it is a LongRunningAgentServer with a database; None if it would not say."""
    status, body = _optional_probe(http, "/responses/resp_probe")
    if status in (404, 405, 501):
        return bool(dig(body, "detail") == "Response not found")
    return None


def _probe(http: Http, path: str) -> tuple[int, Any]:
    try:
        with http.open("GET", path, Control(), idle=_PROBE_S, any_status=True) as reply:
            return reply.status, None if reply.is_stream else reply.body()
    except SignInError as error:
        if error.status != 200:
            raise
        raise SignInError(
            f"{http.subject} answers with a web page, so it is no agent or it wants a sign-in. "
            f"{error}",
            status=200,
        ) from None


def _optional_probe(http: Http, path: str) -> tuple[int | None, Any]:
    try:
        return _probe(http, path)
    except SignInError:
        return None, None
