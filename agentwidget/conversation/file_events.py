"""The events that put files into a conversation. It logs each file's bytes only once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import events as ev
from .content import FileContent, text_content
from .file import File


def asked(prompt: str, files: Sequence[File], **fields: Any) -> list[ev.Event]:
    """A turn's beginning. `fields` are the rest of `Asked`'s."""
    content = (*text_content(prompt), *(file.reference for file in files))
    return [*(ev.FileStored(f.digest, f.data) for f in files), ev.Asked(content, **fields)]


def produced(file: File) -> list[ev.Event]:
    """A file that is part of the answer. One within a tool's result needs no event."""
    return [ev.FileStored(file.digest, file.data), ev.FileProduced(file.reference)]


def named_by(event: ev.Event) -> Sequence[FileContent]:
    """The files whose bytes must have been stored before the event."""
    if type(event) is ev.FileProduced:
        return (event.file,)
    if type(event) is ev.Asked:
        return [part for part in event.content if isinstance(part, FileContent)]
    return event.files if type(event) is ev.ToolReturned else ()
