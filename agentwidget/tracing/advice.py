"""The next step after a request for traces fails. The HTTP client's own is meant for agents."""

from __future__ import annotations

from collections.abc import Callable

from ..conversation.errors import RequestError
from ..transport.failures import answered, capitalized
from ..transport.http import Http

WAREHOUSE_VARIABLE = "MLFLOW_TRACING_SQL_WAREHOUSE_ID"
_CREDENTIALS = "MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
_INVALID = (400, 404, 405, 409, 422)

Advice = Callable[[int, str], str | None]
"""From a status and the server's words to the next step; None if the usual one fits."""


def advised(http: Http, advice: Advice) -> Http:
    """The same client, whose errors now end with this advice."""

    def explain(error: RequestError, cause: str) -> RequestError:
        if error.status and (step := advice(error.status, cause)):
            verb = "failed" if error.status >= 500 else "refused the request"
            said = answered(error.status, cause)
            error.args = (f"{capitalized(http.subject)} {verb} {said} {step}",)
        return error

    http.explain = explain
    return http


def for_server(status: int, cause: str, *, signed_in: bool) -> str | None:
    """The advice for an MLflow server. One that only the agent named is not `signed_in`."""
    if status >= 500:
        return "The tracking server's log has the details. Try again when it is back."
    if status in _INVALID:
        return "Check tracking_uri= and experiment=."
    if status > 403:
        return None
    if not signed_in:
        return f"It was sent no credential. Name it with tracking_uri=, and set {_CREDENTIALS}."
    access = "Ask its admin for access to the experiment, or check" if status == 403 else "Check"
    return f"{access} {_CREDENTIALS}."


def for_workspace(status: int, cause: str) -> str | None:
    if "warehouse" in cause.lower() or status not in _INVALID:
        return for_warehouse(status, cause)
    return "Check experiment=, and that the agent traces to this workspace."


def for_warehouse(status: int, cause: str) -> str | None:
    step = f"Set {WAREHOUSE_VARIABLE} to the id of a running SQL warehouse that you can use."
    return step if status in _INVALID else None


def for_storage(status: int, cause: str) -> str:
    return "Try again, and check that the workspace's cloud storage admits this machine."
