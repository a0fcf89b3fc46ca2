"""Puts a chat stream's tool calls together from their pieces."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...conversation.parts import as_text
from ...transport.json_access import dig, number_at, text_at
from .common_fields import arguments_of


@dataclass(slots=True)
class PartialCall:
    """A call, or a piece of one. An empty `id` or `name` has not arrived."""

    index: int | None
    id: str
    name: str
    arguments: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, piece: Any) -> PartialCall:
        tool = dig(piece, "function") or dig(piece, "custom")
        given = dig(tool, "arguments") or dig(tool, "input")
        return cls(
            number_at(piece, "index"),
            text_at(piece, "id") or "",
            text_at(tool, "name") or "",
            [as_text(given)] if given else [],
        )

    @property
    def has_whole_arguments(self) -> bool:
        may_be_whole = self.arguments and self.arguments[-1].rstrip().endswith(("}", "]"))
        return bool(may_be_whole) and not isinstance(arguments_of("".join(self.arguments)), str)


class CallAssembler:
    """The calls of one message. Servers leave out, repeat and renew both ids and indexes."""

    def __init__(self) -> None:
        self._calls: list[PartialCall] = []
        self._by_index: dict[int | None, PartialCall] = {}
        self._by_id: dict[tuple[int | None, str], PartialCall] = {}

    def add(self, piece: PartialCall, *, is_whole: bool) -> None:
        call = None if is_whole else self._continued_by(piece)
        if call is None:
            self._calls.append(call := piece)
        else:
            if piece.arguments and call.arguments == ["{}"]:  # A placeholder for what follows.
                call.arguments.clear()
            if not call.name.endswith(piece.name):  # A name may come in pieces, or on each piece.
                call.name = (
                    piece.name if piece.name.startswith(call.name) else call.name + piece.name
                )
            call.id = call.id or piece.id
            call.arguments += piece.arguments
        self._by_index[piece.index] = call
        if piece.id:
            self._by_id[piece.index, piece.id] = call

    def take(self) -> list[PartialCall]:
        calls, self._calls = self._calls, []
        self._by_index.clear()
        self._by_id.clear()
        return calls

    def _continued_by(self, piece: PartialCall) -> PartialCall | None:
        call = self._by_id.get((piece.index, piece.id)) or self._by_index.get(piece.index)
        if call is None:
            last = self._calls[-1] if self._calls else None
            is_bare = not piece.name and last and piece.id in ("", last.id)
            return last if last and is_bare and not last.has_whole_arguments else None
        if not (piece.name and call.name):
            return call
        has_other_id = bool(piece.id and call.id and piece.id != call.id)
        if call.has_whole_arguments:
            is_echo = piece.name == call.name and not piece.arguments and not has_other_id
            return call if is_echo else None
        if piece.name != call.name:
            is_unplaced = piece.index is None and not piece.id
            return None if has_other_id or is_unplaced or call.arguments else call
        return None if has_other_id and not (piece.arguments or call.arguments) else call
