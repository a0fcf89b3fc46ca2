"""The events that a conversation is a log of. Their names and fields are the saved format."""

from __future__ import annotations

import re
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from .content import Content, FileContent, text_in
from .decisions import Decision

Status = Literal["running", "interrupted", "completed", "failed", "stopped"]
Source = Literal["live", "history", "server", "inherited"]
"""Where a turn is from: this session, `history=`, the server's record or another conversation."""


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()


# Events form no cycles. Tracking each delta would set off full collections in a large kernel.
class _Event(Struct, frozen=True, tag=_snake_case, omit_defaults=True, gc=False):
    """The base of every event."""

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
    """The server continues the conversation under another id.

    With `renames`, the server chooses its conversations' ids, so this is the session's from now on.
    """

    conversation_id: str
    renames: bool = False


class FileStored(_Event, frozen=True):
    """The bytes of a file, kept once however many turns refer to it."""

    digest: str
    data: bytes


class Unrecognized(_Event, frozen=True):
    """A line of a kind that a later release wrote. It is saved again as it is."""

    fields: dict[str, Any]


# What the client did.


class Asked(_Event, frozen=True):
    """A turn begins. Turns from `replaces` on are left out of the history from now on.

    `retries` is the turn whose prompt it asks again.
    """

    content: tuple[Content, ...]
    input: Any = None
    source: Source = "live"
    replaces: int | None = None
    retries: int | None = None

    @property
    def prompt(self) -> str:
        return text_in(self.content)


class Started(_Event, frozen=True):
    """A run begins: the prompt, or the decisions made since the last run, will be sent."""

    run_id: str


class Sending(_Event, frozen=True):
    """The request leaves next. `outlives` means that hanging up does not end the run.

    `handle` finds the request again. If that carries decisions, the server takes it only once under
    this id. `cancellable` means that Stop can end the run at the server.
    """

    handle: str | None = None
    outlives: bool = False
    cancellable: bool = False


class Rejoining(_Event, frozen=True):
    """The client returns to a run that it had left."""


class Decided(_Event, frozen=True):
    """A decision on the call with this `key`; None takes back one that has not been sent."""

    key: str
    decision: Decision | None
    by: str
    name: str = ""
    arguments: Any = None


class RanBefore(_Event, frozen=True):
    """The call with this `key` is left to a person, as its tool ran in a turn that is retried.

    `returned` is False if no result came then, so that the tool only may have run.
    """

    key: str
    ran_at: float
    returned: bool


class Ended(_Event, frozen=True):
    """The turn stops running.

    `unsent` means that the agent certainly did not act on the run, and `reached` that it probably
    did. `detached` means that the run may go on at the server, and `elsewhere` that another copy
    of the conversation may have carried the turn further.
    """

    status: Status
    error: str | None = None
    unsent: bool = False
    detached: bool = False
    reached: bool = False
    elsewhere: bool = False


class Rated(_Event, frozen=True):
    """The person's feedback on a turn. It replaces any earlier one.

    `assessments` gives the ids of MLflow's copies on `trace_id` by their names, and `saved` says
    that they are up to date. `error` says why they may not be.
    """

    value: bool | None = None
    comment: str | None = None
    correction: str | None = None
    by: str = ""
    trace_id: str | None = None
    assessments: dict[str, str] = field(default_factory=dict)
    saved: bool = False
    error: str | None = None


# What the agent did.


class Accepted(_Event, frozen=True):
    """The server holds the run, and `handle` finds it again."""

    handle: str


class Rateable(_Event, frozen=True):
    """The agent's own `service`, such as "Genie", takes feedback on the turn under `handle`."""

    service: str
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


class TextWithdrawn(_Event, frozen=True):
    """The unfinished message with this id was no answer. It follows again as reasoning.

    With `rewritten`, the message was finished, and its new text follows.
    """

    id: str | None = None
    rewritten: bool = False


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
    """A tool call. `hosted` marks one that the model's provider ran, such as a web search.

    `featured` marks one whose result is part of the answer, and so is shown without a click.
    `id` is the server's, which may be reused or missing. `key` is the call's one name in the
    conversation: a backend leaves it out, and the session fills it in.
    """

    id: str
    name: str
    arguments: Any
    hosted: bool = False
    key: str = ""
    featured: bool = False


class ToolReturned(_Event, frozen=True):
    """The result of the oldest call with this `id` that has none.

    With a `handle`, the server has more of the result, and can be asked for it under that name.
    `files` came with the result, beside any within `output`.
    """

    id: str
    output: Any
    failed: bool = False
    name: str | None = None
    key: str = ""
    handle: str | None = None
    files: tuple[FileContent, ...] = ()


class ResultRevised(_Event, frozen=True):
    """A fuller result for the latest call with this `id`. It replaces the one that it had."""

    id: str
    output: Any
    handle: str | None = None


class ApprovalRequested(_Event, frozen=True):
    """A call waits. `wire` holds whatever the backend must send back with the decision."""

    id: str
    name: str
    arguments: Any
    allowed: tuple[str, ...]
    description: str | None = None
    is_question: bool = False
    wire: Any = None
    key: str = ""


class FileProduced(_Event, frozen=True):
    """A file from the model, or from the call with this `key`."""

    file: FileContent
    key: str | None = None


class StateSaved(_Event, frozen=True):
    """Any JSON that the backend needs in later runs. It gets the latest as `request.state`."""

    state: Any


class Stepped(_Event, frozen=True):
    """A graph's state after these nodes ran, or after its input if there are none.

    `changes` is a delta from the step before in the same `graph`. A subgraph's first is from the
    outer graph's state, and that one's first is from what the run `base` saved.
    """

    nodes: tuple[str, ...]
    changes: Any
    base: str | None = None
    graph: str = ""
    agent: str | None = None


class Cited(_Event, frozen=True):
    """A source of the answer."""

    title: str
    url: str | None = None


class Suggested(_Event, frozen=True):
    """Prompts that the agent offers to go on with. They replace any earlier ones of the turn."""

    prompts: tuple[str, ...]


class TokensUsed(_Event, frozen=True):
    """The tokens of one model call. A turn adds them up."""

    input: int
    output: int


class CustomOutputs(_Event, frozen=True):
    """The agent's `custom_outputs`. Dicts are merged, and anything else replaces the last."""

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
    | FileStored
    | Unrecognized
    | Asked
    | Started
    | Sending
    | Rejoining
    | Decided
    | RanBefore
    | Ended
    | Rated
    | Accepted
    | Rateable
    | TextDelta
    | TextDone
    | TextWithdrawn
    | ReasoningDelta
    | ReasoningDone
    | HandedOver
    | ToolCalled
    | ToolReturned
    | ResultRevised
    | ApprovalRequested
    | FileProduced
    | StateSaved
    | Stepped
    | Cited
    | Suggested
    | TokensUsed
    | CustomOutputs
    | Traced
    | Restarted
    | Rewound
    | Unknown
)


# Signals say what goes on right now. They are folded like events, but never logged.


class Waiting(Struct, frozen=True):
    """What the client waits for, such as "Reconnecting"; None once it waits no more."""

    activity: str | None


class Working(Struct, frozen=True):
    """What the agent is busy with. It is shown whenever the client waits for nothing else."""

    step: str | None


class PolicyFailed(Struct, frozen=True):
    """The policy raised over the call with this `key`, which goes on waiting."""

    key: str
    note: str


class FeedbackState(NamedTuple):
    """Where a turn's feedback is, and a sentence that says so.

    >>> turn.feedback(True).state
    'saved'
    """

    state: Literal["saving", "saved", "kept", "failed"]
    message: str


class FeedbackProgressed(Struct, frozen=True):
    """The turn's feedback is being saved; None once it is settled."""

    progress: FeedbackState | None


class TraceAttached(Struct, frozen=True):
    """The run's whole trace came with its answer, as Model Serving's do."""

    trace: Any


class FilesLeftOut(Struct, frozen=True):
    """The request had no room for some earlier files. `note` says which."""

    note: str


Signal = Waiting | Working | PolicyFailed | FeedbackProgressed | TraceAttached | FilesLeftOut

CallEvent = ToolCalled | ApprovalRequested | ToolReturned
"""The events to which the conversation adds their call's key."""

Output = Event | Signal
"""What a backend yields."""

Entry = tuple[int | None, float, Event]
"""One line of the log: the turn's index, the time in epoch seconds, and the event."""
