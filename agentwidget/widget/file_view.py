"""A file as the page draws it."""

from __future__ import annotations

from ..conversation.file import File
from .protocol import FileView


def file_view(file: File) -> FileView:
    return FileView(file.name, file.mime_type, len(file.data), file.digest, file.note)
