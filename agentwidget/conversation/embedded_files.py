"""Finds the files within a tool's result or a message. Nothing is ever fetched from a URL."""

from __future__ import annotations

__lazy_modules__ = [
    "agentwidget.conversation.file_names",
    "agentwidget.conversation.json_literals",
    "agentwidget.conversation.media_types",
]

import base64
import re
from typing import Any
from urllib.parse import unquote_to_bytes

import msgspec

from . import file_events
from .events import Event
from .file import File, Numbering
from .file_names import safe_name, split_suffix
from .json_literals import as_written, parsed
from .limits import NESTING
from .media_types import UNKNOWN, is_text, type_called, type_named, type_within

_ENDINGS = {
    "image/png": b"IEND",
    "image/jpeg": b"\xff\xd9",
    "image/gif": b"\x00;",
    "image/webp": b"WEBPVP8",
    "application/pdf": b"%%EOF",
}
"""What may come as bare base64, each with what the mere beginning of one lacks."""
_BEGINNINGS = ("iVBORw0KGgo", "/9j/", "_9j_", "R0lGOD", "UklGR", "JVBERi0")
"""Their signatures in base64. Pydantic writes it with the alphabet for URLs."""
_SIGNS = (*_BEGINNINGS, "base64", "mimeType", "mime_type", "media_type", "_data", "data:", '"blob')
_MIME_TYPE = r"[\w.+-]+/[\w.+-]+"
_DATA_URL = re.compile(rf"data:({_MIME_TYPE})?((?:;[^;,]{{1,200}}){{0,5}}),")
_IN_TEXT = re.compile(
    rf"(?:data:{_MIME_TYPE}(?:;[\w.=-]+){{0,4}};base64,|(?<![\w+/-])"
    rf"(?=(?:{'|'.join(_BEGINNINGS)})[\w+/-]{{30}}))"
    r"(?:[\w+/-]{60,76}\r?\n)*[\w+/-]+={0,2}",
    re.ASCII,
)
_KINDS = re.compile(r"((in|out)put_)?(image(_url)?|audio|video|file|document|resource)|binary")
_HOLDERS = ("image_url", "file", "input_audio", "source", "resource")
"""Where a part may keep its fields: chat's three, Anthropic's and MCP's."""
_DATA = ("base64", "data", "blob", "file_data", "b64_json", "image_url", "url")


def files_in(output: Any) -> tuple[File, ...]:
    search = _Search()
    search.result(output)
    return tuple(search.files.values())


def without_files(output: Any) -> Any:
    """The result for showing, with each file's name in place of its bytes."""
    return _Search().result(output)


def mention(file: File) -> str:
    """What stands for a file in a text."""
    return f"[{file.name}]"


def file_in(part: Any) -> File | None:
    """The file in a content part of MCP, OpenAI, Anthropic, LangChain or Pydantic AI."""
    if not isinstance(part, dict):
        return None
    kind = _first(part, "type", "kind") or ""
    if not _KINDS.fullmatch(kind) and not ("blob" in part and "uri" in part):
        return None
    fields = dict(part)
    for name in ("extras", "metadata", *_HOLDERS):
        if isinstance(inner := part.get(name), dict):
            fields |= inner
    if not (encoded := _first(fields, *_DATA)):
        return None
    claimed = _first(fields, "mime_type", "mimeType", "media_type")
    if kind.endswith("audio") and (format := _first(fields, "format")):
        claimed = "audio/mpeg" if format == "mp3" else f"audio/{format}"
    data: bytes | None
    if url := _DATA_URL.match(encoded):
        claimed, rest = url[1] or claimed, encoded[url.end() :]
        data = _decoded(rest) if url[2].endswith(";base64") else unquote_to_bytes(_utf8(rest))
    elif encoded == _first(fields, "image_url", "url"):
        return None
    else:
        data = _utf8(encoded) if fields.get("type") == "text" else _decoded(encoded)
        if not (claimed or "blob" in fields or "file_data" in fields or type_within(data or b"")):
            return None  # Many a word is valid base64.
    named = _first(fields, "filename", "name", "title", "uri")
    return named_file(named, claimed, data, _first(fields, "note")) if data else None


def named_file(name: str | None, claimed: str | None, data: bytes, note: str | None = None) -> File:
    """A file from an agent, with a name that is no path and a type that its bytes bear out."""
    name, within = name and safe_name(name), type_within(data)
    known = within if within and within.mime_type in _ENDINGS else None
    found = re.match(_MIME_TYPE, (claimed or "")[:100].lower(), re.ASCII)
    known = known or (type_called(found[0]) if found else type_named(name or "") or within)
    mime_type = known.mime_type if known else found[0] if found else UNKNOWN
    if is_text(mime_type) and data.decode(errors="ignore").encode() != data:
        mime_type = UNKNOWN
    if known and not split_suffix(name or "")[1]:
        name = name + known.suffixes[0] if name else known.default_name
    return File.of(name or "file", mime_type, data, note and _utf8(note).decode())


class DistinctFiles(dict[str, File]):
    """Files by digest. Those that differ but share a name are numbered."""

    def __init__(self) -> None:
        self._numbered = Numbering()

    def add(self, file: File) -> File:
        if file.digest not in self:
            self[file.digest] = self._numbered(file)
        return self[file.digest]

    def produced(self, file: File) -> list[Event]:
        """The events of an answer's file, unless it is a repeat, as streams are full of."""
        return [] if file.digest in self else file_events.produced(self.add(file))


class _Search:
    """One pass over a result, which notes its files by digest and leaves their names."""

    def __init__(self) -> None:
        self.files = DistinctFiles()

    def result(self, output: Any) -> Any:
        if not _may_hold_files(output):
            return output
        rest = self._value(output, 0)
        return rest if self.files else output

    def _value(self, value: Any, depth: int) -> Any:
        if depth > NESTING:
            return value
        if isinstance(value, str):
            return self._text(value, depth) if len(value) > 20 and _may_hold_files(value) else value
        if isinstance(value, list):
            return [self._value(member, depth + 1) for member in value]
        if not isinstance(value, dict):
            return value
        if file := file_in(value):
            return self._noted(file)
        return {name: self._value(member, depth + 1) for name, member in value.items()}

    def _text(self, text: str, depth: int) -> str:
        if (data := parsed(text)) is not text:
            rest = self._value(data, depth + 1)
            return text if rest == data else as_written(rest)
        if text.startswith("data:image/svg+xml") and ";base64," not in text:
            file = file_in({"type": "image", "url": text})
            return self._noted(file) if file else text
        return _IN_TEXT.sub(self._match, text)

    def _match(self, found: re.Match[str]) -> str:
        if (file := file_in({"type": "file", "data": found[0]})) is None:
            return found[0]
        ending = _ENDINGS.get(file.mime_type)
        is_file = found[0].startswith("data:") or (ending and ending in file.data)
        return self._noted(file) if is_file else found[0]

    def _noted(self, file: File) -> str:
        return mention(self.files.add(file))


def _may_hold_files(value: Any) -> bool:
    """Nearly no result does, and searching its text costs far less than walking it."""
    if isinstance(value, dict | list):
        try:
            value = msgspec.json.encode(value).decode()
        except (TypeError, ValueError, RecursionError):
            return True
    return isinstance(value, str) and any(map(value.__contains__, _SIGNS))


def _first(fields: dict[str, Any], *names: str) -> str | None:
    return next((text for n in names if isinstance(text := fields.get(n), str) and text), None)


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _decoded(text: str) -> bytes | None:
    try:
        letters = text.encode("ascii").translate(bytes.maketrans(b"-_", b"+/"), b"\r\n =")
        return base64.b64decode(letters + b"=" * (-len(letters) % 4), validate=True)
    except ValueError:
        return None
