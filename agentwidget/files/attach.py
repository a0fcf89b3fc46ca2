"""Makes files of what a user attaches, and of what an agent in the kernel gives.

An attachment whose type `is_text` (in conversation/media_types.py) holds UTF-8.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from ..conversation import limits
from ..conversation.errors import UsageError
from ..conversation.file import File, Numbering
from ..conversation.file_names import safe_name, split_suffix
from ..conversation.media_types import type_named, type_within
from .contents import checked, rechecked
from .frames import frame_file, is_frame
from .pictures import is_picture, picture_file
from .sources import Source, is_open_file, source_of


def attachments(values: Any) -> list[File]:
    """What `files=` holds: one item, several, or a dict of them by name.

    Raises a `UsageError` that names the one that cannot be sent, and reads none that is too large.
    """
    items = [(name, _sized(value, name)) for name, value in _named(values)]
    limits.require_files_fit(sum(item.size for _, item in items if isinstance(item, Source)))
    return together(_file(item, name) for name, item in items)


def attachment(value: Any, name: str | None = None) -> File:
    return _file(_sized(value, name), name)


def together(files: Iterable[File]) -> list[File]:
    """One prompt's files. Those that share a name but differ are numbered."""
    named = list(map(Numbering(), files))
    limits.require_files_fit(sum(len(file.data) for file in named))
    return named


def artifact(value: Any) -> File | None:
    """A table, a figure or an image that an agent or a tool gives; None for anything else.

    Bytes count if they begin like a known type of file, such as a PNG or a PDF.
    """
    if isinstance(value, File):
        return value
    if is_frame(value):
        return frame_file(value, "table", to_send=False)
    if is_picture(value):
        return picture_file(value)
    if isinstance(value, bytes) and (kind := type_within(value)):
        return File.of(kind.default_name, kind.mime_type, value)
    return None


def _named(values: Any) -> list[tuple[str | None, Any]]:
    if isinstance(values, Mapping):
        return [(str(name), value) for name, value in values.items()]
    is_one = (
        isinstance(values, str | bytes | bytearray | memoryview | os.PathLike)
        or not isinstance(values, Iterable)
        or is_frame(values)
        or is_open_file(values)
    )
    return [(None, value) for value in (() if values is None else [values] if is_one else values)]


def _sized(value: Any, name: str | None) -> Any:
    """The value, or the source of its bytes once that is known to fit."""
    if isinstance(value, File) or is_frame(value) or is_picture(value):
        return value
    if (source := source_of(value)) is None:
        raise UsageError(
            f"A value of type {type(value).__name__} cannot be attached. files= takes paths, "
            "bytes, open files, images, matplotlib figures, and pandas, Polars or Arrow tables."
        )
    limits.require_file_fits(safe_name(name or source.name or "The file"), source.size)
    return source


def _file(item: Any, name: str | None) -> File:
    if isinstance(item, Source):
        return checked(name or item.name, item.read())
    if isinstance(item, File):
        return rechecked(replace(item, name=name or item.name))
    # These get the suffix of what they are written as.
    stem = split_suffix(name)[0] if name and type_named(name) else name
    if is_frame(item):
        return frame_file(item, safe_name(stem or "table"), to_send=True)
    return rechecked(picture_file(item, stem))
