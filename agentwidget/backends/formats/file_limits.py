"""Which files an agent takes, and how many bytes of them fit into one request."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Iterable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from ...conversation.errors import UsageError
from ...conversation.events import FilesLeftOut
from ...conversation.file import File
from ...conversation.parts import Call
from ...conversation.state import TurnState
from ..base import Request
from ..file_parts import PICTURES, SOUNDS, goes_as_text, left_out, sent_attachments

_MB = 2**20
_FOR_THE_REST = 50_000
"""Bytes kept free for the tools' definitions, the options and the JSON around it all."""
_NO_ROOM = "the request has no room for it"
_MOST_NAMES = 3
_OFFICE = "application/vnd.openxmlformats-officedocument."
_PDF = "application/pdf"


class FileLimits(Struct, frozen=True):
    """What one kind of agent takes.

    Attributes:
        types: How the types of its files begin, apart from those that go as text.
        advice: What it takes, for the error about any other file.
        request_mb: The size of a request past which its server refuses it.
    """

    types: tuple[str, ...]
    advice: str
    takes_text: bool = True
    request_mb: float = math.inf

    def refusal(self, file: File) -> str | None:
        """Why it cannot take the file; None if it can."""
        if not (self.takes_text if goes_as_text(file) else file.mime_type.startswith(self.types)):
            return self.advice
        if self.request_mb < math.inf and _size_of([file]) > self._room:
            return self._too_large([file])
        return None

    def fitted(self, request: Request, *, with_results: bool = False) -> Request:
        """The request with a note for each earlier file that cannot go. The oldest give way first.

        `with_results` says that the pictures in tools' results are sent too.
        """
        turns = request.turns_to_send
        if not any(t.attachments or (with_results and t.artifacts) for t in turns):
            return request
        for turn in turns:
            for file in turn.attachments if turn.source == "history" else ():
                if reason := self.refusal(file):
                    raise UsageError(
                        f"history= holds {file.name}, which the agent cannot take, so nothing was "
                        f"sent. {reason}",
                        unsent=True,
                    )
        room = _Room(self, self._room - sum(len(t.prompt) + len(t.text) for t in turns))
        is_new = not request.turn.parts  # Once tools have run, the turn must be able to go on.
        if is_new and request.files and not room.takes(request.files):
            raise UsageError(
                f"The files are too large together, so nothing was sent. "
                f"{self._too_large(request.files)}",
                unsent=True,
            )
        fitted = []
        for turn in reversed(turns):
            is_counted = is_new and turn is request.turn
            turn = room.with_results(turn) if with_results else turn
            fitted.append(turn if is_counted else room.with_attachments(turn))
        earlier = fitted[:0:-1] if len(turns) > 1 else request.earlier
        return dataclasses.replace(request, turn=fitted[0], earlier=earlier)

    def crowded_out(
        self, request: Request, *, with_results: bool = False
    ) -> Iterator[FilesLeftOut]:
        """Tells the person of the files that `fitted` has no room for, as it tells the agent."""
        if self.request_mb == math.inf:
            return
        turns = self.fitted(request, with_results=with_results).turns_to_send
        files = (file for turn in turns for file in (*turn.attachments, *turn.artifacts))
        if names := [file.name for file in files if file == left_out(file, _NO_ROOM)]:
            rest = len(names) - _MOST_NAMES
            shown = ", ".join(names[:_MOST_NAMES]) + f" and {rest} more" * (rest > 0)
            yield FilesLeftOut(
                f"The agent did not get {shown} this time, as its server takes only "
                f"{self.request_mb:g} MB in a request. To ask about a file again, attach it again."
            )

    @property
    def _room(self) -> float:
        return self.request_mb * _MB - _FOR_THE_REST

    def _too_large(self, files: Iterable[File]) -> str:
        return (
            f"Its server takes {self.request_mb:g} MB in a request, and this comes to "
            f"{_size_of(files) / _MB:.1f} MB once it is encoded. Send something smaller."
        )


class _Room:
    """What is left of one request's bytes."""

    def __init__(self, limits: FileLimits, size: float) -> None:
        self._limits, self._size = limits, size

    def takes(self, files: Iterable[File]) -> bool:
        size = _size_of(files) if self._size < math.inf else 0
        fits = size <= self._size
        self._size -= size * fits
        return fits

    def with_attachments(self, turn: TurnState) -> TurnState:
        if not turn.attachments:
            return turn
        return replace(turn, attachments=tuple(map(self._attachment, sent_attachments(turn))))

    def with_results(self, turn: TurnState) -> TurnState:
        parts = [
            replace(part, files=tuple(map(self._result, part.files)))
            if isinstance(part, Call) and part.files
            else part
            for part in reversed(turn.parts)
        ]
        return replace(turn, parts=tuple(reversed(parts)))

    def _attachment(self, file: File) -> File:
        if self._limits.refusal(file):
            return left_out(file, "this agent cannot take it")
        return file if self.takes([file]) else left_out(file, _NO_ROOM)

    def _result(self, file: File) -> File:
        return file if goes_as_text(file) else self._attachment(file)


def _size_of(files: Iterable[File]) -> int:
    return sum(
        len(json.dumps(file.data.decode(errors="replace")))
        if goes_as_text(file)
        else len(file.data) * 4 // 3
        for file in files
    )


def _taking(types: Iterable[str], words: str) -> FileLimits:
    return FileLimits(
        (*PICTURES, *types),
        f"It takes tables, text, pictures (PNG, JPEG, GIF or WebP), {words}. Convert the file, or "
        "load it as a DataFrame.",
    )


ANY_FILE = FileLimits(("",), "")
TEXT_ONLY = FileLimits(
    (),
    "Its messages are strings, so it takes only tables and text files. A ResponsesAgent takes "
    "pictures and PDFs too.",
)
CHAT_MODEL = _taking([_PDF, *SOUNDS], "PDFs, and WAV or MP3 audio")
RESPONSES_MODEL = _taking([_PDF, _OFFICE], "PDFs and Office documents")
ANY_MODEL = _taking([_PDF, _OFFICE, "audio/", "video/"], "PDFs, Office documents, audio and video")
