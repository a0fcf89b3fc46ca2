"""A turn as the page draws it. Values travel as text, because JavaScript rounds numbers."""

from __future__ import annotations

from typing import Literal

from ...conversation.events import Status
from ...render.display import CallState
from .data import Data

DecisionKind = Literal["approve", "edit", "reject", "respond"]
FieldKind = Literal["string", "number", "boolean", "list", "dict", "any"]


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
