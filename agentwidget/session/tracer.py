"""Finds each run's trace page in the background."""

from __future__ import annotations

import contextlib
import threading
from typing import TYPE_CHECKING

from ..conversation import events as ev
from ..conversation.errors import AgentError
from ..conversation.turn import Run, Turn
from ..transport.control import Control, Stopped
from .job import start_thread
from .ledger import Ledger
from .link import Link

if TYPE_CHECKING:
    from ..workspace.traces import TraceStore

# Servers export a trace after they answer, so the first look often finds nothing.
_PAUSES_S = (0.0, 0.2, 0.3, 0.5, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 5.0, 15.0)


class Tracer:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link = link
        self._ledger = ledger
        self._control = Control()
        self._lock = threading.Lock()
        self._store: TraceStore | None = None

    def store(self) -> TraceStore | None:
        with self._lock:
            self._store = self._store or self._link.connect().open_traces()
            return self._store

    def follow(self, turn: Turn) -> None:
        """Call when the turn's latest run has ended."""
        run, number = turn.runs[-1], len(turn.runs) - 1
        if run.trace and not run.trace.url and not self._control.stopped:
            run.trace_lookup = start_thread(lambda: self._look_up(turn, run, number), "trace")

    def close(self) -> None:
        self._control.stop()
        if self._store:
            self._store.close()

    def _look_up(self, turn: Turn, run: Run, number: int) -> None:
        with contextlib.suppress(Stopped, AgentError):
            store = self.store()
            for pause in _PAUSES_S if store else ():
                self._control.sleep(pause)
                if store and (found := self._by_id(store, run, number)):
                    with self._ledger.lock:
                        self._ledger.record(turn.index, found)
                    return

    def _by_id(self, store: TraceStore, run: Run, number: int) -> ev.Traced | None:
        if run.trace is None or run.trace.trace_id is None:
            return None
        trace_id = run.trace.trace_id
        experiment = run.trace.experiment or store.experiment_of(trace_id, self._control)
        if experiment is None:
            return None
        return ev.Traced(trace_id, experiment, store.link(trace_id, experiment), number)
