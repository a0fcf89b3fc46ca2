"""A file as the page draws it."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.widget.table_view"]

from ..conversation.file import File
from .protocol import FileView
from .table_view import file_preview


def file_view(file: File) -> FileView:
    table = file_preview(file)
    return FileView(file.name, file.mime_type, len(file.data), file.digest, file.note, table)
