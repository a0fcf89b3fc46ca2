"""Reads a picture's size from its header. Pillow is the user's own, and may be missing."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable

from ..conversation.media_types import SVG, type_within

Size = tuple[int, int]

_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MOST_JPEG_SEGMENTS = 1_000
_SVG_HEADER_BYTES = 16_000
_SVG_DEFAULT = (300, 150)
_PIXELS_IN = {b"": 1, b"px": 1, b"pt": 4 / 3, b"in": 96, b"cm": 96 / 2.54, b"mm": 96 / 25.4}
_NUMBER = rb"(\d{1,9}(?:\.\d+)?)"


def picture_size(mime_type: str, data: bytes) -> Size | None:
    """Width and height in pixels; None unless it is a picture that every browser draws."""
    try:
        size = _READERS[mime_type](data) if mime_type in _READERS else None
    except (struct.error, IndexError):
        return None
    return size if size and min(size) > 0 else None


def picture_type(claimed: str, data: bytes) -> str:
    """The type to draw it as. An agent may call its bytes anything."""
    return found.mime_type if (found := type_within(data)) else claimed


def is_damaged(mime_type: str, data: bytes) -> bool:
    """Whether a picture lacks its header or its end. False for any other file."""
    if mime_type not in _READERS:
        return False
    if mime_type == "image/webp" and len(data) < int.from_bytes(data[4:8], "little") + 8:
        return True
    end = {"image/png": b"IEND", "image/jpeg": b"\xff\xd9"}.get(mime_type, b"")
    return picture_size(mime_type, data) is None or data.rfind(end) < 0


def _png(data: bytes) -> Size | None:
    return struct.unpack_from(">II", data, 16) if data[12:16] == b"IHDR" else None


def _gif(data: bytes) -> Size | None:
    return struct.unpack_from("<HH", data, 6) if data.startswith(b"GIF8") else None


def _jpeg(data: bytes) -> Size | None:
    at = 2
    for _ in range(_MOST_JPEG_SEGMENTS):
        mark, kind, length = struct.unpack_from(">BBH", data, at)
        if mark != 0xFF or kind == 0xFF:  # Padding, which decoders skip.
            at += 1
        elif kind in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", data, at + 5)
            return width, height
        else:
            at += 2 + length
    return None


def _webp(data: bytes) -> Size | None:
    match data[12:16]:
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", data, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"VP8L":
            (bits,) = struct.unpack_from("<I", data, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            width, height = (int.from_bytes(data[at : at + 3], "little") for at in (24, 27))
            return width + 1, height + 1
    return None


def _svg(data: bytes) -> Size | None:
    if not (root := re.search(rb"<svg\b[^<>]*", data[:_SVG_HEADER_BYTES])):
        return None
    lengths = [
        round(float(found[1]) * _PIXELS_IN[found[2]])
        for side in (b"width", b"height")
        if (found := re.search(rb"""\s%b=["']%b(|px|pt|in|cm|mm)["']""" % (side, _NUMBER), root[0]))
    ]
    box = re.search(rb"""viewBox=["'][^"']*?[\s,]%b[\s,]+%b\s*["']""" % (_NUMBER, _NUMBER), root[0])
    width, height = lengths if len(lengths) == 2 else box.groups() if box else _SVG_DEFAULT
    return max(1, round(float(width))), max(1, round(float(height)))


_READERS: dict[str, Callable[[bytes], Size | None]] = {
    "image/png": _png,
    "image/gif": _gif,
    "image/jpeg": _jpeg,
    "image/webp": _webp,
    SVG.mime_type: _svg,
}
