"""The SQL warehouse that reads traces in Unity Catalog. MLflow's own variables set it up."""

from __future__ import annotations

import contextlib
import math
import os
import time
from urllib.parse import quote

from ..conversation.errors import AgentError, RequestError
from ..transport.backoff import polls
from ..transport.json_access import text_at
from ..transport.run_context import RunContext
from ..workspace.discovery import Workspace
from .advice import WAREHOUSE_VARIABLE, advised, for_warehouse

_AUTO_START = "MLFLOW_SQL_WAREHOUSE_AUTO_START"
_START_S = 1200.0
_TRUSTED_S = 60.0


class TraceWarehouse:
    """The warehouse that the environment names, which is started if it is not running."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._seen_running: dict[str, float] = {}

    def params(self, context: RunContext) -> dict[str, str]:
        """The field that names it in a request, once it runs. Empty if none is named."""
        if not (id := os.environ.get(WAREHOUSE_VARIABLE, "").strip()):
            return {}
        may_start = os.environ.get(_AUTO_START, "true").lower() not in ("false", "0")
        if may_start and time.monotonic() > self._seen_running.get(id, -math.inf) + _TRUSTED_S:
            try:
                self._start(id, context)
            except RequestError as error:
                if error.status == 404:  # It would pass for a trace that is not stored yet.
                    raise AgentError(str(error)) from None
                raise
            self._seen_running[id] = time.monotonic()
        return {"sql_warehouse_id": id}

    def _start(self, id: str, context: RunContext) -> None:
        path = f"/api/2.0/sql/warehouses/{quote(id, safe='')}"
        http = advised(self._workspace.http_to_warehouse(id), for_warehouse)
        is_asked = False
        with contextlib.closing(http):
            for _ in polls(context, _START_S):
                state = text_at(http.get(path, context), "state")
                if state == "RUNNING":
                    return
                if state in ("DELETING", "DELETED") or (state == "STOPPED" and is_asked):
                    break
                if state == "STOPPED":
                    http.call("POST", f"{path}/start", context, body={})
                    is_asked = True
                context.report(f"The SQL warehouse {id} is starting")
        raise AgentError(
            f"The SQL warehouse {id} did not start: it is {str(state).lower()}. Start it under SQL "
            f"Warehouses, or name another in {WAREHOUSE_VARIABLE}."
        )
