"""Takes the HTTP chunks that have arrived together as one.

A server sends each event as a chunk, and passing one up through httpx costs more than reading it.
"""

from __future__ import annotations

from typing import Any

import h11


class ChunkJoiner:
    """A stand-in for h11's reader of one body. That still does the parsing, and nothing waits."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._after_data: h11.Event | h11.ProtocolError | None = None
        self.read_eof = reader.read_eof

    def __call__(self, buffer: Any) -> h11.Event | None:
        pieces = []
        try:
            while type(event := self._after_data or self._reader(buffer)) is h11.Data:
                pieces.append(event.data)
        except h11.ProtocolError as error:  # What came before it must still be delivered.
            event = error
        if pieces:
            self._after_data = event
            return h11.Data(b"".join(pieces))
        if isinstance(event, h11.ProtocolError):
            raise event
        return event
