"""A turn: one prompt and all that follows from it, across pauses."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, Literal, NamedTuple, Protocol

from . import transcript
from .errors import UsageError
from .events import Cited, Rated, Source, Status, TokensUsed, Traced
from .exchange import Exchange
from .parts import Part, Text, ToolCall


class Desk(Protocol):
    """What a turn asks of its session, since this floor does no I/O."""

    def await_trace(self, turn: Turn, run: Run, field: str) -> None: ...

    def mlflow_trace(self, turn: Turn, run: Run | None) -> Any: ...

    def rate_and_wait(
        self, turn: Turn, value: bool | None, comment: str | None, correction: str | None
    ) -> None: ...


class FeedbackState(NamedTuple):
    """Where a turn's feedback is, and a sentence that says so.

    >>> turn.feedback(True).state
    'saved'
    """

    state: Literal["saving", "saved", "kept", "failed"]
    message: str


_REMOVED = FeedbackState("saved", "The feedback is removed.")


@dataclass(eq=False, slots=True)
class Run:
    """One request to the agent. A turn has one for its prompt and one for each resume."""

    id: str
    started_at: float
    decided: list[ToolCall]
    """The calls whose decisions this run delivers."""
    carried: list[ToolCall]
    """All the calls that still had no result when it began."""
    ended_at: float | None = None
    sent: bool = False
    outlives: bool = False
    handle: str | None = None
    accepted: bool = False
    trace: Traced | None = None
    seeking_trace: bool = False
    exchanges: list[Exchange] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Turn:
    """One prompt and all that follows from it. The same object carries on after a pause.

    >>> turn = session.ask("Where is order 1042?")
    >>> turn.status, turn.tool_calls[0].name
    ('completed', 'lookup_order')

    Attributes:
        status: "running", "interrupted", "completed", "failed" or "stopped".
        error: Why the turn failed, or why its decisions could not be sent.
        parts: Texts, reasoning and calls in the order they appeared.
        custom_outputs: The agent's `custom_outputs`, or what a custom handler returned.
        unknown_events: What the agent sent that has no meaning here.
        detached: The client has left, but the run may go on at the server.
        superseded: A retry or an edit replaced this turn, so the agent no longer sees it.
        rating: The feedback given, with `.value`, `.comment` and `.correction`.
    """

    index: int
    prompt: str
    started_at: float
    input: Any = None
    source: Source = "live"
    status: Status = "running"
    error: str | None = None
    parts: list[Part] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    citations: list[Cited] = field(default_factory=list)
    usage: TokensUsed | None = None
    custom_outputs: Any = None
    unknown_events: list[Any] = field(default_factory=list)
    first_token_at: float | None = None
    detached: bool = False
    superseded: bool = False
    rating: Rated | None = None
    feedback_progress: FeedbackState | None = None
    desk: Desk | None = None
    activity: str | None = None
    """What the client waits for right now, such as "Reconnecting"."""

    @property
    def text(self) -> str:
        """The answer, without reasoning or tool output."""
        return self._joined("text")

    @property
    def reasoning(self) -> str:
        return self._joined("reasoning")

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [p for p in self.parts if isinstance(p, ToolCall) and not p.is_question]

    @property
    def agents(self) -> list[str]:
        """The names of the sub-agents that took part."""
        return list(dict.fromkeys(part.agent for part in self.parts if part.agent))

    @property
    def open_calls(self) -> list[ToolCall]:
        """The calls whose decisions the next run will carry, decided or not."""
        return [p for p in self.parts if isinstance(p, ToolCall) and p.ticket]

    @property
    def can_rejoin(self) -> bool:
        return self.detached and self.runs[-1].handle is not None

    @property
    def notice(self) -> str | None:
        """What to know about a turn that was stopped, or that completed with nothing to show."""
        if self.status == "completed" and self.source == "live" and not self._shows_anything:
            return self._why_empty
        if self.status != "stopped":
            return None
        if self.detached:
            return "Stopped here. The run goes on at the server, so its tools may still run."
        return "Stopped."

    @property
    def time_to_first_token(self) -> float | None:
        """Seconds from the prompt to the first text or call."""
        if self.first_token_at is None or self.source != "live":
            return None
        return self.first_token_at - self.started_at

    @property
    def duration(self) -> float | None:
        """Seconds that the agent ran, without the time spent waiting for decisions."""
        spans = [run.ended_at - run.started_at for run in self.runs if run.ended_at]
        return sum(spans) if spans else None

    @property
    def tokens(self) -> TokensUsed | None:
        """The tokens that the agent reported, or else those that its traces count."""
        counts = [run.trace.tokens for run in self.runs if run.trace and run.trace.tokens]
        if not counts or (self.usage and self.usage.input + self.usage.output):
            return self.usage
        return TokensUsed(*map(sum, zip(*counts, strict=True)))

    @property
    def trace_id(self) -> str | None:
        """The id of the latest run's trace. Waits a few seconds if that is still being sought."""
        return self._trace_field("trace_id")

    @property
    def trace_url(self) -> str | None:
        """The trace's page. Waits a few seconds if the trace is still being looked up."""
        return self._trace_field("url")

    def trace(self, run: int | None = None) -> Any:
        """The MLflow `Trace`, or None if the turn has none. It needs MLflow installed.

        >>> turn.trace().data.spans[0].name

        A turn that paused has a trace for each run: the latest is the default, `run=0` the first.
        """
        if run is not None and run not in range(-len(self.runs), len(self.runs)):
            raise UsageError(f"This turn has {len(self.runs)} run(s), counted from 0.")
        return self._session().mlflow_trace(self, None if run is None else self.runs[run])

    def feedback(
        self,
        value: bool | EllipsisType | None = ...,
        comment: str | EllipsisType | None = ...,
        correction: str | EllipsisType | None = ...,
    ) -> FeedbackState:
        """Rate the answer, in the conversation and as assessments on its trace.

        >>> turn.feedback(False, comment="Wrong order", correction="Order 1041 has shipped.")

        What you leave out stays as it was, and None removes it. The result's `state` is "saved",
        or "kept" if there is no trace to store it on. If MLflow cannot store it, it is kept all
        the same and an `AgentError` says why; `turn.feedback()` tries again.
        """
        if self.rating is None and value is comment is correction is ...:
            raise UsageError("Say what you think: feedback(True), or comment= or correction=.")
        old = self.rating or Rated()
        self._session().rate_and_wait(
            self,
            old.value if isinstance(value, EllipsisType) else value,
            old.comment if isinstance(comment, EllipsisType) else comment,
            old.correction if isinstance(correction, EllipsisType) else correction,
        )
        return self.feedback_state or _REMOVED

    @property
    def feedback_state(self) -> FeedbackState | None:
        """None if there is no feedback."""
        rating = self.rating
        if self.feedback_progress or rating is None:
            return self.feedback_progress
        if (rating.value, rating.comment, rating.correction) == (None, None, None):
            return None
        if rating.saved:
            return FeedbackState("saved", "Saved to the trace in MLflow.")
        if any(run.trace and run.trace.trace_id for run in self.runs):
            return FeedbackState("kept", "Kept in the conversation, but not stored in MLflow.")
        return FeedbackState("kept", "Kept in the conversation. It has no trace to be stored on.")

    @property
    def _shows_anything(self) -> bool:
        return any(isinstance(p, ToolCall) for p in self.parts) or bool(self.text.strip())

    @property
    def _why_empty(self) -> str:
        if self.unknown_events:
            return (
                "The agent sent no answer, only data that has no meaning here. It is under "
                "Inspect, and in `turn.unknown_events`."
            )
        if self.reasoning.strip():
            return "The model only reasoned, and gave no answer. It may have run out of tokens."
        if self.custom_outputs is not None:
            return (
                "The agent sent no answer, only custom outputs. They are under Inspect, and in "
                "`turn.custom_outputs`."
            )
        return "The agent finished without an answer."

    def _session(self) -> Desk:
        if self.desk is None:
            raise UsageError("This turn belongs to no session. Open its file with Session.load.")
        return self.desk

    def _trace_field(self, name: str) -> str | None:
        for run in reversed(self.runs):
            if self.desk and not getattr(run.trace, name, None):
                self.desk.await_trace(self, run, name)
            if value := getattr(run.trace, name, None):
                return str(value)
        return None

    def _joined(self, kind: str) -> str:
        texts = (p.text for p in self.parts if isinstance(p, Text) and p.kind == kind)
        return "\n\n".join(filter(None, texts))

    def __repr__(self) -> str:
        prompt, text = (textwrap.shorten(t[:200], 60) for t in (self.prompt, self.text))
        return f"Turn({self.status}, prompt={prompt!r}, text={text!r})"

    def _repr_html_(self) -> str:
        return transcript.excerpt([self])
