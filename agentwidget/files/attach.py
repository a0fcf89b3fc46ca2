"""Reads what a user attaches."""

from __future__ import annotations

import mimetypes
from pathlib import Path
from typing import Any

from ..conversation.file import File
from .frames import frame_file, is_frame


def attachments(values: Any) -> list[File]:
    """What `files=` holds. Raises a `UsageError` that names the one that cannot be sent."""
    return [attachment(value) for value in values or ()]


def attachment(value: Any, name: str | None = None) -> File:
    if isinstance(value, File):
        return value
    if is_frame(value):
        return frame_file(value, name or "table", to_send=True)
    path = Path(value)
    kind = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    return File.of(name or path.name, kind, path.read_bytes())


def artifact(value: Any) -> File | None:
    """A table, a figure or an image that an agent or a tool gives; None for anything else."""
    if is_frame(value):
        return frame_file(value, "table", to_send=False)
    return value if isinstance(value, File) else None
