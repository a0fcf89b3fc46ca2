"""Checks that a file holds what its name says, and gives it its type."""

from __future__ import annotations

import codecs

from msgspec.structs import replace

from ..conversation import limits
from ..conversation.errors import UsageError
from ..conversation.file import File
from ..conversation.file_names import safe_name
from ..conversation.media_types import (
    SVG,
    TEXT,
    UNKNOWN,
    MediaType,
    is_text,
    type_called,
    type_named,
    type_within,
)
from .picture_size import is_damaged

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # It begins with UTF-16's mark, so it comes first.
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def checked(name: str | None, data: bytes) -> File:
    """A file that may be sent. Without a `name`, it is named for its type."""
    name = name and safe_name(name)
    shown = name or "The file"
    _require_size(shown, data)
    kind = type_named(name or "") or type_within(data) or (TEXT if _is_readable(data) else None)
    if kind is None:
        return File.of(name or "file.bin", UNKNOWN, data)
    return File.of(name or kind.default_name, kind.mime_type, _contents(kind, shown, data))


def rechecked(file: File) -> File:
    """A file from another turn, which an agent may have made, as one that may be sent."""
    name = safe_name(file.name)
    kind = type_called(file.mime_type) or (TEXT if is_text(file.mime_type) else None)
    _require_size(name, file.data)
    data = _contents(kind, name, file.data) if kind else file.data
    return replace(File.of(name, file.mime_type, data, file.note), schema=file.schema)


def _is_readable(data: bytes) -> bool:
    try:
        _utf8("", data)
    except UsageError:
        return False
    return True


def _require_size(name: str, data: bytes) -> None:
    limits.require_file_fits(name, len(data))
    if not data:
        raise UsageError(f"{name} is empty. Check that it was saved, and attach it again.")


def _contents(kind: MediaType, name: str, data: bytes) -> bytes:
    """The bytes of a file of this type, with text as UTF-8."""
    found = type_within(data)
    if not kind.fits(data) and (kind.signature or found):
        instead = f"it is {found.label}" if found else "it does not begin like one"
        raise UsageError(
            f"{name} is not {kind.label}, as its name says: {instead}. Rename it, or attach "
            "the right file."
        )
    if kind.signature is None:
        data = _utf8(name, data)
        _require_size(name, data)
    if is_damaged(kind.mime_type, data):
        fault = "has no <svg> element" if kind is SVG else "is damaged or cut short"
        raise UsageError(f"{name} {fault}, so it is not {kind.label}. Save or export it again.")
    return data


def _utf8(name: str, data: bytes) -> bytes:
    """Line endings stay. One old code page cannot be told from another, so none is tried."""
    encoding = next((code for mark, code in _MARKS.items() if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{name} is not valid {encoding.upper()} text, from line {line}. It may be in another "
            "encoding, such as Windows-1252, or not be text. Save it as UTF-8, which Excel "
            'calls "CSV UTF-8".'
        ) from None
    if "\0" in text:
        raise UsageError(
            f"{name} is not UTF-8 text: it has NUL bytes, as binary files do, and UTF-16 with no "
            "byte-order mark. Save it as UTF-8."
        )
    return text.encode()
