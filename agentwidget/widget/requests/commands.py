"""The requests that change something."""

from __future__ import annotations

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType, field

from ..protocol.data import Data
from ..protocol.turns import DecisionKind
from .base import BaseRequest, Count


class Command(BaseRequest, frozen=True):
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


AnyCommand = (
    Send
    | Offer
    | Upload
    | Discard
    | New
    | Switch
    | Open
    | Rename
    | Delete
    | Fork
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
)
