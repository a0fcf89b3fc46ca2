"""Traces in a workspace, by the requests that MLflow's own client makes.

That client cannot make them for us. It starts the warehouse under the process's default sign-in
rather than the session's, its wait for a search cannot be stopped, and MLflow 2 has none of it.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, quote

from ..conversation.errors import AgentError, RequestError, suppress_status
from ..transport.backoff import polls
from ..transport.credentials import FixedHeaders
from ..transport.failures import error_text, sentence
from ..transport.http import Http
from ..transport.json_access import dig, items, text_at
from ..transport.run_context import RunContext
from ..workspace.discovery import Workspace
from .advice import advised, for_storage, for_workspace
from .rest_store import SPANS_S, ServerTraces, assessment_path, search_body, update_mask
from .trace_data import TraceData, TraceInfo, from_otlp
from .unity_catalog import ROUTE, CatalogData, CatalogTrace, destination_of, full_id
from .warehouse import TraceWarehouse

_SEARCH_S = 300.0
_PERMISSION = (
    "CAN READ on the agent's experiment, CAN EDIT to give feedback, and access to its tables if "
    "they are in Unity Catalog"
)


class WorkspaceTraces(ServerTraces):
    """A workspace, which keeps spans in cloud storage or in Unity Catalog tables."""

    def __init__(self, workspace: Workspace, experiment: str | None) -> None:
        http = advised(workspace.http(_PERMISSION, "MLflow in the workspace"), for_workspace)
        super().__init__(http, lambda path, **q: workspace.page(f"/ml{path}", **q), experiment)
        self._warehouse = TraceWarehouse(workspace)
        self._destination: str | None = None
        self._knows_destination = False

    def link(self, trace_id: str, experiment: str | None) -> str | None:
        if self._destination and not CatalogTrace.named(trace_id):
            trace_id = CatalogTrace(self._destination, trace_id).full_id
        return super().link(trace_id, experiment)

    def experiment_of(self, trace_id: str, context: RunContext) -> str | None:
        return self.default_experiment(context) if self._in_catalog(trace_id, context) else None

    def info(self, trace_id: str, context: RunContext) -> TraceInfo | None:
        if not (trace := self._in_catalog(trace_id, context)):
            return super().info(trace_id, context)
        params = self._warehouse.params(context)
        found = self._get(f"{trace.path}/info", context, params=params, idle=SPANS_S)
        return TraceInfo.read(dig(found, "trace", "trace_info"), trace.full_id)

    def fetch(self, trace_id: str, context: RunContext) -> TraceData | None:
        if not (trace := self._in_catalog(trace_id, context)):
            return super().fetch(trace_id, context)
        params = {"trace_ids": trace.id, **self._warehouse.params(context)}
        batch = self._get(f"{trace.location_path}/batchGet", context, params=params, idle=SPANS_S)
        for found in items(batch, "traces"):
            if info := TraceInfo.read(dig(found, "trace_info"), trace.full_id):
                spans = [from_otlp(span, info.id) for span in items(found, "spans")]
                return CatalogData(info, spans, found, trace.location)
        return None

    def search(
        self, experiments: Sequence[str], filter: str, context: RunContext
    ) -> list[TraceInfo]:
        body = search_body(experiments, filter) | self._warehouse.params(context)
        try:
            operation = self._http.call("POST", f"{ROUTE}/search-long-running", context, body=body)
        except RequestError as error:
            if error.status == 404 or "locations not yet supported" in str(error):
                return super().search(experiments, filter, context)
            raise
        results = items(self._outcome(operation, context), "trace_infos")
        found = [info for data in results if (info := TraceInfo.read(data, full_id(data)))]
        # A trace in Unity Catalog names no experiment, and a workspace is searched in only one.
        return [dataclasses.replace(i, experiment=i.experiment or experiments[0]) for i in found]

    def _outcome(self, operation: Any, context: RunContext) -> Any:
        path = f"{ROUTE}/search/operations/{quote(text_at(operation, 'name') or '')}"
        asks = (self._http.get(path, context) for _ in polls(context, _SEARCH_S))
        while not dig(operation, "done"):
            if (operation := next(asks, None)) is None:
                raise AgentError(
                    f"The search for traces took over {_SEARCH_S:.0f} s. Check the SQL "
                    "warehouse's load, or look for the trace in the experiment."
                )
        if (error := dig(operation, "error")) is not None:
            raise AgentError(
                f"The search for traces failed: {sentence(error_text(error))} Check the SQL "
                "warehouse, and your access to the experiment's tables."
            )
        return dig(operation, "response")

    @suppress_status(404)
    def _download(self, trace_id: str, context: RunContext) -> Any:
        """The spans, from an address that the workspace signs. It gets no credential of ours."""
        path = f"/api/2.0/mlflow/traces/{quote(trace_id, safe='')}/credentials-for-data-download"
        grant = dig(self._http.get(path, context), "credential_info")
        address, _, signature = (text_at(grant, "signed_uri") or "").partition("?")
        if not address:
            return None
        headers = {str(dig(h, "name")): str(dig(h, "value")) for h in items(grant, "headers")}
        subject = "the workspace's trace storage"
        storage = Http(address, FixedHeaders(subject, headers), subject, dict(parse_qsl(signature)))
        with contextlib.closing(advised(storage, for_storage)):
            return storage.get("", context, idle=SPANS_S)

    def recent_experiments(self, context: RunContext) -> list[str]:
        return []  # A workspace has too many to guess among.

    def assess(self, trace_id: str, fields: dict[str, Any], id: str | None) -> str:
        if not (trace := self._in_catalog(trace_id, context := RunContext())):
            return super().assess(trace_id, fields, id)
        body = fields | {"trace_id": trace.id, "trace_location": trace.trace_location}
        params, path = self._warehouse.params(context), assessment_path(trace.path, id)
        if id:
            body["assessment_id"], params["update_mask"] = id, update_mask(fields)
        found = self._http.call(
            "PATCH" if id else "POST", path, body=body, params=params, idle=SPANS_S
        )
        return self._stored_id(found, id)

    def retract(self, trace_id: str, id: str) -> None:
        if trace := self._in_catalog(trace_id, context := RunContext()):
            params = self._warehouse.params(context)
            self._http.call("DELETE", assessment_path(trace.path, id), params=params, idle=SPANS_S)
        else:
            super().retract(trace_id, id)

    def _in_catalog(self, trace_id: str, context: RunContext) -> CatalogTrace | None:
        """The trace, if it is in Unity Catalog. A bare id is where the experiment keeps them."""
        if named := CatalogTrace.named(trace_id):
            return named
        if not self._knows_destination:
            try:
                self._destination = self._read_destination(context)
                self._knows_destination = True
            except RequestError as error:  # The request for the trace will say what is wrong.
                self._knows_destination = error.status == 404
        return CatalogTrace(self._destination, trace_id) if self._destination else None

    def _read_destination(self, context: RunContext) -> str | None:
        if (experiment := self.default_experiment(context)) is None:
            return None
        path, params = "/api/2.0/mlflow/experiments/get", {"experiment_id": experiment}
        return destination_of(dig(self._http.get(path, context, params=params), "experiment"))
