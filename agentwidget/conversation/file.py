"""A file that went to the agent, or came back from it."""

from __future__ import annotations

import hashlib

from msgspec import Struct

from .content import FileContent


class File(Struct, frozen=True, gc=False):
    """A file with its bytes, as `turn.attachments` and `turn.artifacts` give it.

    >>> chart = session.ask("Chart the refunds").artifacts[0]
    >>> Path(chart.name).write_bytes(chart.data)

    Attributes:
        digest: The SHA-256 digest under which a conversation keeps `data`.
        note: What was left out, such as the later rows of a table.
    """

    name: str
    mime_type: str
    data: bytes
    digest: str
    note: str | None = None

    @classmethod
    def of(cls, name: str, mime_type: str, data: bytes, note: str | None = None) -> File:
        return cls(name, mime_type, data, hashlib.sha256(data).hexdigest(), note)

    @property
    def reference(self) -> FileContent:
        return FileContent(self.name, self.mime_type, self.digest, self.note)

    def __repr__(self) -> str:
        return f"File({self.name!r}, {self.mime_type!r}, {len(self.data):,} bytes)"
