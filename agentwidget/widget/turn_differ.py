"""Compares a turn with what the page has been told of it, so that only the difference is sent."""

from __future__ import annotations

from ..conversation.parts import Artifact, Call, Text
from ..conversation.state import TurnState
from ..render.display import call_state
from .call_view import call_view
from .file_view import file_view
from .protocol import (
    Append,
    CallPart,
    FilePart,
    PanePatch,
    Part,
    ReasoningPart,
    SetHead,
    SetPart,
    TextPart,
    TurnView,
)
from .views import head_view


class TurnDiffer:
    """The page's copy of one turn. A part that has not changed is the same object as before."""

    def __init__(self, pane: int, turn: TurnState) -> None:
        self._pane = pane
        self._turn = turn
        self.view = TurnView(head_view(turn), [_part_view(part, turn) for part in turn.parts])

    def changes(self, turn: TurnState, *, is_text_only: bool = False) -> list[PanePatch]:
        """The patches that bring the page's copy up to this state of the turn.

        If only deltas have come, calls stay as they are, and so does all of the head but its count.
        """
        if turn is self._turn:
            return []
        patches: list[PanePatch] = []
        told, views = self._turn.parts, self.view.parts[: len(turn.parts)]
        for index, part in enumerate(turn.parts):
            old = views[index] if index < len(told) else None
            if old and part is told[index] and (is_text_only or _has_state(old, part, turn)):
                continue
            views[index : index + 1] = [new := _part_view(part, turn)]
            if new == old:
                continue
            if isinstance(old, TextPart) and isinstance(new, TextPart) and _extends(new, old):
                added = new.text[len(old.text) :]
                patches.append(Append(self._pane, turn.index, index, added, new.done))
            else:
                patches.append(SetPart(self._pane, turn.index, index, new))
        head = self.view.head
        if not (is_text_only and len(views) == len(told)) and head != (head := head_view(turn)):
            patches.append(SetHead(self._pane, turn.index, head))
        self._turn, self.view = turn, TurnView(head, views)
        return patches


def _has_state(view: Part, part: object, turn: TurnState) -> bool:
    """A call's state also depends on its turn's."""
    if isinstance(view, CallPart) and isinstance(part, Call):
        return view.state == call_state(part, turn)
    return True


def _part_view(part: Text | Call | Artifact, turn: TurnState) -> Part:
    if isinstance(part, Text):
        return (TextPart if part.kind == "text" else ReasoningPart)(
            part.agent, part.text, part.done
        )
    if isinstance(part, Artifact):
        return FilePart(part.agent, file_view(part.file))
    return call_view(part, call_state(part, turn))


def _extends(new: TextPart, old: TextPart) -> bool:
    return (type(new), new.agent) == (type(old), old.agent) and new.text.startswith(old.text)
