"""What every store of traces can do."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.tracing.trace_data", "agentwidget.transport.backoff"]

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent import futures
from typing import Any, TypeVar
from urllib.parse import quote

from ..conversation.errors import AgentError
from ..transport.backoff import polls
from ..transport.run_context import RunContext
from .trace_data import SESSION_KEY, TraceData, TraceInfo

T = TypeVar("T")
R = TypeVar("R")

SEARCH_LIMIT = 200
AT_ONCE = 8
_MARGIN_S = 86_400

Page = Callable[..., str]
"""Gives the link to a path in MLflow's pages, with its keywords as the query."""


class TraceStore(ABC):
    """A place that has traces. `experiment`, a name or an id, is for those that name none.

    A trace can be stored seconds after the answer; until then, `info` and `fetch` give None.
    """

    def __init__(self, page: Page | None, experiment: str | None) -> None:
        self._page = page
        self._experiment = experiment

    def of_session(
        self, experiments: Sequence[str], session_id: str, context: RunContext, age: float = 0
    ) -> list[TraceInfo]:
        """A session's traces. Its `age` in seconds keeps a warehouse from reading a whole table."""
        filter = session_filter(session_id)
        filter += f" AND timestamp_ms > {round((time.time() - age - _MARGIN_S) * 1000)}"
        return [t for t in self.search(experiments, filter, context) if t.session == session_id]

    def link(self, trace_id: str, experiment: str | None) -> str | None:
        return self._link(experiment, "traces", selectedEvaluationId=trace_id)

    def session_link(self, session_id: str, experiment: str | None) -> str | None:
        return self._link(experiment, f"chat-sessions/{quote(session_id, '', errors='replace')}")

    def default_experiment(self, context: RunContext) -> str | None:
        if self._experiment is None or self._experiment.isdigit():
            return self._experiment
        return self.experiment_named(self._experiment, context)

    def experiment_of(self, trace_id: str, context: RunContext) -> str | None:
        """A trace's experiment, where that is known without reading the trace."""
        return None

    def _link(self, experiment: str | None, page: str, **query: str) -> str | None:
        if self._page is None or experiment is None:
            return None
        return self._page(f"/experiments/{quote(experiment, safe='')}/{page}", **query)

    def close(self) -> None:  # noqa: B027 - A local store holds nothing open.
        """Free the connections. The store can still be used."""

    @abstractmethod
    def info(self, trace_id: str, context: RunContext) -> TraceInfo | None: ...

    @abstractmethod
    def fetch(self, trace_id: str, context: RunContext) -> TraceData | None: ...

    @abstractmethod
    def search(
        self, experiments: Sequence[str], filter: str, context: RunContext
    ) -> list[TraceInfo]:
        """The newest traces that match."""

    @abstractmethod
    def experiment_named(self, name: str, context: RunContext) -> str | None: ...

    @abstractmethod
    def recent_experiments(self, context: RunContext) -> list[str]:
        """Where to search when nothing names the agent's experiment."""

    @abstractmethod
    def assess(self, trace_id: str, fields: dict[str, Any], id: str | None) -> str:
        """Create an assessment, or change the one with this id. Gives its id."""

    @abstractmethod
    def retract(self, trace_id: str, id: str) -> None: ...


def session_filter(session_id: str) -> str:
    mark = "'" if "'" not in session_id else '"'
    if mark in session_id:
        raise AgentError("MLflow cannot search for a session id with both kinds of quote.")
    return f"metadata.`{SESSION_KEY}` = {mark}{session_id}{mark}"


def awaited(fetch: Callable[[], TraceData | None], seconds: float) -> TraceData | None:
    """The trace once it is whole, or else as much of it as is stored when the time is up."""
    for _ in polls(RunContext(), seconds, 0.25):
        if (data := fetch()) and data.is_whole:
            break
    return data


def side_by_side(read: Callable[[T], R], each: Iterable[T]) -> Generator[R, None, None]:
    """The results in order, from a few threads. Closing it waits for no request."""
    pool = futures.ThreadPoolExecutor(AT_ONCE, "agentwidget-trace")
    try:
        yield from pool.map(read, each)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def import_mlflow(purpose: str) -> Any:
    try:
        import mlflow
    except ImportError:
        raise AgentError(
            f'{purpose} needs MLflow. Install it: pip install "mlflow>=3.10".'
        ) from None
    return mlflow
