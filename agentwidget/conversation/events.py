"""The events that a conversation is a log of. Their names and fields are the saved format."""

from __future__ import annotations

import re
from typing import Any, Literal

from msgspec import Struct, field

from .decisions import Decision

Status = Literal["running", "interrupted", "completed", "failed", "stopped"]
Source = Literal["live", "history", "server"]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


# Events form no cycles. Tracking each delta would set off full collections in a large kernel.
class _Event(Struct, frozen=True, tag=_snake_case, omit_defaults=True, gc=False):
    @property
    def type(self) -> str:
        """The class's name in snake case, such as "text_delta"."""
        return str(self.__struct_config__.tag)


# About the whole conversation.


class Instructed(_Event, frozen=True):
    """A system message from `history`."""

    role: str
    content: str


class Identified(_Event, frozen=True):
    """Whom the agent is told that it talks to. It never changes afterwards."""

    actor: str


class Moved(_Event, frozen=True):
    """The server continues the conversation under another id."""

    conversation_id: str


# What the client did.


class Asked(_Event, frozen=True):
    """A turn begins. Turns from `replaces` on are left out of the history from now on."""

    prompt: str
    input: Any = None
    source: Source = "live"
    replaces: int | None = None


class Started(_Event, frozen=True):
    """A run begins: the prompt, or the decisions made since the last run, will be sent."""

    run_id: str


class Sending(_Event, frozen=True):
    """The request leaves next. `outlives` means that hanging up does not end the run."""

    handle: str | None = None
    outlives: bool = False


class Rejoining(_Event, frozen=True):
    """The client returns to a run that it had left."""


class Decided(_Event, frozen=True):
    """A decision on the call at `part`; None takes back one that has not been sent."""

    part: int
    decision: Decision | None
    by: str
    name: str = ""
    arguments: Any = None


class Ended(_Event, frozen=True):
    """The turn stops running. `detached` means that the run may go on at the server."""

    status: Status
    error: str | None = None
    unsent: bool = False
    detached: bool = False


class Rated(_Event, frozen=True):
    """The person's feedback on a turn. It replaces any earlier one.

    `assessments` gives the ids of MLflow's copies on `trace_id` by their names, and `saved` says
    that they are up to date.
    """

    value: bool | None = None
    comment: str | None = None
    correction: str | None = None
    by: str = ""
    trace_id: str | None = None
    assessments: dict[str, str] = field(default_factory=dict)
    saved: bool = False


# What the agent did.


class Accepted(_Event, frozen=True):
    """The server holds the run, and `handle` finds it again."""

    handle: str


class TextDelta(_Event, frozen=True):
    """More of the answer."""

    text: str
    id: str | None = None


class TextDone(_Event, frozen=True):
    """A whole message. It replaces its own deltas."""

    text: str
    id: str | None = None
    agent: str | None = None


class ReasoningDelta(_Event, frozen=True):
    """More of the model's reasoning."""

    text: str
    id: str | None = None


class ReasoningDone(_Event, frozen=True):
    """A whole piece of reasoning. It replaces its own deltas."""

    text: str
    id: str | None = None


class HandedOver(_Event, frozen=True):
    """What follows comes from this sub-agent."""

    agent: str


class ToolCalled(_Event, frozen=True):
    id: str
    name: str
    arguments: Any


class ToolReturned(_Event, frozen=True):
    id: str
    output: Any
    failed: bool = False
    name: str | None = None


class ApprovalRequested(_Event, frozen=True):
    """A call waits. `wire` holds whatever the backend must send back with the decision."""

    id: str
    name: str
    arguments: Any
    allowed: tuple[str, ...]
    description: str | None = None
    is_question: bool = False
    wire: Any = None


class Cited(_Event, frozen=True):
    title: str
    url: str | None = None


class TokensUsed(_Event, frozen=True):
    input: int
    output: int


class CustomOutputs(_Event, frozen=True):
    value: Any


class Traced(_Event, frozen=True):
    """A run's trace. `run` is left out for the current one.

    `match` says how it was found. With "session" there is no id, and `url` lists the session's
    traces. `tokens` are the trace's totals, in and out.
    """

    trace_id: str | None
    experiment: str | None = None
    url: str | None = None
    run: int | None = None
    match: Literal["id", "time", "session"] = "id"
    tokens: tuple[int, int] | None = None


class Restarted(_Event, frozen=True):
    """The server crashed and began another attempt; unfinished text is void."""


class Rewound(_Event, frozen=True):
    """The run is read again from its first event."""


class Unknown(_Event, frozen=True):
    """Something that no backend understands, kept as it came."""

    data: Any


Event = (
    Instructed
    | Identified
    | Moved
    | Asked
    | Started
    | Sending
    | Rejoining
    | Decided
    | Ended
    | Rated
    | Accepted
    | TextDelta
    | TextDone
    | ReasoningDelta
    | ReasoningDone
    | HandedOver
    | ToolCalled
    | ToolReturned
    | ApprovalRequested
    | Cited
    | TokensUsed
    | CustomOutputs
    | Traced
    | Restarted
    | Rewound
    | Unknown
)

Entry = tuple[int | None, float, Event]
"""One line of the log: the turn's index, the time in epoch seconds, and the event."""
