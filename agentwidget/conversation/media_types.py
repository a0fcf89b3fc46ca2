"""Tells a file's type from its name, and from its first bytes.

`mimetypes` is not used, as its answers differ by machine: on Windows, a CSV is an Excel file.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from .file_names import split_suffix


class MediaType(NamedTuple):
    """A kind of file. One with no `signature`, the pattern of its first bytes, holds text."""

    mime_type: str
    suffixes: tuple[str, ...]
    label: str = "text"
    signature: bytes | None = None

    @property
    def default_name(self) -> str:
        return ("image" if self.mime_type.startswith("image/") else "file") + self.suffixes[0]

    def fits(self, data: bytes) -> bool:
        return bool(self.signature and re.match(self.signature, data, re.DOTALL))


UNKNOWN = "application/octet-stream"
TEXT = MediaType("text/plain", (".txt", ".log", ".sql", ".ini", ".toml", ".tex", ".rst"))
SVG = MediaType("image/svg+xml", (".svg",), "an SVG image")
_ZIP = rb"PK(\x03\x04|\x05\x06)"
_OFFICE = "application/vnd.openxmlformats-officedocument"
_TYPES = (
    MediaType("image/png", (".png",), "a PNG image", rb"\x89PNG\r\n\x1a\n"),
    MediaType("image/jpeg", (".jpg", ".jpeg", ".jfif"), "a JPEG image", rb"\xff\xd8\xff"),
    MediaType("image/gif", (".gif",), "a GIF image", rb"GIF8[79]a"),
    MediaType("image/webp", (".webp",), "a WebP image", rb"RIFF....WEBP"),
    MediaType("image/bmp", (".bmp",), "a BMP image", rb"BM....\x00\x00\x00\x00"),
    MediaType("image/tiff", (".tiff", ".tif"), "a TIFF image", rb"II[*+]\x00|MM\x00[*+]"),
    MediaType("image/avif", (".avif",), "an AVIF image", rb"\x00...ftypavi[fs]"),
    MediaType("image/heic", (".heic", ".heif"), "a HEIC image", rb"\x00...ftyp(he..|m[is]f1)"),
    MediaType("application/pdf", (".pdf",), "a PDF", rb"(\xef\xbb\xbf)?\s{0,64}%PDF-"),
    MediaType("application/zip", (".zip",), "a ZIP archive", _ZIP),
    MediaType(f"{_OFFICE}.wordprocessingml.document", (".docx",), "a Word document", _ZIP),
    MediaType(f"{_OFFICE}.spreadsheetml.sheet", (".xlsx",), "an Excel workbook", _ZIP),
    MediaType(f"{_OFFICE}.presentationml.presentation", (".pptx",), "a PowerPoint file", _ZIP),
    MediaType("application/gzip", (".gz", ".tgz"), "a gzip archive", rb"\x1f\x8b"),
    MediaType("application/vnd.apache.parquet", (".parquet",), "a Parquet file", rb"PAR1.*PAR1\Z"),
    MediaType("audio/wav", (".wav",), "WAV audio", rb"(RIFF|RF64)....WAVE"),
    MediaType("audio/mpeg", (".mp3",), "MP3 audio", rb"ID3[\x02-\x04]|\xff[\xe2-\xfb]"),
    MediaType("audio/ogg", (".ogg", ".opus"), "Ogg audio", rb"OggS\x00"),
    MediaType("video/mp4", (".mp4",), "an MP4 video", rb"\x00...ftyp"),
    MediaType("audio/mp4", (".m4a",), "M4A audio", rb"\x00...ftyp"),
    SVG,
    TEXT,
    MediaType("text/csv", (".csv",)),
    MediaType("text/tab-separated-values", (".tsv",)),
    MediaType("text/markdown", (".md", ".markdown")),
    MediaType("text/html", (".html", ".htm")),
    MediaType("text/xml", (".xml",)),
    MediaType("text/yaml", (".yaml", ".yml")),
    MediaType("text/x-python", (".py",)),
    MediaType("text/plain", (".jsonl", ".ndjson")),
    MediaType("application/json", (".json", ".ipynb")),
)


def is_text(mime_type: str) -> bool:
    """An attachment of such a type holds UTF-8, with no byte-order mark."""
    return mime_type.startswith("text/") or mime_type.endswith(("/json", "+json"))


def type_named(name: str) -> MediaType | None:
    suffix = split_suffix(name)[1].lower()
    return next((kind for kind in _TYPES if suffix in kind.suffixes), None)


def type_called(mime_type: str) -> MediaType | None:
    return next((kind for kind in _TYPES if kind.mime_type == mime_type), None)


def type_within(data: bytes) -> MediaType | None:
    """The type whose signature the bytes begin with."""
    return next((kind for kind in _TYPES if kind.fits(data)), None)
