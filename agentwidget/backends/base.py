"""What a backend is given, and what it must do."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from ..conversation.events import Event, Instructed
from ..conversation.turn import Run, Turn
from ..transport.control import Control
from .options import Options

if TYPE_CHECKING:
    from ..workspace.traces import TraceStore


@dataclass(frozen=True)
class Request:
    """One run to start, or to rejoin if `run.sent` is already true."""

    run: Run
    turn: Turn
    earlier: Sequence[Turn]
    instructions: Sequence[Instructed]
    session_id: str
    moved_to: str | None
    actor: str | None
    options: Options
    control: Control


class Backend(Protocol):
    def run(self, request: Request) -> Iterator[Event]:
        """Yield `Sending` before anything leaves, then the run's events.

        Returning means that the run completed or paused. Anything else raises an `AgentError`.
        """


@dataclass(kw_only=True)
class Agent:
    """A target once it has been found: its backend, and what is known about it."""

    backend: Backend
    name: str
    kind: str
    """What it is, in words for the header."""
    protocol: str | None = None
    modes: Sequence[str] = ("stream",)
    keeps_history: bool = False
    takes_input: bool = False
    """Whether it has a use for a raw `input`."""
    intro: str | None = None
    suggestions: Sequence[str] = ()
    models: Sequence[str] = ()
    links: dict[str, str] = field(default_factory=dict)
    user: str | None = None
    recall: Callable[[str], list[Event]] | None = None
    """The events of a conversation that the server holds under a session id."""
    open_traces: Callable[[], TraceStore | None] = lambda: None
    close: Callable[[], None] = lambda: None
