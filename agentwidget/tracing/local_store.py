"""Traces in a database or a folder with no server in front, read through MLflow itself."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ..conversation.errors import RequestError, suppress_status
from ..transport.run_context import RunContext
from .store import SEARCH_LIMIT, TraceStore, import_mlflow
from .trace_data import TraceData, TraceInfo


@contextlib.contextmanager
def _as_request() -> Iterator[None]:
    """Errors in the form that a server would give them."""
    try:
        yield
    except Exception as error:
        is_missing = getattr(error, "error_code", "") in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND")
        raise RequestError(
            f"MLflow's local store failed: {str(error)[:500]} Check tracking_uri=.",
            status=404 if is_missing else None,
        ) from error


class LocalTraces(TraceStore):
    """A store that MLflow's own client opens."""

    def __init__(self, uri: str, experiment: str | None) -> None:
        super().__init__(None, experiment)
        import_mlflow(f"Reading traces from a {uri.partition(':')[0]} store")
        from mlflow.tracing.client import TracingClient

        with _as_request():
            self._client = TracingClient(uri)

    @suppress_status(404)
    @_as_request()
    def info(self, trace_id: str, context: RunContext) -> TraceInfo | None:
        return TraceInfo.read(self._client.get_trace_info(trace_id).to_dict())

    def fetch(self, trace_id: str, context: RunContext) -> TraceData | None:
        info = self.info(trace_id, context)
        return self._with_spans(info) if info else None

    @suppress_status(404)
    @_as_request()
    def _with_spans(self, info: TraceInfo) -> TraceData | None:
        from mlflow.exceptions import MlflowException, MlflowTraceDataException

        try:
            if info.has_spans_in_store:  # The client would sleep until it has them all.
                trace = self._client.store.get_trace(info.id, allow_partial=True)
            else:
                trace = self._client.get_trace(info.id)
        except MlflowException as error:
            # With only the summary stored so far, MLflow calls the spans corrupted.
            if isinstance(error.__context__, MlflowTraceDataException):
                return None
            raise
        return TraceData.inline(trace.to_dict())

    @_as_request()
    def search(
        self, experiments: Sequence[str], filter: str, context: RunContext
    ) -> list[TraceInfo]:
        found = self._client.search_traces(
            locations=list(experiments),
            filter_string=filter,
            max_results=SEARCH_LIMIT,
            include_spans=False,
        )
        return [info for trace in found if (info := TraceInfo.read(trace.info.to_dict()))]

    @_as_request()
    def experiment_named(self, name: str, context: RunContext) -> str | None:
        found = self._client.store.get_experiment_by_name(name)
        return str(found.experiment_id) if found else None

    @_as_request()
    def recent_experiments(self, context: RunContext) -> list[str]:
        return [e.experiment_id for e in self._client.store.search_experiments(max_results=100)]

    @_as_request()
    def assess(self, trace_id: str, fields: dict[str, Any], id: str | None) -> str:
        from mlflow.entities import AssessmentSource, Expectation, Feedback

        common = {
            "name": fields["assessment_name"],
            "source": AssessmentSource(**fields["source"]),
            "metadata": fields["metadata"],
            "trace_id": trace_id,
        }
        if "feedback" in fields:
            assessment = Feedback(**fields["feedback"], rationale=fields.get("rationale"), **common)
        else:
            assessment = Expectation(**fields["expectation"], **common)
        if id:
            self._client.update_assessment(trace_id, id, assessment)
            return id
        # The client's own method would note it on a trace that is active in this thread.
        return str(self._client.store.create_assessment(assessment).assessment_id)

    @_as_request()
    def retract(self, trace_id: str, id: str) -> None:
        self._client.delete_assessment(trace_id, id)
