"""What stands around the turns: the agent, the lists and the forms."""

from __future__ import annotations

from typing import Any, Literal

from ...conversation.events import Status
from .data import Data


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


class Variable(Data, frozen=True):
    """A variable of the notebook that can be attached."""

    name: str
    kind: Literal["table", "figure", "image"]


class CopyOutput(Data, frozen=True):
    """The static copy, as a notebook's output."""

    version: int
    data: dict[str, str]
    metadata: dict[str, Any]
