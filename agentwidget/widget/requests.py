"""What the page may ask for. js/src/protocol.ts has the typed twins."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct


class _Request(Struct, frozen=True, tag=str.lower, rename="camel"):
    pass


class Sync(_Request, frozen=True):
    after: int | None


class Command(_Request, frozen=True):
    """Changes something. It acts once, however often its id arrives."""

    id: str


class Send(Command, frozen=True):
    text: str
    panes: list[int]
    replaces: int | None = None


class New(Command, frozen=True):
    target: str | None = None


class Switch(Command, frozen=True):
    to: int


class Continue(Command, frozen=True):
    pass


class PaneCommand(Command, frozen=True):
    pane: int


class Connect(PaneCommand, frozen=True):
    pass


class Stop(PaneCommand, frozen=True):
    turn: int


class Retry(PaneCommand, frozen=True):
    turn: int


class Rejoin(PaneCommand, frozen=True):
    turn: int


class Choice(Struct, frozen=True, rename="camel"):
    ticket: str
    decision: Literal["approve", "edit", "reject", "respond"]
    text: str = ""
    edits: dict[str, str] = {}
    always: bool = False
    as_json: bool = False


class Decide(PaneCommand, frozen=True):
    choices: list[Choice]


class Undo(PaneCommand, frozen=True):
    ticket: str


class Revoke(PaneCommand, frozen=True):
    name: str


class Configure(PaneCommand, frozen=True):
    mode: str
    model: str
    custom_inputs: str


class Rate(PaneCommand, frozen=True):
    turn: int
    value: bool | None
    comment: str | None
    correction: str | None


class Query(_Request, frozen=True):
    """Only reads. It may be slow, so it is answered from a thread."""

    id: str


class Agents(Query, frozen=True):
    pass


class Chunk(Query, frozen=True):
    name: Literal["math"]


class Differences(Query, frozen=True):
    round: int


class PaneQuery(Query, frozen=True):
    pane: int


class Earlier(PaneQuery, frozen=True):
    before: int


class Call(PaneQuery, frozen=True):
    turn: int
    index: int
    room: int


class Settings(PaneQuery, frozen=True):
    pass


class Export(PaneQuery, frozen=True):
    format: Literal["markdown", "html"]


class Timeline(PaneQuery, frozen=True):
    turn: int


class Span(PaneQuery, frozen=True):
    turn: int
    run: int
    span: str


class Inspect(PaneQuery, frozen=True):
    turn: int


class Events(PaneQuery, frozen=True):
    turn: int
    run: int
    start: int


Request = (
    Sync
    | Send
    | New
    | Switch
    | Continue
    | Connect
    | Stop
    | Retry
    | Rejoin
    | Decide
    | Undo
    | Revoke
    | Configure
    | Rate
    | Agents
    | Chunk
    | Differences
    | Earlier
    | Call
    | Settings
    | Export
    | Timeline
    | Span
    | Inspect
    | Events
)
