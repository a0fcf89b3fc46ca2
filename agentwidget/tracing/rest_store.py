"""Traces over MLflow's REST API, with the session's own sign-in and without importing MLflow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from ..conversation.errors import RequestError, suppress_status
from ..transport.http import Http
from ..transport.json_access import dig, items, text_at
from ..transport.run_context import RunContext
from .store import SEARCH_LIMIT, Page, TraceStore
from .trace_data import TraceData, TraceInfo
from .unity_catalog import CatalogTrace

_TRACES = "/api/3.0/mlflow/traces"
SPANS_S = 30.0


class ServerTraces(TraceStore):
    """The store of an open-source MLflow server."""

    def __init__(self, http: Http, page: Page, experiment: str | None) -> None:
        super().__init__(page, experiment)
        self._http = http

    def close(self) -> None:
        self._http.close()

    def info(self, trace_id: str, context: RunContext) -> TraceInfo | None:
        found = self._get(_path(trace_id), context)
        return TraceInfo.read(dig(found, "trace", "trace_info"), trace_id)

    def fetch(self, trace_id: str, context: RunContext) -> TraceData | None:
        info = self.info(trace_id, context)
        spans = items(self._download(trace_id, context), "spans") if info else []
        return TraceData(info, spans) if info and spans else None

    def _download(self, trace_id: str, context: RunContext) -> Any:
        # The UI's route, as it alone finds spans both in the database and among the artifacts.
        path = "/ajax-api/2.0/mlflow/get-trace-artifact"
        return self._get(path, context, params={"request_id": trace_id}, idle=SPANS_S)

    def search(
        self, experiments: Sequence[str], filter: str, context: RunContext
    ) -> list[TraceInfo]:
        body = search_body(experiments, filter)
        found = self._http.call("POST", f"{_TRACES}/search", context, body=body)
        return [info for data in items(found, "traces") if (info := TraceInfo.read(data))]

    def experiment_named(self, name: str, context: RunContext) -> str | None:
        path = "/api/2.0/mlflow/experiments/get-by-name"
        found = self._get(path, context, params={"experiment_name": name})
        return text_at(found, "experiment", "experiment_id")

    def recent_experiments(self, context: RunContext) -> list[str]:
        params = {"max_results": 100, "order_by": "last_update_time DESC"}
        found = self._get("/api/2.0/mlflow/experiments/search", context, params=params)
        return [id for e in items(found, "experiments") if (id := text_at(e, "experiment_id"))]

    def assess(self, trace_id: str, fields: dict[str, Any], id: str | None) -> str:
        body: dict[str, Any] = {"assessment": fields | {"trace_id": trace_id}}
        if id:
            body["assessment"]["assessment_id"] = id
            body["update_mask"] = update_mask(fields)
        path = assessment_path(_path(trace_id), id)
        try:
            found = self._http.call("PATCH" if id else "POST", path, body=body)
        except RequestError as error:
            # MLflow 3.10 passes on its database's complaint if the trace is not stored yet.
            if error.status == 400 and "foreign key" in str(error).lower():
                error.status = 404
            raise
        return self._stored_id(dig(found, "assessment"), id)

    def retract(self, trace_id: str, id: str) -> None:
        self._http.call("DELETE", assessment_path(_path(trace_id), id))

    def _stored_id(self, assessment: Any, id: str | None) -> str:
        if id := id or text_at(assessment, "assessment_id"):
            return id
        raise RequestError(f"{self._http.subject} named no assessment. Check tracking_uri=.")

    @suppress_status(404)
    def _get(self, path: str, context: RunContext, **options: Any) -> Any:
        return self._http.get(path, context, **options)


def search_body(experiments: Sequence[str], filter: str) -> dict[str, Any]:
    """The request of a search. A name with dots is a location in Unity Catalog."""
    locations = [
        CatalogTrace(place, "").trace_location
        if "." in place
        else {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": place}}
        for place in experiments
    ]
    return {
        "locations": locations,
        "filter": filter,
        "max_results": SEARCH_LIMIT,
        "order_by": ["timestamp_ms DESC"],
    }


def _path(trace_id: str) -> str:
    return f"{_TRACES}/{quote(trace_id, safe='')}"


def assessment_path(trace_path: str, id: str | None) -> str:
    return f"{trace_path}/assessments" + (f"/{quote(id, safe='')}" if id else "")


def update_mask(fields: dict[str, Any]) -> str:
    return ",".join(name for name in ("feedback", "expectation", "rationale") if name in fields)
