"""What the kernel tells the page. js/src/protocol.ts is generated from it."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct, field

from ..conversation.events import Status
from ..render.display import CallState

DecisionKind = Literal["approve", "edit", "reject", "respond"]
FieldKind = Literal["string", "number", "boolean", "list", "dict", "any"]


class Data(Struct, frozen=True, rename="camel"):
    """The base of everything on the wire."""


# What the page draws. Values travel as text, because JavaScript rounds numbers.


class TextPart(Data, frozen=True, tag_field="kind", tag="text"):
    """A message of the answer."""

    agent: str | None
    text: str
    done: bool


class ReasoningPart(TextPart, frozen=True, tag="reasoning"):
    """A piece of reasoning."""


class PictureView(Data, frozen=True):
    """How to draw a file. `mimeType` is what its bytes are, whatever it is called."""

    mime_type: str
    width: int
    height: int


class FileView(Data, frozen=True):
    """A file, without its bytes, which the page asks for by `digest`."""

    name: str
    mime_type: str
    size: int
    digest: str
    note: str | None
    table: TableResult | None
    picture: PictureView | None
    is_text: bool


class Variable(Data, frozen=True):
    """A variable of the notebook that can be attached."""

    name: str
    kind: Literal["table", "figure", "image"]


class FilePart(Data, frozen=True, tag_field="kind", tag="file"):
    """A file that is part of the answer."""

    agent: str | None
    file: FileView


class FieldSource(Data, frozen=True):
    """An argument's exact name and value, for editing."""

    name: str
    text: str


class Field(Data, frozen=True):
    """An argument, with unseen characters named between ⟦ and ⟧. `rest` counts what was cut."""

    name: str
    kind: FieldKind
    text: str
    rest: int
    was: str | None
    source: FieldSource | None


class TextResult(Data, frozen=True, tag="text"):
    """A tool's result as text."""

    text: str
    rest: int
    is_json: bool


class TableResult(Data, frozen=True, tag="table"):
    """Some rows of a table. `rest` counts the others, and `isCut` is about cells.

    `note` has the words around the table, and says what it lacks.
    """

    columns: list[str]
    rows: list[list[str | None]]
    rest: int
    is_cut: bool
    note: str | None
    numeric: list[bool]


class DraftDecision(Data, frozen=True):
    """A decision that was undone or could not be sent. `text` is its reason or response."""

    decision: DecisionKind
    text: str
    is_json: bool


class EarlierRun(Data, frozen=True):
    """When a retried call's tool last ran, in epoch seconds. It `returned`, or only may have."""

    at: float
    returned: bool


class Approval(Data, frozen=True):
    """A call's need for a decision. It is open until the decision has been sent."""

    is_open: bool
    revision: int
    can_undo: bool
    allowed: list[DecisionKind]
    description: str | None
    is_question: bool
    note: str | None
    decision: DecisionKind | None
    verdict: str | None
    said: str | None
    draft: DraftDecision | None
    ran_before: EarlierRun | None


class CallPart(Data, frozen=True, tag_field="kind", tag="call"):
    """A tool call. If it `isFeatured`, its result is part of the answer.

    `canFetch` says that the server has rows which are missing here.
    """

    key: str
    agent: str | None
    name: str
    state: CallState
    seconds: float | None
    summary: str
    fields: list[Field]
    result: TextResult | TableResult | None
    approval: Approval | None
    is_featured: bool
    can_fetch: bool
    files: list[FileView]


Part = TextPart | ReasoningPart | CallPart | FilePart


class Source(Data, frozen=True):
    """A citation."""

    title: str
    url: str | None


class SignInLink(Data, frozen=True):
    """A connection that a tool needs the user to sign in to."""

    connection: str | None
    url: str | None


class TraceLink(Data, frozen=True):
    """A run's trace, and how it was found."""

    id: str | None
    url: str | None
    match: Literal["id", "time", "session"]


class Tokens(Data, frozen=True):
    """A turn's token counts."""

    input: int
    output: int


class Rating(Data, frozen=True):
    """A person's feedback."""

    value: bool | None
    comment: str | None
    correction: str | None


class FeedbackStatus(Data, frozen=True):
    """Where the feedback is. `service` names what stores it."""

    state: Literal["saving", "saved", "kept", "failed"]
    message: str
    service: str


class Head(Data, frozen=True):
    """A turn, apart from its parts."""

    index: int
    prompt: str
    attachments: list[FileView]
    status: Status
    is_live: bool
    error: str | None
    notice: str | None
    sign_ins: list[SignInLink]
    activity: str | None
    is_superseded: bool
    can_rejoin: bool
    can_resend: bool
    can_rate: bool
    run_count: int
    part_count: int
    citations: list[Source]
    suggestions: list[str]
    traces: list[TraceLink]
    first_token_seconds: float | None
    seconds: float | None
    tokens: Tokens | None
    rating: Rating | None
    feedback: FeedbackStatus | None


class TurnView(Data, frozen=True):
    """A whole turn."""

    head: Head
    parts: list[Part]


class Agent(Data, frozen=True):
    """A pane, apart from its turns."""

    name: str
    kind: str | None
    intro: str | None
    suggestions: list[str]
    is_recording: bool
    lists_conversations: bool
    links: dict[str, str]
    is_connecting: bool
    failure: str | None
    problem: str | None
    always_allowed: list[str]
    revisable_from: int
    retry_warning: str | None


class OtherConversation(Data, frozen=True):
    """A conversation of the widget that is not on screen."""

    key: int
    name: str
    prompt: str
    turns: int
    status: Status


class KeptView(Data, frozen=True):
    """A conversation in the library. `pane` is its key, if it is open in this widget."""

    name: str
    title: str
    agent: str
    turns: int
    status: str
    updated: float
    pane: int | None
    excerpt: str | None = None


class FoundTurn(Data, frozen=True):
    """A turn of the open conversation that a search has found."""

    index: int
    excerpt: str


class Found(Data, frozen=True):
    """What a search finds, and how many more of each kind it has left out."""

    kept: list[KeptView]
    more_kept: int
    turns: list[FoundTurn]
    more_turns: int


class Origin(Data, frozen=True):
    """Where a conversation's first `turns` are from. `original` is a pane's key."""

    turns: int
    text: str
    original: int | None
    can_move: bool


class HeldConversation(Data, frozen=True):
    """A conversation that the agent's server holds. `began` is in epoch seconds."""

    session_id: str
    title: str
    began: float | None


class Round(Data, frozen=True):
    """A prompt that was compared. `runs` changes whenever a column runs again for it."""

    prompt: str
    is_over: bool
    runs: int


class SettingsView(Data, frozen=True):
    """What the settings form begins with. `system` and `parameters` are None if of no use."""

    mode: str
    modes: list[str]
    model: str
    models: list[str]
    system: str | None
    parameters: str | None
    custom_inputs: str
    session_id: str


class ListedAgent(Data, frozen=True):
    """A row of the picker."""

    name: str
    target: str
    kind: str
    state: str
    ready: bool
    description: str


class AgentList(Data, frozen=True):
    """A workspace's agents, and why some kinds are missing."""

    host: str
    agents: list[ListedAgent]
    problems: list[str]


# Patches, from the kernel.


class CopyOutput(Data, frozen=True):
    """The static copy, as a notebook's output."""

    version: int
    data: dict[str, str]
    metadata: dict[str, Any]


class _Patch(Data, frozen=True, tag_field="op"):
    """The base of every patch."""


class Shell(_Patch, frozen=True, tag="shell"):
    """Sets what stands around the panes.

    `last` is the conversation to offer, and `unkept` says why conversations are not being kept.
    """

    mode: Literal["chat", "pick", "compare", "rerun"]
    panes: list[int]
    others: list[OtherConversation]
    rounds: list[Round]
    problem: str | None
    origin: Origin | None = None
    keeps: bool = False
    last: KeptView | None = None
    unkept: str | None = None
    labels: list[str] = field(default_factory=list)
    """For each column of a comparison, what tells it from another of the same name."""


class SetPane(_Patch, frozen=True, tag="pane"):
    """Sets a whole pane."""

    pane: int
    agent: Agent
    turns: list[TurnView]


class SetAgent(_Patch, frozen=True, tag="agent"):
    """Sets a pane's agent."""

    pane: int
    agent: Agent


class AddTurn(_Patch, frozen=True, tag="turn"):
    """Adds the newest turn."""

    pane: int
    head: Head
    parts: list[Part]


class AddEarlier(_Patch, frozen=True, tag="earlier"):
    """Adds turns before the first one shown."""

    pane: int
    turns: list[TurnView]


class SetHead(_Patch, frozen=True, tag="head"):
    """Sets a turn's head, and drops the parts beyond its count."""

    pane: int
    turn: int
    head: Head


class SetPart(_Patch, frozen=True, tag="part"):
    """Sets a part, or adds the next one."""

    pane: int
    turn: int
    index: int
    part: Part


class Append(_Patch, frozen=True, tag="append"):
    """Adds to a text."""

    pane: int
    turn: int
    index: int
    text: str
    done: bool


class AddBytes(_Patch, frozen=True, tag="bytes"):
    """Gives a new picture unasked, because a page cannot ask while a cell is running."""

    digest: str
    data: bytes


class Reply(_Patch, frozen=True, tag="reply", omit_defaults=True):
    """Answers the request with this id."""

    id: str
    value: Any = None
    error: str | None = None


PanePatch = SetAgent | AddTurn | AddEarlier | SetHead | SetPart | Append
StatePatch = PanePatch | Shell | SetPane | AddBytes
Patch = StatePatch | Reply


class Message(Data, frozen=True):
    """The text between two numbers of the stream. With no `after`, a page may start from it."""

    after: int | None
    to: int
    text: str
