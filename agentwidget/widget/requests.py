"""What the page may ask for. js/src/protocol.ts is generated from it."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import UNSET, Meta, UnsetType, field

from .protocol import Data, DecisionKind

Count = Annotated[int, Meta(ge=0, le=2**53)]
"""An index or a size. Python would read a negative one from the end."""


class _Request(Data, frozen=True, tag=str.lower):
    """The base of every request."""


class Sync(_Request, frozen=True):
    """Asks for whatever follows a number, or for everything."""

    after: int | None


class Command(_Request, frozen=True):
    """A request that changes something. It acts once, however often its id arrives."""

    id: str


class Send(Command, frozen=True):
    """Sends a prompt, with the files that are `kept` of the turn it replaces, and `uploads`."""

    text: str
    panes: Annotated[list[int], Meta(min_length=1)]
    replaces: Count | None = None
    kept: list[Count] = field(default_factory=list)
    uploads: list[str] = field(default_factory=list)


class Offer(Command, frozen=True):
    """Names a file before it is read. `total` is its size with the draft's other files."""

    name: str
    size: Count
    total: Count


class Upload(Command, frozen=True):
    """Adds the next piece of a file. The reply to the last one is the file."""

    key: str
    name: str
    size: Count
    start: Count
    data: bytes


class Discard(Command, frozen=True):
    """Frees attachments that will not be sent."""

    keys: list[str]


class New(Command, frozen=True):
    """Starts a conversation, with this agent or another."""

    target: str | None = None


class Switch(Command, frozen=True):
    """Shows another conversation."""

    to: int


class Open(Command, frozen=True):
    """Shows a kept conversation."""

    name: str


class Rename(Command, frozen=True):
    """Gives a kept conversation a title."""

    name: str
    title: str


class Delete(Command, frozen=True):
    """Deletes a kept conversation."""

    name: str


class Continue(Command, frozen=True):
    """Goes on with a rerun."""


class PaneCommand(Command, frozen=True):
    """A command to one pane's session."""

    pane: int


class Connect(PaneCommand, frozen=True):
    """Looks for the agent again."""


class Stop(PaneCommand, frozen=True):
    """Stops a turn."""

    turn: Count


class Retry(PaneCommand, frozen=True):
    """Asks a turn's prompt again."""

    turn: Count


class Rejoin(PaneCommand, frozen=True):
    """Returns to a turn's run."""

    turn: Count


class Fork(PaneCommand, frozen=True):
    """Starts a conversation with the turns before this one, with this agent or another.

    The turn's files are kept under `keys`, as uploads are.
    """

    turn: Count
    target: str | None = None
    keys: list[str] = field(default_factory=list)


class Choice(Data, frozen=True):
    """What a card decides about the call with this `key`, as it was at this `revision`."""

    key: str
    decision: DecisionKind
    revision: int | None = None
    text: str = ""
    edits: dict[str, str] = field(default_factory=dict)
    always: bool = False
    as_json: bool = False


class Decide(PaneCommand, frozen=True):
    """Decides calls."""

    choices: list[Choice]


class Undo(PaneCommand, frozen=True):
    """Takes back a decision."""

    key: str


class Revoke(PaneCommand, frozen=True):
    """Ends a tool's "always allow"."""

    name: str


class Configure(PaneCommand, frozen=True):
    """Changes the settings. `system` and `parameters` stay as they are if they are None."""

    mode: str
    model: str
    custom_inputs: str
    system: str | None = None
    parameters: str | None = None


class Rate(PaneCommand, frozen=True):
    """Gives feedback. What is left out stays as it is."""

    turn: Count
    value: bool | UnsetType | None = UNSET
    comment: str | UnsetType | None = UNSET
    correction: str | UnsetType | None = UNSET


class Query(_Request, frozen=True):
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


Request = (
    Sync
    | Send
    | Offer
    | Upload
    | Discard
    | New
    | Switch
    | Open
    | Rename
    | Delete
    | Fork
    | Find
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
