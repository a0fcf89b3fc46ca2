"""A file as the page draws it."""

from __future__ import annotations

__lazy_modules__ = [
    "agentwidget.conversation.file_names",
    "agentwidget.conversation.media_types",
    "agentwidget.files.picture_size",
    "agentwidget.widget.table_view",
]

from ..conversation.file import File
from ..conversation.file_names import safe_name
from ..conversation.media_types import is_text
from ..files.picture_size import picture_size, picture_type
from .protocol import FileView, PictureView
from .table_view import file_preview

_MOST_PIXELS = 100_000_000
"""A small file can unpack to more than a browser's tab survives."""


def file_view(file: File) -> FileView:
    return FileView(
        name=safe_name(file.name),
        mime_type=file.mime_type,
        size=len(file.data),
        digest=file.digest,
        note=file.note,
        table=file_preview(file),
        picture=picture_view(file),
        is_text=is_text(file.mime_type),
    )


def picture_view(file: File) -> PictureView | None:
    mime_type = picture_type(file.mime_type, file.data)
    size = picture_size(mime_type, file.data)
    return PictureView(mime_type, *size) if size and size[0] * size[1] <= _MOST_PIXELS else None
