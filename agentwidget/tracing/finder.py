"""Finds each run's trace in the background, on one thread that ends when it has nothing to do."""

from __future__ import annotations

__lazy_modules__ = [
    "agentwidget.tracing.matching",
    "agentwidget.tracing.trace_data",
    "agentwidget.tracing.unity_catalog",
]

import threading
import time
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field

from ..conversation import events as ev
from ..conversation.errors import AgentError
from ..jobs import start_thread
from ..transport.json_access import dig
from ..transport.run_context import RunContext, Stopped
from .host import Host, RunRef
from .matching import SETTLE_S, SKEW_S, Window, pair
from .session_stores import SessionStores
from .store import TraceStore
from .trace_data import TraceInfo
from .unity_catalog import bare_id

WAIT_S = 10.0
"""How long after a run a caller may be kept waiting for its trace."""
GIVE_UP_S = 40.0
"""How long after a run its trace may still be on its way."""
_FAILURES = 3
_OPENED_AT_ONCE = 5


class _Search(Struct, eq=False):
    """The search for the trace of a run that ended `delay` seconds before the search began."""

    ref: RunRef
    delay: float
    began: float = field(default_factory=time.monotonic)
    failures: int = 0
    has_looked: bool = False

    @property
    def length(self) -> float:
        return time.monotonic() - self.began

    @property
    def age(self) -> float:
        return self.delay + self.length

    @property
    def is_failing(self) -> bool:
        return self.failures >= _FAILURES

    def is_past(self, seconds: float) -> bool:
        """Whether the run is older than this, and the search has had a fair try."""
        return self.age > seconds and (self.has_looked or self.is_failing or self.length > seconds)


class TraceFinder:
    """The search for runs' traces. It records each as a `Traced` event.

    Attributes:
        problem: Why the last look failed.
    """

    def __init__(self, host: Host, stores: SessionStores) -> None:
        self.problem: str | None = None
        self._host = host
        self._stores = stores
        self._changed = threading.Condition()
        self._searches: dict[RunRef, _Search] = {}
        self._settled: set[RunRef] = set()
        """The runs for which another search would find no more."""
        self._worker: RunContext | None = None
        self._is_ours: dict[str, bool] = {}

    def seek(self, ref: RunRef) -> None:
        delay = time.time() - (ref.read(self._host).ended_at or time.time())
        with self._changed:
            self._searches[ref] = _Search(ref, max(0.0, delay))
            self._settled.discard(ref)
            if self._worker is None:
                context = self._worker = RunContext()
                start_thread(lambda: self._work(context), "trace")
            self._changed.notify_all()

    def seek_again(self, ref: RunRef) -> None:
        """Begins a new search, unless one is going well or has come to its end."""
        search = self._searches.get(ref)
        if search.is_failing if search else ref not in self._settled:
            self.seek(ref)

    def is_seeking(self, ref: RunRef) -> bool:
        return ref in self._searches

    def wait(self, ref: RunRef, field: str) -> None:
        while not getattr(ref.read(self._host).trace, field, None):
            with self._changed:
                search = self._searches.get(ref)
                if search is None or search.is_failing or search.is_past(WAIT_S):
                    return
                self._changed.wait(0.1)

    def stop(self) -> None:
        with self._changed:
            self._drop(list(self._searches.values()))
            if self._worker:
                self._worker.stop()
                self._worker = None

    def _work(self, context: RunContext) -> None:
        while True:
            with self._changed:
                if context.stopped:
                    return
                if not (searches := list(self._searches.values())):
                    self._worker = None
                    return
            self._look(searches, context)
            with self._changed:
                self._drop(search for search in searches if search.is_past(GIVE_UP_S))
                left = set(self._searches.values())
                if left and left <= set(searches):
                    self._changed.wait(min(max(min(s.length for s in left) / 6, 0.25), 5))

    def _look(self, searches: list[_Search], context: RunContext) -> None:
        try:
            unnamed = []
            for search in searches:
                if (traced := search.ref.read(self._host).trace) and traced.trace_id:
                    self._by_id(search, traced, context)
                else:
                    unnamed.append(search)
            if unnamed and (store := self._stores.own()):
                self._by_time(store, unnamed, context)
                self._finish(search for search in unnamed if search.age > GIVE_UP_S)
            else:
                self._drop(unnamed)
            self.problem = None
            for search in searches:
                search.failures, search.has_looked = 0, True
        except Stopped:
            pass
        except Exception as error:  # Whatever a tracking server does, the turn stands.
            self.problem = str(error)
            for search in searches:
                search.failures += 1
            if not getattr(error, "transient", False):
                self._drop(searches)

    def _by_id(self, search: _Search, traced: ev.Traced, context: RunContext) -> None:
        id, info, turn = traced.trace_id or "", None, self._host.turn(search.ref.turn)
        if (store := self._stores.holding(turn, traced)) is None:
            self._drop([search])
            return
        # An inherited turn may be another agent's, so only the store can name its experiment.
        is_own = not turn.is_given
        if is_own and not traced.url:  # The link need not wait for a request, or for a warehouse.
            known = traced.experiment or store.experiment_of(id, context)
            self._record(search.ref, store, id, known)
        try:
            info = store.info(id, context)
        finally:
            if info or is_own:
                named = (info and info.experiment) or traced.experiment
                experiment = named or store.default_experiment(context)
                self._record(search.ref, store, id, experiment, info)
        if info and info.is_final:
            self._finish([search])

    def _by_time(self, store: TraceStore, searches: list[_Search], context: RunContext) -> None:
        turns = self._host.snapshot().conversation.turns
        own = [run for turn in turns if not turn.is_given for run in turn.runs]
        known = [run.trace for run in own if run.trace and run.trace_id]
        experiment = next((trace.experiment for trace in reversed(known)), None)
        experiment = experiment or store.default_experiment(context)
        if not (places := [experiment] if experiment else store.recent_experiments(context)):
            self._finish(searches)
            return
        try:
            found = self._of_session(store, places, searches, context)
        except AgentError as error:
            if not getattr(error, "transient", False):  # A person may see what we may not search.
                self.problem = str(error)
                self._link_session(searches, store, experiment)
            raise
        # Read after the search, so that no trace is newer than the runs.
        turns = self._host.snapshot().conversation.turns
        taken = {bare_id(run.trace_id or "") for turn in turns for run in turn.runs}
        windows = [
            Window.of(turn, number)
            for turn in turns
            for number, run in enumerate(turn.runs)
            if run.sent and not (run.trace_id or turn.is_given)
        ]
        free = [trace for trace in found if bare_id(trace.id) not in taken]
        clocks_agree = any(trace.match == "time" for trace in known)
        pairs = pair(windows, free, time.time(), clocks_agree=clocks_agree)
        for ref, info in pairs.items():
            self._record(ref, store, info.id, info.experiment, info, "time")
        self._finish(search for search in searches if search.ref in pairs)
        if tagged := [trace for trace in found if trace.session]:
            doubtful = [s for s in searches if s.ref not in pairs and s.age > SETTLE_S + 1]
            self._link_session(doubtful, store, tagged[0].experiment)

    def _of_session(
        self, store: TraceStore, places: list[str], searches: list[_Search], context: RunContext
    ) -> list[TraceInfo]:
        now = self._host.snapshot()
        session_id, began = now.header.session_id, now.conversation.turns[0].started_at
        if found := store.of_session(places, session_id, context, time.time() - began):
            return found
        # AgentServer names no trace after a failure and marks no session, but it records the
        # request, which holds the conversation's id.
        refs = (s.ref for s in searches if self._host.turn(s.ref.turn).status == "failed")
        if not (failed := [ref.read(self._host) for ref in refs]):
            return []
        low = round((min(run.started_at for run in failed) - SKEW_S) * 1000)
        high = round((max(run.ended_at or time.time() for run in failed) + SKEW_S) * 1000)
        filter = f"status = 'ERROR' AND timestamp_ms >= {low} AND timestamp_ms <= {high}"
        errors = [trace for trace in store.search(places, filter, context) if not trace.session]
        for trace in [trace for trace in errors if trace.id not in self._is_ours][:_OPENED_AT_ONCE]:
            if data := store.fetch(trace.id, context):
                inputs = (str(dig(span, "attributes", "mlflow.spanInputs")) for span in data.spans)
                ours = f'"conversation_id": "{session_id}"'
                self._is_ours[trace.id] = any(ours in text for text in inputs)
        return [trace for trace in errors if self._is_ours.get(trace.id)]

    def _link_session(
        self, searches: list[_Search], store: TraceStore, experiment: str | None
    ) -> None:
        if url := store.session_link(self._host.snapshot().header.session_id, experiment):
            for search in searches:
                self._note(
                    search.ref, ev.Traced(None, experiment, url, search.ref.number, "session")
                )

    def _record(
        self,
        ref: RunRef,
        store: TraceStore,
        trace_id: str,
        experiment: str | None,
        info: TraceInfo | None = None,
        match: Literal["id", "time"] = "id",
    ) -> None:
        if experiment or info:
            # The count grows while spans arrive, unless the run was matched to an ended trace.
            tokens = info.tokens if info and (info.is_final or match == "time") else None
            url = store.link(trace_id, experiment)
            self._note(ref, ev.Traced(trace_id, experiment, url, ref.number, match, tokens))

    def _note(self, ref: RunRef, traced: ev.Traced) -> None:
        if ref.read(self._host).trace != traced:
            self._host.record(ref.turn, traced)
            with self._changed:
                self._changed.notify_all()

    def _finish(self, searches: Iterable[_Search]) -> None:
        with self._changed:
            ended = list(searches)
            self._settled |= {search.ref for search in ended}
            self._drop(ended)

    def _drop(self, searches: Iterable[_Search]) -> None:
        """End searches in such a way that they may be begun again."""
        with self._changed:
            for search in searches:
                if self._searches.get(search.ref) is search:
                    del self._searches[search.ref]
            self._changed.notify_all()
