"""What the page has been told about a turn, so that only the difference is sent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..conversation.display import call_state
from ..conversation.parts import Text, ToolCall
from ..conversation.turn import Turn
from .call_view import call_view
from .views import turn_view
from .wire import Patch


@dataclass(slots=True)
class _ToldText:
    source: Text
    chunks: list[str]
    """The part's own list, which the fold replaces whenever it does more than append."""
    count: int
    done: bool
    agent: str | None

    @property
    def view(self) -> dict[str, Any]:
        text = "".join(self.chunks[: self.count])
        return {"kind": self.source.kind, "agent": self.agent, "text": text, "done": self.done}


@dataclass(slots=True)
class _ToldCall:
    source: ToolCall
    revision: int
    view: dict[str, Any]


class Mirror:
    """Call every method under the ledger's lock."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._head = turn_view(turn)
        self._parts = [self._tell(part) for part in turn.parts]

    @property
    def view(self) -> dict[str, Any]:
        return {"head": self._head, "parts": [told.view for told in self._parts]}

    def changes(self) -> Iterator[Patch]:
        turn, parts = self._turn, self._parts
        del parts[len(turn.parts) :]
        for index, part in enumerate(turn.parts):
            told = parts[index] if index < len(parts) else None
            if isinstance(told, _ToldCall) and told.source is part:
                state = call_state(told.source, turn)
                if told.revision == part.revision and told.view["state"] == state:
                    continue
            elif isinstance(told, _ToldText) and told.chunks is getattr(part, "chunks", None):
                yield from self._appended(told, index)
                continue
            parts[index : index + 1] = [self._tell(part)]
            yield {"op": "part", "index": index, "part": parts[index].view}
        if (head := turn_view(turn)) != self._head:
            self._head = head
            yield {"op": "head", "head": head}

    def _appended(self, told: _ToldText, index: int) -> Iterator[Patch]:
        if told.count < len(told.chunks) or told.done != told.source.done:
            text = "".join(told.chunks[told.count :])
            told.count, told.done = len(told.chunks), told.source.done
            yield {"op": "append", "index": index, "text": text, "done": told.done}

    def _tell(self, part: Text | ToolCall) -> _ToldText | _ToldCall:
        if isinstance(part, Text):
            return _ToldText(part, part.chunks, len(part.chunks), part.done, part.agent)
        return _ToldCall(part, part.revision, call_view(part, call_state(part, self._turn)))
