"""The JSON Lines format that `save`, `load` and `journal=` share."""

from __future__ import annotations

import contextlib
import json
import os
import secrets
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..conversation.errors import FileError
from ..conversation.events import Entry, Event
from ..conversation.log import Conversation

VERSION = 1
_FORMAT = "agentwidget"
_OPENING = b'{"format":"agentwidget"'
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Header(msgspec.Struct, frozen=True, omit_defaults=True):
    """The first line. It never holds headers or custom inputs, which may be secret."""

    target: str
    session_id: str
    in_kernel: bool = False
    protocol: str | None = None
    mode: str | None = None
    model: str | None = None
    send_history: bool | None = None


class _Stamp(msgspec.Struct):
    at: float
    turn: Annotated[int, msgspec.Meta(ge=0)] | None = None


_decode_stamp = msgspec.json.Decoder(_Stamp).decode
_decode_event = msgspec.json.Decoder(Event).decode
_MISFITS = (
    msgspec.ValidationError,
    ValueError,
    LookupError,
    TypeError,
    OverflowError,
    OSError,
    RecursionError,
)


@dataclass
class Saved:
    header: Header
    conversation: Conversation
    whole_bytes: int
    """Where the last whole line ends."""


def header_line(header: Header) -> bytes:
    return _line({"format": _FORMAT, "version": VERSION, **msgspec.to_builtins(header)})


def entry_line(entry: Entry) -> bytes:
    turn, at, event = entry
    return _line({"turn": turn, "at": round(at, 3), **msgspec.to_builtins(event)})


def _line(fields: dict[str, Any]) -> bytes:
    # A lone surrogate becomes its JSON escape.
    return _encode(fields).encode("utf-8", "backslashreplace") + b"\n"


def is_unwritten(data: bytes) -> bool:
    """True for an empty file, and for one that was torn inside its first line."""
    torn = b"\n" not in data and not data.endswith(b"}")
    return not data.strip() or (torn and _OPENING.startswith(data[: len(_OPENING)]))


def parse(data: bytes, path: Path) -> Saved:
    lines = [(number, line) for number, line in enumerate(data.splitlines(), 1) if line.strip()]
    if b"\0" in data[:4]:
        raise FileError(f"{path} is not UTF-8. Save it as UTF-8, then open it again.")
    if not lines:
        raise FileError(f"{path} is empty, so it is not a saved conversation. Check the path.")
    header = _header(lines[0][1], path)
    conversation, whole_bytes = Conversation(), len(data)
    for number, line in lines[1:]:
        try:
            conversation.apply(_entry(line))
        except (json.JSONDecodeError, UnicodeError) as error:
            was_finished = data.endswith(b"\n") and line.rstrip(b", ").endswith(b"}")
            if number != lines[-1][0] or was_finished:
                raise _damaged(path, number, error) from None
            whole_bytes = data.rindex(line)  # Torn by a crash in mid-write.
        except _MISFITS as error:
            raise _damaged(path, number, error) from None
    return Saved(header, conversation, whole_bytes)


def _entry(line: bytes) -> Entry:
    try:
        stamp, event = _decode_stamp(line), _decode_event(line)
    except msgspec.DecodeError:  # It is far the faster, but refuses NaN and half an emoji.
        fields = json.loads(line)
        stamp, event = msgspec.convert(fields, _Stamp), msgspec.convert(fields, Event)
    return stamp.turn, stamp.at, event


def _header(line: bytes, path: Path) -> Header:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.get("format") != _FORMAT:
        raise FileError(
            f"{path} is not a saved conversation: its first line is not agentwidget's header. "
            "Check the path."
        )
    if type(version := fields.get("version")) is not int or version < 1:
        raise _damaged(path, 1, ValueError(f"{version!r} is not a format version"))
    if version != VERSION:
        raise FileError(
            f"{path} has format version {version}, and this agentwidget reads "
            f"version {VERSION}. Upgrade agentwidget to open it."
        )
    try:
        return msgspec.convert(fields, Header)
    except msgspec.ValidationError as error:
        raise _damaged(path, 1, error) from None


def _damaged(path: Path, number: int, error: Exception) -> FileError:
    cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
    return FileError(
        f"Line {number} of {path} is damaged ({cause}). Repair that line, or restore the file."
    )


def require_ordinary(path: Path) -> None:
    """A device or a pipe would be read for ever, or replaced by `save`."""
    with contextlib.suppress(OSError):
        if not stat.S_ISREG(path.stat().st_mode):
            raise FileError(f"{path} is not an ordinary file. Give the path of a .jsonl file.")


def require_no_turns(path: Path) -> None:
    """After a kernel restart, a cell that saves has an empty conversation in hand."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        if any(b'"asked"' in line for line in file):
            raise FileError(
                f"This conversation is empty, so it does not replace the one in {path}. Open "
                "that one with Session.load, or save under another name."
            )


def read(path: Path) -> Saved:
    require_ordinary(path)
    try:
        return parse(path.read_bytes(), path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def write(path: Path, header: Header, entries: Iterable[Entry]) -> None:
    """Either the whole new file appears, or the old one stays."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            file.write(header_line(header))
            file.writelines(map(entry_line, entries))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def cannot_write(path: Path, error: OSError) -> FileError:
    return FileError(
        f"Cannot write {path}: {error.strerror or error}. The file is intact. Check the folder, "
        "its permissions and its free space, or save the conversation elsewhere."
    )
