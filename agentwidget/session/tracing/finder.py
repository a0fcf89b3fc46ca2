"""Finds each run's trace in the background, on one thread that ends when it has nothing to do."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...conversation import events as ev
from ...conversation.errors import AgentError
from ...conversation.turn import Run, Turn
from ...transport.control import Control, Stopped
from ...transport.json_access import dig
from ...workspace.trace_data import TraceInfo
from ..job import start_thread
from ..ledger import Ledger
from .matching import SETTLE_S, SKEW_S, Window, pair

if TYPE_CHECKING:
    from ...workspace.traces import TraceStore

WAIT_S = 10.0
"""How long after a run a caller may be kept waiting for its trace."""
_GIVE_UP_S = 40.0
_FAILURES = 3
_OPENED_AT_ONCE = 5


@dataclass(eq=False)
class _Search:
    turn: Turn
    run: Run
    began: float = field(default_factory=time.monotonic)
    failures: int = 0

    @property
    def age(self) -> float:
        return time.monotonic() - self.began

    @property
    def trace_id(self) -> str | None:
        return self.run.trace.trace_id if self.run.trace else None


class TraceFinder:
    def __init__(self, ledger: Ledger, store: Callable[[], TraceStore | None]) -> None:
        self._ledger = ledger
        self._store = store
        self._changed = threading.Condition(ledger.lock)
        self._searches: dict[Run, _Search] = {}
        self._cut_short: set[Run] = set()
        self._control: Control | None = None
        """The worker's, while there is one."""
        self._is_ours: dict[str, bool] = {}
        self.problem: str | None = None
        """Why the last look failed."""

    def seek(self, turn: Turn, run: Run) -> None:
        with self._changed:
            self._searches[run] = _Search(turn, run)
            self._cut_short.discard(run)
            run.seeking_trace = True
            if self._control is None:
                control = self._control = Control()
                start_thread(lambda: self._work(control), "trace")
            self._changed.notify_all()

    def postpone(self, run: Run) -> None:
        """Look only if somebody asks."""
        self._cut_short.add(run)

    def wait(self, turn: Turn, run: Run, field: str) -> None:
        """Until the run's trace has this field, or there is little hope of it."""
        with self._changed:
            if run in self._cut_short and not getattr(run.trace, field, None):
                self.seek(turn, run)
            while (search := self._searches.get(run)) and not getattr(run.trace, field, None):
                if search.age > WAIT_S:
                    return
                self._changed.wait(0.1)

    def stop(self) -> None:
        with self._changed:
            self._cut_short |= self._searches.keys()
            self._finish(list(self._searches.values()))
            if self._control:
                self._control.stop()
                self._control = None

    def _work(self, control: Control) -> None:
        while True:
            with self._changed:
                if control.stopped:
                    return
                if not (searches := list(self._searches.values())):
                    self._control = None
                    return
            self._look(searches, control)
            with self._changed:
                self._finish([s for s in searches if s.age > _GIVE_UP_S or s.failures >= _FAILURES])
                left = set(self._searches.values())
                if left and left <= set(searches):
                    self._changed.wait(min(max(min(s.age for s in left) / 6, 0.25), 5))

    def _look(self, searches: list[_Search], control: Control) -> None:
        try:
            if (store := self._store()) is None:
                self._finish(searches)
                return
            for search in searches:
                if search.trace_id:
                    self._by_id(store, search, search.trace_id, control)
            if unnamed := [search for search in searches if not search.trace_id]:
                self._by_time(store, unnamed, control)
            self.problem = None
        except Stopped:
            pass
        except Exception as error:  # Whatever a tracking server does, the turn stands.
            self.problem = str(error)
            for search in searches:
                search.failures += 1 if getattr(error, "transient", False) else _FAILURES

    def _by_id(self, store: TraceStore, search: _Search, trace_id: str, control: Control) -> None:
        named = search.run.trace.experiment if search.run.trace else None
        if named and not (search.run.trace and search.run.trace.url):
            self._record(search, store, trace_id, named)  # Model Serving's link needs no request.
        info = None
        try:
            info = store.info(trace_id, control)
        finally:
            experiment = (info and info.experiment) or named or store.default_experiment(control)
            self._record(search, store, trace_id, experiment, info)
        if info and info.end is not None:
            self._finish([search])

    def _by_time(self, store: TraceStore, searches: list[_Search], control: Control) -> None:
        with self._changed:
            runs = [(turn, run) for turn in self._ledger.conversation.turns for run in turn.runs]
        known = [run.trace for _, run in runs if run.trace and run.trace.trace_id]
        experiment = next((trace.experiment for trace in reversed(known)), None)
        experiment = experiment or store.default_experiment(control)
        if not (places := [experiment] if experiment else store.recent_experiments(control)):
            self._finish(searches)
            return
        try:
            found = self._of_session(store, places, searches, control)
        except AgentError as error:
            if not getattr(error, "transient", False):  # A person may see what we may not search.
                self._link_session(searches, store, experiment)
            raise
        with self._changed:  # Read after the search, so that no trace is newer than the runs.
            runs = [(turn, run) for turn in self._ledger.conversation.turns for run in turn.runs]
            taken = {run.trace.trace_id for _, run in runs if run.trace}
            free = [trace for trace in found if trace.id not in taken]
            open_ = [(t, r) for t, r in runs if r.sent and not (r.trace and r.trace.trace_id)]
            clocks_agree = any(trace.match == "time" for trace in known)
            windows = [Window.of(turn, run) for turn, run in open_]
            pairs = pair(windows, free, time.time(), clocks_agree=clocks_agree)
            for turn, run in open_:
                if info := pairs.get(run):
                    search = self._searches.get(run) or _Search(turn, run)
                    self._record(search, store, info.id, info.experiment, info, by_time=True)
                    self._finish([search])
            if tagged := [trace for trace in found if trace.session]:
                doubtful = [s for s in searches if not s.trace_id and s.age > SETTLE_S + 1]
                self._link_session(doubtful, store, tagged[0].experiment)

    def _of_session(
        self, store: TraceStore, places: list[str], searches: list[_Search], control: Control
    ) -> list[TraceInfo]:
        session_id = self._ledger.header.session_id
        if found := store.of_session(places, session_id, control):
            return found
        # AgentServer names no trace after a failure and marks no session, but it records the
        # request, which holds the conversation's id.
        failed = [search.run for search in searches if search.turn.status == "failed"]
        if not failed:
            return []
        low = round((min(run.started_at for run in failed) - SKEW_S) * 1000)
        high = round((max(run.ended_at or time.time() for run in failed) + SKEW_S) * 1000)
        filter = f"status = 'ERROR' AND timestamp_ms >= {low} AND timestamp_ms <= {high}"
        errors = [trace for trace in store.search(places, filter, control) if not trace.session]
        for trace in [trace for trace in errors if trace.id not in self._is_ours][:_OPENED_AT_ONCE]:
            if data := store.fetch(trace.id, control):
                inputs = (str(dig(span, "attributes", "mlflow.spanInputs")) for span in data.spans)
                ours = f'"conversation_id": "{session_id}"'
                self._is_ours[trace.id] = any(ours in text for text in inputs)
        return [trace for trace in errors if self._is_ours.get(trace.id)]

    def _link_session(
        self, searches: list[_Search], store: TraceStore, experiment: str | None
    ) -> None:
        if url := store.session_link(self._ledger.header.session_id, experiment):
            for search in searches:
                number = search.turn.runs.index(search.run)
                self._note(search, ev.Traced(None, experiment, url, number, "session"))

    def _record(
        self,
        search: _Search,
        store: TraceStore,
        trace_id: str,
        experiment: str | None,
        info: TraceInfo | None = None,
        *,
        by_time: bool = False,
    ) -> None:
        if experiment or info:
            url, number = store.link(trace_id, experiment), search.turn.runs.index(search.run)
            tokens = info.tokens if info else None
            traced = ev.Traced(
                trace_id, experiment, url, number, "time" if by_time else "id", tokens
            )
            self._note(search, traced)

    def _note(self, search: _Search, traced: ev.Traced) -> None:
        with self._changed:
            # A rejoined run may have named its trace since we began to look.
            if search.run.trace != traced and search.trace_id in (None, traced.trace_id):
                self._ledger.record(search.turn.index, traced)
                self._changed.notify_all()

    def _finish(self, searches: list[_Search]) -> None:
        with self._changed:
            for search in searches:
                if self._searches.get(search.run) is search:
                    del self._searches[search.run]
                    search.run.seeking_trace = False
                    self._ledger.announce(search.turn.index)
            self._changed.notify_all()
