"""The file format that `save`, `load` and `journal=` share: a header, then one event a line."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.storage.version_1"]

import contextlib
import functools
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..backends.options import Mode, WireProtocol
from ..conversation.conversation import Conversation
from ..conversation.errors import FileError
from ..conversation.events import Entry, Event, TextDelta
from ..conversation.secrets import HIDDEN
from .event_codec import event_of, fields_of
from .json_lines import Lines, line, require_ordinary
from .repeats import RepeatReader, RepeatWriter
from .version_1 import Migration

FORMAT = "agentwidget"
VERSION = 2
_encode = msgspec.json.Encoder().encode


class Parent(msgspec.Struct, frozen=True):
    """The conversation that this one was forked from, and how many of its turns it began with."""

    session_id: str
    turns: int


class Header(msgspec.Struct, frozen=True, omit_defaults=True):
    """The first line. It never holds headers or custom inputs, which may be secret.

    Attributes:
        place: For a conversation that the widget kept: its notebook, or else its folder.
        own_thread: Likewise: whether its custom inputs named its session id as the thread.
    """

    target: str
    session_id: str
    in_kernel: bool = False
    protocol: WireProtocol | None = None
    mode: Mode | None = None
    model: str | None = None
    send_history: bool | None = None
    parent: Parent | None = None
    system: str | None = None
    parameters: dict[str, Any] | None = None
    place: str | None = None
    own_thread: bool = False


class _Stamp(msgspec.Struct, gc=False):
    """The fields that a line has beside its event's."""

    at: Annotated[float, msgspec.Meta(ge=0, lt=1e11)]  # What a datetime can hold.
    turn: Annotated[int, msgspec.Meta(ge=0)] | None = None


class Saved(msgspec.Struct):
    """A file as it was read.

    Attributes:
        whole_bytes: Where its last whole line ends.
        has_marks: Whether secrets may have been hidden in it.
        base64_runs: The digests of those that it holds, which need not be written again.
    """

    header: Header
    conversation: Conversation
    version: int = VERSION
    whole_bytes: int = 0
    has_marks: bool = False
    base64_runs: tuple[bytes, ...] = ()

    @property
    def current_header(self) -> Header:
        """With the session id that the server has given the conversation since, if it has."""
        renamed = self.conversation.renamed_to
        return msgspec.structs.replace(self.header, session_id=renamed) if renamed else self.header


def file_lines(header: Header, entries: Iterable[Entry]) -> Iterator[bytes]:
    yield line({"format": FORMAT, "version": VERSION, **msgspec.to_builtins(header)})
    yield from map(RepeatWriter().shortened, map(entry_line, entries))


def entry_line(entry: Entry) -> bytes:
    turn, at, event = entry
    if type(event) is TextDelta:  # Nearly every event is one, and this is five times as fast.
        try:
            return b'{"turn":%a,"at":%.3f,%s\n' % (turn, at, _encode(event)[1:])
        except UnicodeError:  # Half an emoji.
            pass
    return line({"turn": turn, "at": round(at, 3), **fields_of(event)})


def read(path: Path) -> Saved:
    require_ordinary(path)
    try:
        lines = Lines(path.read_bytes(), path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if lines.is_unwritten(FORMAT):
        raise FileError(f"{path} is empty, so it is not a saved conversation. Check the path.")
    return parse(lines, path)


def parse(lines: Lines, path: Path) -> Saved:
    if (fields := lines.header(FORMAT, VERSION)) is None:
        raise FileError(
            f"{path} is not a saved conversation: its first line is not agentwidget's header. "
            "Check the path."
        )
    try:
        saved = Saved(msgspec.convert(fields, Header), Conversation(), fields["version"])
    except (msgspec.ValidationError, UnicodeError) as error:
        raise lines.damaged(1, error) from None
    saved.has_marks = HIDDEN.encode() in lines.data
    migration = Migration(saved.conversation)

    def migrate(text: bytes) -> None:
        stamp = msgspec.convert(old := json.loads(text), _Stamp)
        migration.apply(stamp.turn, stamp.at, old)

    def take(text: bytes) -> None:
        whole = repeats.whole(text)
        try:
            stamp, event = decode_stamp(whole), decode_event(whole)
        except msgspec.DecodeError:  # It is far the faster, but refuses NaN and half an emoji.
            fields = json.loads(whole)
            stamp, event = msgspec.convert(fields, _Stamp), event_of(fields)
        apply((stamp.turn, stamp.at, event))
        repeats.note(text)

    decode_stamp, decode_event = _decoders()
    apply, repeats = saved.conversation.apply, RepeatReader()
    saved.whole_bytes = lines.read(migrate if saved.version == 1 else take)
    saved.base64_runs = tuple(repeats.runs)
    return saved


@functools.cache
def _decoders() -> tuple[Callable[[bytes], _Stamp], Callable[[bytes], Event]]:
    """Made on first use, as they take milliseconds."""
    return msgspec.json.Decoder(_Stamp).decode, msgspec.json.Decoder(Event).decode


def require_no_turns(path: Path) -> None:
    """After a kernel restart, a cell that saves has an empty conversation in hand."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        if any(b'"asked"' in text for text in file):
            raise FileError(
                f"This conversation is empty, so it does not replace the one in {path}. Open "
                "that one with Session.load, or save under another name."
            )
