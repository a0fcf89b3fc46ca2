"""Asks the workspace why an agent has failed a request. Each function is an `Explain`."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from ..conversation.errors import RequestError
from ..transport.failures import answered
from ..transport.http import Http
from . import listing, names
from .catalog import App, Endpoint

_NOT_SERVING = re.compile(r"endpoint is (stopped|not ready)", re.I)
_REPLACED = re.compile(r"use Unity (Catalog model services|(AI )?Gateway)", re.I)


def explain_app(api: Http, app: App, error: RequestError, _cause: str) -> RequestError:
    """Says if the app is not running. It may have stopped after the request arrived."""
    if not (error.transient and error.status in (None, 502, 503, 504)):
        return error
    if (record := _record(api, f"{listing.APPS}/{app.name}")) and (now := App.read(record)).problem:
        error.args = (now.problem,)
        if now.is_stopped:  # In any other state it may come back by itself, and is waited for.
            error.transient, error.server_down = False, True
    return error


def explain_endpoint(
    api: Http, endpoint: Endpoint, error: RequestError, cause: str
) -> RequestError:
    """Says if the endpoint is not ready, by its record: an agent may pass on another's error."""
    if not _NOT_SERVING.search(cause):
        is_model = endpoint.is_foundation_model
        return explain_model(api, endpoint.name, error, cause) if is_model else error
    record = _record(api, f"{listing.ENDPOINTS}/{endpoint.name}")
    if problem := record and Endpoint.read(record).problem:
        return RequestError(problem, status=error.status, unsent=True)
    return error


def explain_model(api: Http, name: str, error: RequestError, cause: str) -> RequestError:
    """Names the model service to use, where Unity Gateway has replaced a model's endpoint."""
    is_old_name = error.status == 501 and name.startswith("databricks-")
    is_replaced = is_old_name or ("." not in name and _REPLACED.search(cause))
    if not (error.status in (403, 501) and is_replaced):
        return error
    with contextlib.closing(api):
        advice = names.successor(api, name)
    return RequestError(
        f"This workspace serves its models through Unity Gateway, and no longer as {name} "
        f"{answered(error.status, cause)} {advice}",
        status=error.status,
        unsent=True,
    )


def _record(api: Http, path: str) -> Any:
    """What the workspace says of an agent; None if that fails too."""
    with contextlib.closing(api), contextlib.suppress(RequestError):
        return api.get(path)
    return None
