"""What a prompt is made of, and what an agent can hand back: texts and files."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from .column import Column
from .plain_json import plain_str


class TextContent(Struct, frozen=True, gc=False, tag="text"):
    """Words in a prompt."""

    text: str


class FileContent(Struct, frozen=True, gc=False, tag="file", omit_defaults=True):
    """A reference to a file. Its bytes are in the `FileStored` event with this SHA-256 digest."""

    name: str
    mime_type: str
    digest: str
    note: str | None = None
    schema: tuple[Column, ...] | None = None


Content = TextContent | FileContent


def text_content(text: str) -> tuple[Content, ...]:
    return (TextContent(plain_str(text)),) if text else ()


def text_in(content: Iterable[Content]) -> str:
    return "\n\n".join(part.text for part in content if isinstance(part, TextContent))
