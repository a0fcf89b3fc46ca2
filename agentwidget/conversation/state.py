"""A conversation, its turns and their runs at one moment, as immutable data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from . import events as ev
from .content import Content, text_in
from .file import File, Numbering
from .logins import how_to_sign_in, is_consent, logins_for
from .parts import Artifact, Call, Part, Text


# These form no cycles, and a long conversation has many, so the collector need not track them.
class Run(Struct, frozen=True, gc=False):
    """One request to the agent. A turn has one for its prompt and one for each resume.

    Attributes:
        decided: The keys of the calls whose decisions it delivers.
        carried: The keys of all the calls that had no result when it began.
        sent: Whether the request may have reached the agent.
        outlives: Whether it goes on at the server after the client hangs up.
        cancellable: Whether Stop ends it at the server too.
        handle: What finds it again at the server; `accepted` once the server has confirmed that.
    """

    id: str
    started_at: float
    decided: tuple[str, ...]
    carried: tuple[str, ...]
    ended_at: float | None = None
    sent: bool = False
    outlives: bool = False
    handle: str | None = None
    accepted: bool = False
    trace: ev.Traced | None = None
    cancellable: bool = False

    @property
    def trace_id(self) -> str | None:
        return self.trace.trace_id if self.trace else None


class TurnState(Struct, frozen=True, gc=False):
    """One prompt and all that has followed from it. Users see it through a `Turn`.

    Attributes:
        attachments: The files that `content` refers to.
        calls: The calls among `parts`, by key.
        detached: The client has left, but the run may go on at the server.
        elsewhere: Another copy of the conversation may have carried it further.
        files_note: Says which earlier files the agent did not get with it.
        reached: The agent had its prompt, whatever came of that.
        retries: The index of the turn whose prompt it asks again.
        superseded: A retry or a revised prompt replaced it, so the agent no longer sees it.
        activity: What the client waits for right now, such as "Reconnecting".
        suggestions: The prompts that the agent offers to go on with.
    """

    index: int
    content: tuple[Content, ...]
    started_at: float
    input: Any = None
    source: ev.Source = "live"
    retries: int | None = None
    status: ev.Status = "running"
    error: str | None = None
    parts: tuple[Part, ...] = ()
    calls: Mapping[str, Call] = {}
    runs: tuple[Run, ...] = ()
    citations: tuple[ev.Cited, ...] = ()
    usage: ev.TokensUsed | None = None
    custom_outputs: Any = None
    unknown_events: tuple[Any, ...] = ()
    backend_state: ev.StateSaved | None = None
    first_token_at: float | None = None
    detached: bool = False
    reached: bool = False
    elsewhere: bool = False
    superseded: bool = False
    rating: ev.Rated | None = None
    feedback_progress: ev.FeedbackState | None = None
    activity: str | None = None
    suggestions: tuple[str, ...] = ()
    rateable: ev.Rateable | None = None
    attachments: tuple[File, ...] = ()
    files_note: str | None = None

    @property
    def prompt(self) -> str:
        return text_in(self.content)

    @property
    def title(self) -> str:
        """Its prompt, or else the names of its files."""
        return self.prompt.strip() or ", ".join(file.name for file in self.attachments)

    @property
    def text(self) -> str:
        return self._joined("text")

    @property
    def reasoning(self) -> str:
        return self._joined("reasoning")

    @property
    def artifacts(self) -> list[File]:
        """The files from the model and from its tools, in order."""
        files: list[File] = []
        for part in self.parts:
            if not isinstance(part, Text):
                files += [part.file] if isinstance(part, Artifact) else part.files
        return list(map(Numbering(), files))

    @property
    def tool_calls(self) -> list[Call]:
        return [call for call in self.calls.values() if not call.is_question]

    @property
    def open_calls(self) -> list[Call]:
        """The calls whose decisions the next run will carry, decided or not."""
        return [call for call in self.calls.values() if call.is_open]

    @property
    def can_resend(self) -> bool:
        """Whether every call is decided, but the decisions could not be sent."""
        return self.status == "interrupted" and all(call.decision for call in self.open_calls)

    def calls_with(self, keys: Iterable[str]) -> list[Call]:
        return [self.calls[key] for key in keys]

    @property
    def was_sent(self) -> bool:
        """Whether the prompt may have reached the agent."""
        return bool(self.runs) and self.runs[0].sent

    @property
    def is_given(self) -> bool:
        """Whether the conversation began with it, so that no server has it under this id."""
        return self.source in ("history", "inherited")

    @property
    def can_rejoin(self) -> bool:
        return self.detached and bool(self.runs) and self.runs[-1].handle is not None

    @property
    def notice(self) -> str | None:
        if self.status == "stopped" and self.source == "server" and not self.runs:
            return (
                "The server holds no end for this turn. It may still be running, or it may have "
                "failed. Open the session again to see more."
            )
        if self.status == "stopped" and self.detached:
            return "Stopped here. The run goes on at the server, so its tools may still run."
        if self.status == "stopped" and self.source == "inherited" and self.elsewhere:
            return "This turn had not ended, and cannot go on here. Send a new message."
        if self.status == "stopped":
            return "Stopped."
        if (self.status, self.source) != ("completed", "live"):
            return None
        if logins := logins_for(self.calls.values(), None):
            return how_to_sign_in(logins)
        last = self.parts[-1] if self.parts else None
        if isinstance(last, Call) and not (last.returned or last.hosted or last.approval):
            return (
                f"The agent ended with its call to {last.name} unanswered, so it may have paused. "
                "For a card, pass its graph or agent itself as the target, or have it yield an "
                "`mcp_approval_request` item."
            )
        if self.calls or self.text.strip() or self.artifacts:
            return self.files_note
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

    @property
    def time_to_first_token(self) -> float | None:
        if self.first_token_at is None or self.source not in ("live", "inherited"):
            return None
        return self.first_token_at - self.started_at

    @property
    def duration(self) -> float | None:
        spans = [run.ended_at - run.started_at for run in self.runs if run.ended_at]
        return sum(spans) if spans else None

    @property
    def tokens(self) -> ev.TokensUsed | None:
        counts = [run.trace.tokens for run in self.runs if run.trace and run.trace.tokens]
        if not counts or (self.usage and self.usage.input + self.usage.output):
            return self.usage
        return ev.TokensUsed(*map(sum, zip(*counts, strict=True)))

    @property
    def feedback_service(self) -> str:
        """The name of what stores the turn's feedback."""
        return self.rateable.service if self.rateable else "MLflow"

    @property
    def feedback_state(self) -> ev.FeedbackState | None:
        rating = self.rating
        if self.feedback_progress or rating is None:
            return self.feedback_progress
        if rating.error:
            return ev.FeedbackState("failed", rating.error)
        if (rating.value, rating.comment, rating.correction) == (None, None, None):
            return None
        service = self.feedback_service
        if rating.saved:
            place = service if self.rateable else f"the trace in {service}"
            return ev.FeedbackState("saved", f"Saved to {place}.")
        if self.rateable or any(run.trace_id for run in self.runs):
            return ev.FeedbackState(
                "kept", f"Kept in the conversation, but not stored in {service}."
            )
        return ev.FeedbackState(
            "kept", "Kept in the conversation. It has no trace to be stored on."
        )

    def _joined(self, kind: str) -> str:
        texts = (p.text for p in self.parts if isinstance(p, Text) and p.kind == kind)
        return "\n\n".join(filter(None, texts))


class ConversationState(Struct, frozen=True, gc=False):
    """Every turn. One that has not changed is the same object from one state to the next.

    Attributes:
        active: The turn that ran last: the newest, unless an older one was rejoined.
        moved_to: The id under which the server continues the conversation, if it has changed.
    """

    turns: tuple[TurnState, ...]
    active: TurnState | None
    instructions: tuple[ev.Instructed, ...]
    actor: str | None
    moved_to: str | None

    @property
    def pending(self) -> list[Call]:
        """The calls that wait for a decision."""
        if self.active is None or self.active.status != "interrupted":
            return []
        return [call for call in self.active.open_calls if call.decision is None]

    @property
    def is_begun(self) -> bool:
        """Whether it has a turn of its own."""
        return bool(self.turns) and not self.turns[-1].is_given

    def history_before(self, index: int, *, on_server: bool = False) -> tuple[TurnState, ...]:
        """The turns that the agent should see. One that it never took in is left out.

        A server that keeps the history has it all once a turn has reached it, so that one turn
        stands for the rest.
        """
        for earlier in reversed(range(index)) if on_server else ():
            if self.turns[earlier].was_sent and not self.turns[earlier].is_given:
                return (self.turns[earlier],)
        return tuple(
            turn
            for turn in self.turns[:index]
            if not turn.superseded and (turn.parts or turn.reached or turn.status == "completed")
        )

    def calls_that_ran(self, index: int | None, proposed: Sequence[Call] = ()) -> list[Call]:
        """The calls that may have run in a turn and in those that it retries, oldest first.

        In a turn that went on elsewhere, any of the `proposed` ones may have.
        """
        calls: list[Call] = []
        while index is not None:
            turn = self.turns[index]
            unseen = [replace(c, started_at=turn.started_at) for c in proposed if turn.elsewhere]
            ran = (c for c in turn.tool_calls if c.may_have_run and not is_consent(c.output))
            calls[:0] = [*unseen, *ran]
            index = self.retried_by(turn)
        return calls

    def retried_by(self, turn: TurnState) -> int | None:
        """A server keeps no note of a retry, so there a prompt that is repeated counts as one."""
        if turn.source != "server":
            return turn.retries
        before = next((t for t in reversed(self.turns[: turn.index]) if not t.superseded), None)
        return before.index if before and before.prompt == turn.prompt else None

    def backend_state(self, index: int) -> Any:
        """What the backend saved last, up to this turn and in no turn that was replaced.

        An inherited turn's does not count: it may name the other conversation's thread.
        """
        turns = map(self.turns.__getitem__, reversed(range(index + 1)))
        own = (turn for turn in turns if not (turn.superseded or turn.is_given))
        saved = next((turn.backend_state for turn in own if turn.backend_state), None)
        return saved and saved.state
