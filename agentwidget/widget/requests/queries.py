"""The requests that only read."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from ..protocol.data import Data
from .base import BaseRequest, Count


class Sync(BaseRequest, frozen=True):
    """Asks for whatever follows a number, or for everything."""

    after: int | None


class Query(BaseRequest, frozen=True):
    """A request that only reads. It may be slow, so it is answered from a thread."""

    id: str


class Agents(Query, frozen=True):
    """Asks for the workspace's agents."""


class Copy(Query, frozen=True):
    """Asks for the static copy as of now, unless that is the version that the page has."""

    version: Count


class Chunk(Query, frozen=True):
    """Asks for a part of the front end."""

    name: Annotated[str, Meta(pattern="^[a-z-]+$")]


class Variables(Query, frozen=True):
    """Asks for the notebook's tables and figures."""


class Attach(Query, frozen=True):
    """Asks for one of those as a file, which is kept under `key` as an upload is."""

    key: str
    name: str


class Read(Query, frozen=True):
    """Asks for a piece of a file."""

    digest: str
    start: Count
    size: Count


class Find(Query, frozen=True):
    """Asks for the kept conversations, and for the open one's turns, that have these words."""

    search: str


class Differences(Query, frozen=True):
    """Asks where the columns differ: on one prompt, or with no `round`, on all."""

    round: int | None = None


class PaneQuery(Query, frozen=True):
    """A query about one pane's session."""

    pane: int


class Earlier(PaneQuery, frozen=True):
    """Asks for some turns before an index, or for all of those back `to` another."""

    before: Count
    to: Count | None = None


class Call(PaneQuery, frozen=True):
    """Asks for more of a call."""

    turn: Count
    key: str
    room: Count


class Fetch(PaneQuery, frozen=True):
    """Asks the server for the rest of a call's result, which then comes as a patch."""

    turn: Count
    key: str


class Held(PaneQuery, frozen=True):
    """Asks for the conversations that the agent's server holds."""


class Reopen(PaneQuery, frozen=True):
    """Asks for one of those, whose turns then come as patches to this empty pane."""

    session_id: str


class Settings(PaneQuery, frozen=True):
    """Asks for the settings."""


class Export(PaneQuery, frozen=True):
    """Asks for the conversation as a file."""

    format: Literal["markdown", "html", "test"]


class Timeline(PaneQuery, frozen=True):
    """Asks for a turn's waterfalls."""

    turn: Count


class Span(PaneQuery, frozen=True):
    """Asks for a span's details."""

    turn: Count
    run: Count
    span: str


class Inspect(PaneQuery, frozen=True):
    """Asks for a turn's requests and events."""

    turn: Count


class Events(PaneQuery, frozen=True):
    """Asks for more of a run's raw events."""

    turn: Count
    run: Count
    start: Count


class InCall(Data, frozen=True, tag_field="in", tag="call"):
    """The table that is a call's result."""

    turn: Count
    key: str


class InFile(Data, frozen=True, tag_field="in", tag="file"):
    """The table in a CSV file."""

    digest: str


class InAnswer(Data, frozen=True, tag_field="in", tag="answer"):
    """A Markdown table, by its position among those of a text, and how many rows it has."""

    turn: Count
    part: Count
    position: Count
    rows: Count


TableSource = InCall | InFile | InAnswer


class Sort(Data, frozen=True):
    """The order of a table's rows."""

    column: Count
    descending: bool


class TableQuery(PaneQuery, frozen=True):
    """A query about a table, with its rows in this order."""

    source: TableSource
    sort: Sort | None


class TableRows(TableQuery, frozen=True):
    """Asks for a page of rows, in about `room` characters."""

    start: Count
    size: Annotated[int, Meta(ge=0, le=1000)]
    room: Count


class TableOrder(TableQuery, frozen=True):
    """Asks for the rows' positions."""


class TableText(TableQuery, frozen=True):
    """Asks for the whole table as text for a spreadsheet."""

    delimiter: Literal[",", "\t"]


class TableVariable(TableQuery, frozen=True):
    """Asks for the table as a DataFrame in a new variable, and for its name."""


AnyQuery = (
    Agents
    | Find
    | Copy
    | Chunk
    | Variables
    | Attach
    | Read
    | Differences
    | Earlier
    | Call
    | Fetch
    | Held
    | Reopen
    | Settings
    | Export
    | Timeline
    | Span
    | Inspect
    | Events
    | TableRows
    | TableOrder
    | TableText
    | TableVariable
)
