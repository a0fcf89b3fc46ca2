"""What a session does with traces: links, the waterfall and feedback. No turn waits for it."""

from __future__ import annotations

__lazy_modules__ = [
    "agentwidget.tracing.client_spans",
    "agentwidget.tracing.trace_data",
    "agentwidget.tracing.waterfall",
]

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..backends.base import Agent
from ..backends.options import Options
from ..conversation import events as ev
from ..conversation.errors import AgentError, UsageError
from ..conversation.run_log import by_run, final_reading
from ..conversation.secrets import Secrets
from ..conversation.state import TurnState
from ..jobs import Job
from ..transport.json_access import decoded
from ..transport.run_context import RunContext, giving_up_after
from .client_spans import client_spans
from .feedback import Feedback
from .finder import GIVE_UP_S, WAIT_S, TraceFinder
from .host import Host, RunRef
from .session_stores import SessionStores
from .store import TraceStore, awaited, import_mlflow
from .trace_data import TraceData
from .waterfall import MOST_SPANS, Span, SpanDetails, Timeline, lay_out, trace_spans

_KEPT_WATERFALLS = 8
_KEPT_ATTACHED = 50
_CAUGHT_UP_TURNS = 40
_NO_STORE = "Nothing says where this agent's traces are. Pass tracking_uri=."


class _Drawing(NamedTuple):
    """A run's spans, what to know about them, and whether more are expected."""

    spans: list[Span]
    is_trace: bool
    note: str | None
    is_arriving: bool


class TraceService:
    """One session's traces. `wait`, `mlflow_trace`, `timeline` and `span` may be slow."""

    def __init__(self, host: Host, options: Options) -> None:
        self._host = host
        self._stores = SessionStores(host, options)
        self._finder = TraceFinder(host, self._stores)
        self._feedback: Feedback | None = None
        self._lock = threading.Lock()
        self._attached: dict[str, TraceData] = {}
        self._drawn: dict[RunRef, list[Span]] = {}
        self._closed = False

    @property
    def rate(self) -> Callable[..., Job]:
        """`Feedback.rate`. That is made on first use, as it refers back to the service."""
        with self._lock:
            self._feedback = self._feedback or Feedback(self._host, self._feedback_place)
            return self._feedback.rate

    def follow(self, turn: TurnState, agent: Agent | None) -> None:
        """Begin to look for the trace of the turn's latest run, which has ended."""
        number = len(turn.runs) - 1
        is_traced = agent and agent.traces and turn.runs
        if is_traced and not self._closed and self._lacks_link(turn, number):
            self._finder.seek(RunRef(turn.index, number))

    def catch_up(self, *, may_connect: bool) -> None:
        """Look for the links that a file or a journal was written too early to hold."""
        if not self._closed and (may_connect or not self._stores.needs_agent):
            for turn in self._host.snapshot().conversation.turns[-_CAUGHT_UP_TURNS:]:
                for number in range(len(turn.runs)):
                    self._seek_again(RunRef(turn.index, number))

    def observe(self, signal: ev.Signal) -> None:
        """Keep a trace that came with an answer."""
        if isinstance(signal, ev.TraceAttached) and (data := TraceData.inline(signal.trace)):
            self._attached[data.info.id] = data
            if len(self._attached) > _KEPT_ATTACHED:
                del self._attached[next(iter(self._attached))]

    def close(self) -> None:
        """Feedback that is on its way still arrives, and a trace can still be asked for."""
        self._closed = True
        self._finder.stop()
        self._stores.close()

    def wait(self, turn: int, run: int, field: str) -> None:
        """Until the run's trace has this field, or there is little hope of it."""
        if not getattr((ref := RunRef(turn, run)).read(self._host).trace, field, None):
            self._seek_again(ref)
            self._finder.wait(ref, field)

    def mlflow_trace(self, turn: int, runs: Sequence[int]) -> Any:
        """The trace of the latest of these runs that has one."""
        if (traced := self._latest_trace(turn, runs)) is None:
            return None
        mlflow = import_mlflow("turn.trace()")
        state = self._host.turn(turn)
        data = awaited(lambda: self._fetch(state, traced, fresh=True), WAIT_S)
        if data is None:
            raise AgentError(
                f"MLflow does not have the trace {traced.trace_id}. Try again in a moment, or "
                "check that tracking_uri= names the server that the agent traces to."
            )
        try:
            return mlflow.entities.Trace.from_dict(data.to_dict())
        except Exception as error:
            raise AgentError(
                f"This MLflow cannot read the trace {traced.trace_id}: {error}. Upgrade MLflow."
            ) from error

    def timeline(self, turn: int) -> Timeline:
        """Each run's spans, without inputs and outputs."""
        drawn, room, is_arriving = [], MOST_SPANS, False
        for number in range(len(self._host.turn(turn).runs)):
            spans, is_trace, note, is_partial = self._spans(RunRef(turn, number))
            drawn.append(lay_out(spans, room, number, "trace" if is_trace else "client", note))
            room, is_arriving = max(1, room - len(spans)), is_arriving or is_partial
        return self._host.secrets.hide(Timeline(drawn, is_arriving))

    def span(self, turn: int, run: int, id: str) -> SpanDetails:
        """The inputs, outputs and error of a span in the waterfall."""
        if run in range(len(self._host.turn(turn).runs)):
            spans = self._drawn.get(ref := RunRef(turn, run)) or self._spans(ref).spans
            # A loaded conversation no longer knows its custom inputs, but its trace has them.
            secrets = Secrets(self._host.secrets.spellings)
            secrets.learn([decoded(span.inputs) for span in spans if span.parent is None])
            for span in spans:
                if span.id == id:
                    return span.details(secrets)
        raise UsageError("That span is not in this run's waterfall. Open the waterfall again.")

    def _lacks_link(self, turn: TurnState, number: int) -> bool:
        """Whether the run may have a trace that is not linked yet."""
        now, run = self._host.snapshot(), turn.runs[number]
        if (run.trace and run.trace.url) or (now.agent and not now.agent.traces):
            return False
        if run.trace_id or turn.is_given:  # Only a run of this session is found by its id.
            return bool(run.trace_id)
        is_remote = now.agent.protocol is not None if now.agent else not now.header.in_kernel
        # A durable run names no trace at all, and other servers name none if the run ends early.
        has_ended_early = run is turn.runs[-1] and turn.status in ("failed", "stopped")
        return run.sent and is_remote and (run.outlives or has_ended_early)

    def _seek_again(self, ref: RunRef) -> None:
        turn = self._host.turn(ref.turn)
        is_running = turn.status == "running" and ref.number == len(turn.runs) - 1
        if not is_running and self._lacks_link(turn, ref.number):
            self._finder.seek_again(ref)

    def _spans(self, ref: RunRef) -> _Drawing:
        turn, spans, data = self._host.turn(ref.turn), [], None
        run = turn.runs[ref.number]
        traced, may_come = run.trace, time.time() < (run.ended_at or 0) + GIVE_UP_S
        self._seek_again(ref)
        note = self._why_no_trace(ref, traced)
        is_arriving = self._finder.is_seeking(ref) and not self._finder.problem
        try:
            if note is None and traced:
                data = self._fetch(turn, traced, fresh=False)
                spans = trace_spans(data.spans) if data else []
                is_arriving = may_come and not (data and data.is_whole)
        except AgentError as error:
            note = f"The trace could not be loaded. {error}"
            is_arriving = may_come and getattr(error, "transient", False)
        if not (is_trace := bool(spans)):
            missing = "The trace is not stored yet." if may_come else "MLflow has no such trace."
            note = f"{note or missing} These are the client's own timings."
            entries = by_run(self._host.log(), ref.turn)[ref.number]
            spans = client_spans(turn, ref.number, final_reading(entries))
        elif data and not data.is_whole:
            note = _partial(data, is_arriving=is_arriving)
        elif traced and traced.match == "time":
            note = "This trace was matched to the run by session and time."
        with self._lock:
            self._drawn.pop(ref, None)
            self._drawn[ref] = spans
            if len(self._drawn) > max(_KEPT_WATERFALLS, len(turn.runs)):
                del self._drawn[next(iter(self._drawn))]
        return _Drawing(spans, is_trace, note, is_arriving)

    def _why_no_trace(self, ref: RunRef, traced: ev.Traced | None) -> str | None:
        if self._is_recording:
            return "A recording does not load traces."
        if traced and traced.trace_id:
            return None
        if traced and not self._finder.problem:
            return "It is not certain which of the session's traces belongs to this run."
        if self._finder.problem:
            return f"The trace could not be looked for. {self._finder.problem}"
        if self._finder.is_seeking(ref):
            return "The trace has not been found yet."
        return "This run has no trace."

    def _fetch(self, turn: TurnState, traced: ev.Traced, *, fresh: bool) -> TraceData | None:
        """A trace that came with the answer needs no permission, but has no later feedback."""
        attached = self._attached.get(id := traced.trace_id or "")
        if attached and not fresh:
            return attached
        try:
            if (store := self._stores.holding(turn, traced)) is None:
                raise AgentError(_NO_STORE)
            return store.fetch(id, RunContext() if fresh else _impatient()) or attached
        except AgentError:
            if attached is None:
                raise
            return attached

    def _feedback_place(self, index: int) -> tuple[TraceStore, str] | None:
        """The latest trace, unless an earlier one has the feedback already."""
        turn = self._host.turn(index)
        rated = turn.rating.trace_id if turn.rating else None
        runs = [number for number, run in enumerate(turn.runs) if rated and run.trace_id == rated]
        traced = self._latest_trace(index, runs or range(len(turn.runs)))
        store = self._stores.holding(turn, traced) if traced else None
        return (store, traced.trace_id or "") if traced and store else None

    def _latest_trace(self, turn: int, runs: Sequence[int]) -> ev.Traced | None:
        for number in () if self._is_recording else reversed(runs):
            self.wait(turn, number, "trace_id")
            if (run := RunRef(turn, number).read(self._host)).trace_id:
                return run.trace
        return None

    @property
    def _is_recording(self) -> bool:
        agent = self._host.snapshot().agent
        return agent is not None and agent.is_recording


def _partial(data: TraceData, *, is_arriving: bool) -> str:
    count = data.info.span_count
    held = f"{len(data.spans)} of its {count} spans" if count else "only some of its spans"
    if is_arriving:
        return f"The trace is still being stored. MLflow has {held} so far."
    return f"The trace is not whole. MLflow has {held}."


def _impatient() -> RunContext:
    """For the waterfall, which shows the client's timings rather than wait minutes for spans."""
    return RunContext(giving_up_after(WAIT_S, "Open the timeline again in a while."))
