"""The changes that the kernel sends, and the messages that carry them."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import field

from .data import Data
from .panels import Agent, KeptView, Origin, OtherConversation, Round
from .turns import Head, Part, TurnView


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
