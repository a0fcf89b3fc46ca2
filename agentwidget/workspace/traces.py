"""Finds traces and links to them, in a workspace or in open-source MLflow."""

from __future__ import annotations

import base64
import os
import sys
from typing import Any
from urllib.parse import quote, urlencode

from ..conversation.errors import RequestError
from ..transport.control import Control
from ..transport.credentials import FixedHeaders
from ..transport.http import Http
from ..transport.shapes import text_at
from .discovery import Workspace
from .targets import parse_target

_TRACES = "/api/3.0/mlflow/traces"


class TraceStore:
    """`experiment` is a name or an id, for traces whose own cannot be found out."""

    def __init__(self, http: Http, pages: str, experiment: str | None) -> None:
        self._http = http
        self._pages = pages
        self._experiment = experiment

    @classmethod
    def in_workspace(cls, workspace: Workspace, experiment: str | None) -> TraceStore:
        http = workspace.http("access to the agent's experiment", "MLflow in the workspace")
        return cls(http, f"{workspace.host}/ml", experiment)

    @classmethod
    def at(cls, url: str, experiment: str | None, *, signed_in: bool) -> TraceStore:
        """`signed_in` sends MLflow's credentials, so only a URL that the user set may have it."""
        target = parse_target(url.partition("#")[0])
        headers = (target.headers or _mlflow_headers()) if signed_in else {}
        http = Http(target.label, FixedHeaders(target.label, headers), f"MLflow at {target.label}")
        return cls(http, f"{target.label}/#", experiment)

    def close(self) -> None:
        self._http.close()

    def link(self, trace_id: str, experiment: str) -> str:
        return self._page(experiment, "traces", selectedEvaluationId=trace_id)

    def experiment_of(self, trace_id: str, control: Control) -> str | None:
        """None until the trace is stored, which can be seconds after the answer."""
        if not trace_id.startswith("trace:/"):  # A Unity Catalog trace names no experiment.
            found = self._get(f"{_TRACES}/{quote(trace_id, safe='')}", control)
            info = ("trace", "trace_info", "trace_location", "mlflow_experiment")
            if experiment := text_at(found, *info, "experiment_id"):
                return experiment
        return self.default_experiment(control)

    def default_experiment(self, control: Control) -> str | None:
        if self._experiment is None or self._experiment.isdigit():
            return self._experiment
        params = {"experiment_name": self._experiment}
        found = self._get("/api/2.0/mlflow/experiments/get-by-name", control, params=params)
        return text_at(found, "experiment", "experiment_id")

    def _page(self, experiment: str, page: str, **query: str) -> str:
        return f"{self._pages}/experiments/{quote(experiment, safe='')}/{page}?{urlencode(query)}"

    def _get(self, path: str, control: Control, **options: Any) -> Any:
        try:
            return self._http.get(path, control, **options)
        except RequestError:
            return None


def configured_tracking_uri() -> str | None:
    """The tracking URI that this kernel uses, without importing MLflow to ask."""
    mlflow = sys.modules.get("mlflow")
    if mlflow and hasattr(mlflow, "get_tracking_uri"):
        return str(mlflow.get_tracking_uri())
    return os.environ.get("MLFLOW_TRACKING_URI")


def _mlflow_headers() -> dict[str, str]:
    user, password, token = (
        os.environ.get(f"MLFLOW_TRACKING_{name}") for name in ("USERNAME", "PASSWORD", "TOKEN")
    )
    if user and password:
        pair = base64.b64encode(f"{user}:{password}".encode()).decode()
        return {"Authorization": f"Basic {pair}"}
    return {"Authorization": f"Bearer {token}"} if token else {}
