"""The numbered stream of patches to the page. Not thread-safe: the publisher's lock guards it."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable
from itertools import islice

import msgspec

from .protocol import Message, Patch

# Databricks drops a message of over 5 MB, and a character may take six bytes.
_PIECE_CHARS = 250_000
_KEPT_CHARS = 1_000_000
_KEPT_PIECES = 5_000


def as_json(value: object) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except UnicodeError:  # Half an emoji goes as its JSON escape, and the page joins the halves.
        return json.dumps(msgspec.to_builtins(value))


class PatchStream:
    """A stream of text in numbered pieces, in which each line is a list of patches."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self.position = 0
        self._send = send
        self._kept: deque[str] = deque()
        self._kept_chars = 0

    def write(self, patches: list[Patch], *, afresh: bool = False) -> None:
        """`afresh` patches describe everything, so a page may start from them."""
        line = as_json(patches) + "\n"
        for start in range(0, len(line), _PIECE_CHARS):
            piece = line[start : start + _PIECE_CHARS]
            self._keep(piece)
            self.position += 1
            after = None if afresh and start == 0 else self.position - 1
            self._send(Message(after, self.position, piece))

    def repeat(self, after: int) -> bool:
        """Send again what follows a number; False if it is no longer kept."""
        missing = self.position - after
        if not 0 <= missing <= len(self._kept):
            return False
        text, to = "", after
        for piece in islice(self._kept, len(self._kept) - missing, None):
            if len(text) + len(piece) > _PIECE_CHARS:
                self._send(Message(after, to, text))
                text, after = "", to
            text, to = text + piece, to + 1
        self._send(Message(after, to, text))
        return True

    def _keep(self, piece: str) -> None:
        self._kept.append(piece)
        self._kept_chars += len(piece)
        while self._kept_chars > _KEPT_CHARS or len(self._kept) > _KEPT_PIECES:
            self._kept_chars -= len(self._kept.popleft())
