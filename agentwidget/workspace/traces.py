"""Where traces live: a workspace, an open-source MLflow server, or a local store."""

from __future__ import annotations

import base64
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from ..conversation.errors import AgentError
from ..transport.control import Control
from ..transport.credentials import FixedHeaders
from ..transport.http import Http
from .discovery import Workspace
from .targets import parse_target
from .trace_data import SESSION_KEY, TraceData, TraceInfo

SEARCH_LIMIT = 200


class TraceStore(ABC):
    """`experiment` is a name or an id, for traces whose own cannot be found out.

    A trace can be stored seconds after the answer; until then, `info` and `fetch` give None.
    """

    def __init__(
        self, pages: str | None, experiment: str | None, scope: Mapping[str, str] | None = None
    ) -> None:
        self._scope = dict(scope or {})
        """The query that every page needs."""
        self._pages = pages
        self._experiment = experiment

    @staticmethod
    def in_workspace(workspace: Workspace, experiment: str | None) -> TraceStore:
        from .trace_api import WorkspaceTraces

        http = workspace.http("access to the agent's experiment", "MLflow in the workspace")
        return WorkspaceTraces(http, f"{workspace.host}/ml", experiment)

    @staticmethod
    def at(uri: str, experiment: str | None, *, signed_in: bool) -> TraceStore | None:
        """`signed_in` is only for a URI that the user set: it sends MLflow's credentials."""
        from .trace_api import ServerTraces
        from .trace_files import LocalTraces

        if not uri.lower().startswith(("http://", "https://")):
            return LocalTraces(uri, experiment) if signed_in and _exists(uri) else None
        target = parse_target(uri.partition("#")[0])
        headers = (target.headers or _mlflow_headers()) if signed_in else {}
        scope = {}
        if signed_in and (name := os.environ.get("MLFLOW_WORKSPACE", "").strip()):
            headers, scope = headers | {"X-MLFLOW-WORKSPACE": name}, {"workspace": name}
        http = Http(target.label, FixedHeaders(target.label, headers), f"MLflow at {target.label}")
        return ServerTraces(http, f"{target.label}/#", experiment, scope)

    def of_session(
        self, experiments: Sequence[str], session_id: str, control: Control
    ) -> list[TraceInfo]:
        mark = "'" if "'" not in session_id else '"'
        if mark in session_id:
            raise AgentError("MLflow cannot search for a session id with both kinds of quote.")
        filter = f"metadata.`{SESSION_KEY}` = {mark}{session_id}{mark}"
        return [t for t in self.search(experiments, filter, control) if t.session == session_id]

    def link(self, trace_id: str, experiment: str | None) -> str | None:
        return self._page(experiment, "traces", selectedEvaluationId=trace_id)

    def session_link(self, session_id: str, experiment: str | None) -> str | None:
        return self._page(experiment, f"chat-sessions/{quote(session_id, '', errors='replace')}")

    def default_experiment(self, control: Control) -> str | None:
        if self._experiment is None or self._experiment.isdigit():
            return self._experiment
        return self.experiment_named(self._experiment, control)

    def _page(self, experiment: str | None, page: str, **params: str) -> str | None:
        if self._pages is None or experiment is None:
            return None
        url = f"{self._pages}/experiments/{quote(experiment, safe='')}/{page}"
        return f"{url}?{query}" if (query := urlencode(params | self._scope)) else url

    def close(self) -> None:  # noqa: B027 - A local store holds nothing open.
        """Free the connections. The store can still be used."""

    @abstractmethod
    def info(self, trace_id: str, control: Control) -> TraceInfo | None: ...

    @abstractmethod
    def fetch(self, trace_id: str, control: Control) -> TraceData | None: ...

    @abstractmethod
    def search(self, experiments: Sequence[str], filter: str, control: Control) -> list[TraceInfo]:
        """The newest traces that match."""

    @abstractmethod
    def experiment_named(self, name: str, control: Control) -> str | None: ...

    @abstractmethod
    def recent_experiments(self, control: Control) -> list[str]:
        """Where to search when nothing names the agent's experiment."""

    @abstractmethod
    def assess(self, trace_id: str, fields: dict[str, Any], id: str | None) -> str:
        """Create an assessment, or change the one with this id. Gives its id."""

    @abstractmethod
    def retract(self, trace_id: str, id: str) -> None: ...


def configured_tracking_uri() -> str | None:
    """The tracking URI that this kernel uses, without importing MLflow to ask."""
    mlflow = sys.modules.get("mlflow")
    if mlflow and hasattr(mlflow, "get_tracking_uri"):
        return str(mlflow.get_tracking_uri())
    return os.environ.get("MLFLOW_TRACKING_URI")


def import_mlflow(purpose: str) -> Any:
    try:
        import mlflow
    except ImportError:
        raise AgentError(
            f'{purpose} needs MLflow. Install it: pip install "mlflow>=3.10".'
        ) from None
    return mlflow


def _exists(uri: str) -> bool:
    """MLflow creates the store that it is asked to open, and looking must not leave one behind."""
    from urllib.request import url2pathname

    if uri.startswith("sqlite:///"):
        path = uri.removeprefix("sqlite:///").partition("?")[0]
        return Path(path).is_file() or Path(url2pathname(path)).is_file()
    if uri.startswith("file:"):
        return Path(url2pathname(uri.removeprefix("file:").removeprefix("//"))).is_dir()
    return "://" in uri or (bool(uri) and Path(uri).is_dir())


def _mlflow_headers() -> dict[str, str]:
    user, password, token = (
        os.environ.get(f"MLFLOW_TRACKING_{name}") for name in ("USERNAME", "PASSWORD", "TOKEN")
    )
    if user and password:
        pair = base64.b64encode(f"{user}:{password}".encode()).decode()
        return {"Authorization": f"Basic {pair}"}
    return {"Authorization": f"Bearer {token}"} if token else {}
