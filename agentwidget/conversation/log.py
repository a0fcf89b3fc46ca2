"""A conversation: the log of events, and the turns folded from it."""

from __future__ import annotations

from . import events as ev
from .exchange import KEPT_TURNS
from .fold import Fold
from .parts import ToolCall
from .turn import Desk, Turn


class Conversation:
    def __init__(self) -> None:
        self.log: list[ev.Entry] = []
        self.turns: list[Turn] = []
        self.instructions: list[ev.Instructed] = []
        self.actor: str | None = None
        self.moved_to: str | None = None
        self.active: Turn | None = None
        """The turn that ran last: the newest, unless an older one was rejoined."""
        self._folds: list[Fold] = []
        self._desk: Desk | None = None

    def attach(self, desk: Desk) -> None:
        self._desk = desk
        for turn in self.turns:
            turn.desk = desk

    def apply(self, entry: ev.Entry) -> ev.Entry:
        """Gives the entry as it is logged: a call's event gains its key."""
        index, at, event = entry
        if type(event) is ev.TextDelta and index is not None:
            self._folds[index].apply(event, at)
        else:
            if index is not None and index < len(self._folds):
                entry = (index, at, self._folds[index].keyed(event))
            self._route(*entry)
        self.log.append(entry)
        return entry

    def _route(self, index: int | None, at: float, event: ev.Event) -> None:
        match event:
            case ev.Instructed():
                self.instructions.append(event)
            case ev.Identified():
                self.actor = event.actor
            case ev.Moved():
                self.moved_to = event.conversation_id
            case ev.FileStored() | ev.Unrecognized():
                pass
            case ev.Asked():
                if index != len(self.turns):
                    raise ValueError("turns are out of order")
                for replaced in self.turns[index if event.replaces is None else event.replaces :]:
                    replaced.superseded = True
                self.active = Turn(index, event.prompt, at, event.input, event.source)
                self.active.desk = self._desk
                for run in self.turns[-KEPT_TURNS].runs if index >= KEPT_TURNS else ():
                    run.exchanges.clear()
                self.turns.append(self.active)
                self._folds.append(Fold(self.active))
            case _ if index is None:
                raise ValueError("the event names no turn")
            case _:
                self._folds[index].apply(event, at)
                if isinstance(event, ev.Rejoining):
                    self.active = self.turns[index]

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for a decision."""
        if self.active is None or self.active.status != "interrupted":
            return []
        return [call for call in self.active.open_calls if call.decision is None]

    def history_before(self, turn: Turn, *, on_server: bool = False) -> list[Turn]:
        """The turns that the agent should see. One that came to nothing is left out.

        A server that keeps the history has it all once a turn has reached it, so that one turn
        stands for the rest.
        """
        for index in reversed(range(turn.index)) if on_server else ():
            if (last := self.turns[index]).runs and last.runs[0].sent:
                return [last]
        return [
            earlier
            for earlier in self.turns[: turn.index]
            if not earlier.superseded and (earlier.parts or earlier.status == "completed")
        ]
