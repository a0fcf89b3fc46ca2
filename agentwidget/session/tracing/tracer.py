"""What a session does with traces: links, the waterfall and feedback. No turn waits for it."""

from __future__ import annotations

import contextlib
import getpass
import threading
import time
from typing import TYPE_CHECKING, Any

from ...backends.base import Agent
from ...backends.replay import ReplayBackend
from ...conversation.errors import AgentError, UsageError
from ...conversation.run_log import by_run, final_reading
from ...conversation.turn import Run, Turn
from ...transport.control import Control
from ...transport.json_access import dig
from ...workspace.trace_data import TraceData, decoded
from ..job import Job
from ..ledger import Ledger
from ..link import Link
from .feedback import Feedback
from .finder import WAIT_S, TraceFinder
from .waterfall import MOST_SPANS, Span, client_spans, lay_out, trace_spans

if TYPE_CHECKING:
    from ...workspace.traces import TraceStore

_KEPT_WATERFALLS = 8
_NO_STORE = "Nothing says where this agent's traces are. Pass tracking_uri=."


class Tracer:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link = link
        self._ledger = ledger
        self._finder = TraceFinder(ledger, self._own_store)
        self._feedback = Feedback(ledger, self._feedback_place, self._rater)
        self._lock = threading.Lock()
        self._store: TraceStore | None = None
        self._drawn: dict[Run, list[Span]] = {}
        self._closed = False

    def follow(self, turn: Turn) -> None:
        """Call when the turn's latest run has ended."""
        if turn.runs and self._is_worth_seeking(turn, turn.runs[-1]):
            if self._closed:
                self._finder.postpone(turn.runs[-1])
            else:
                self._finder.seek(turn, turn.runs[-1])

    def close(self) -> None:
        """Feedback that is on its way still arrives, and a trace can still be asked for."""
        self._closed = True
        self._finder.stop()
        if self._store:
            self._store.close()

    def await_trace(self, turn: Turn, run: Run, field: str) -> None:
        self._finder.wait(turn, run, field)

    def rate(
        self, turn: Turn, value: bool | None, comment: str | None, correction: str | None
    ) -> Job:
        """Replace the turn's feedback. Returns at once; `turn.feedback_state` tells the rest."""
        return self._feedback.rate(turn, value, comment, correction)

    def rate_and_wait(
        self, turn: Turn, value: bool | None, comment: str | None, correction: str | None
    ) -> None:
        job = self.rate(turn, value, comment, correction)
        job.join()
        if job.error:
            raise job.error

    def mlflow_trace(self, turn: Turn, run: Run | None) -> Any:
        from ...workspace.traces import import_mlflow

        run = self._traced_run(turn, [run] if run else turn.runs)
        if run is None:
            return None
        mlflow = import_mlflow("turn.trace()")
        deadline = time.monotonic() + WAIT_S
        while (data := self._fetch(run, fresh=True)) is None or data.info.end is None:
            if time.monotonic() > deadline:
                break
            time.sleep(0.25)
        if data is None:
            raise AgentError(
                f"MLflow does not have the trace {_id_of(run)}. Try again in a moment, or check "
                "that tracking_uri= names the server that the agent traces to."
            )
        try:
            return mlflow.entities.Trace.from_dict(data.to_dict())
        except Exception as error:
            raise AgentError(
                f"This MLflow cannot read the trace {_id_of(run)}: {error}. Upgrade MLflow."
            ) from error

    def waterfall(self, turn: Turn) -> dict[str, Any]:
        """Each run's spans, without inputs and outputs. It waits for the tracking server."""
        runs, room = [], MOST_SPANS
        for number in range(len(turn.runs)):
            spans, source, note = self._spans(turn, number)
            runs.append({"run": number, "source": source, "note": note} | lay_out(spans, room))
            room = max(1, room - len(spans))
        return {"runs": runs}

    def span(self, turn: Turn, run: int, id: str) -> dict[str, Any]:
        """The inputs, outputs and error of a span in the waterfall."""
        if run in range(len(turn.runs)):
            for span in self._drawn.get(turn.runs[run]) or self._spans(turn, run)[0]:
                if span.id == id:
                    return span.details()
        raise UsageError("That span is not in this run's waterfall. Open the waterfall again.")

    def _spans(self, turn: Turn, number: int) -> tuple[list[Span], str, str | None]:
        run, spans, source = turn.runs[number], [], "trace"
        note = self._why_no_trace(run)
        try:
            if note is None and (data := self._fetch(run, fresh=False)):
                spans = trace_spans(data.spans)
        except AgentError as error:
            note = f"The trace could not be loaded. {error}"
        if not spans:
            note = f"{note or 'The trace is not stored yet.'} These are the client's own timings."
            entries = by_run(list(self._ledger.conversation.log), turn.index)[number]
            with self._ledger.lock:
                spans, source = client_spans(turn, number, final_reading(entries)), "client"
        elif run.trace and run.trace.match == "time":
            note = "This trace was matched to the run by session and time."
        with self._ledger.lock:
            self._drawn.pop(run, None)
            self._drawn[run] = spans
            if len(self._drawn) > max(_KEPT_WATERFALLS, len(turn.runs)):
                del self._drawn[next(iter(self._drawn))]
        return spans, source, note

    def _why_no_trace(self, run: Run) -> str | None:
        if self._is_recording:
            return "A recording does not load traces."
        if _id_of(run):
            return None
        if run.trace:
            return "It is not certain which of the session's traces belongs to this run."
        if run.seeking_trace:
            return "The trace has not been found yet."
        if self._finder.problem:
            return f"The trace could not be looked for. {self._finder.problem}"
        return "This run has no trace."

    def _fetch(self, run: Run, *, fresh: bool) -> TraceData | None:
        """A trace that came with the answer needs no permission, but has no later feedback."""
        inline = _inline_trace(run)
        if inline and not fresh:
            return inline
        try:
            if (store := self._store_for(run)) is None:
                raise AgentError(_NO_STORE)
            return store.fetch(_id_of(run) or "", Control()) or inline
        except AgentError:
            if inline is None:
                raise
            return inline

    def _feedback_place(self, turn: Turn) -> tuple[TraceStore, str] | None:
        """The latest trace, unless an earlier one has the feedback already."""
        rated = turn.rating.trace_id if turn.rating else None
        runs = [run for run in turn.runs if rated and _id_of(run) == rated] or turn.runs
        run = self._traced_run(turn, runs)
        store = self._store_for(run) if run else None
        return (store, _id_of(run) or "") if run and store else None

    def _traced_run(self, turn: Turn, runs: list[Run]) -> Run | None:
        if self._is_recording:
            return None
        for run in reversed(runs):
            self._finder.wait(turn, run, "trace_id")
            if _id_of(run):
                return run
        return None

    def _is_worth_seeking(self, turn: Turn, run: Run) -> bool:
        agent = self._link.agent
        if agent is None or self._is_recording:
            return False
        if _id_of(run):
            return not (run.trace and run.trace.url)
        # A durable run names no trace at all, and other servers name none if the run ends early.
        is_unnamed = run.outlives or turn.status in ("failed", "stopped")
        return run.sent and agent.protocol is not None and is_unnamed

    @property
    def _is_recording(self) -> bool:
        target = self._link.target
        return isinstance(target, Agent) and isinstance(target.backend, ReplayBackend)

    def _own_store(self) -> TraceStore | None:
        with self._lock:
            self._store = self._store or self._link.connect().open_traces()
            return self._store

    def _store_for(self, run: Run) -> TraceStore | None:
        """A loaded conversation's agent may be gone, while its link still names the server."""
        from ...workspace.traces import TraceStore

        url = (run.trace.url if run.trace else None) or ""
        store = None
        with contextlib.suppress(AgentError) if "/#/" in url else contextlib.nullcontext():
            store = self._own_store()
        if "/#/" in url and not (store and store.link("", "0")):
            return TraceStore.at(url, None, signed_in=False) or store
        return store

    def _rater(self) -> str:
        agent = self._link.agent
        with contextlib.suppress(KeyError, OSError):  # A container's user id may have no name.
            return (agent and agent.user) or self._ledger.conversation.actor or getpass.getuser()
        return "user"


def _id_of(run: Run) -> str | None:
    return run.trace.trace_id if run.trace else None


def _inline_trace(run: Run) -> TraceData | None:
    for exchange in list(run.exchanges):
        for _, text in reversed(exchange.frames):
            if '"databricks_output"' in text:
                data = TraceData.inline(dig(decoded(text), "databricks_output", "trace"))
                if data and data.info.id == _id_of(run):
                    return data
    return None
