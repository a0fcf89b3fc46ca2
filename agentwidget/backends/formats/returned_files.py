"""Takes the tables, figures and images out of what a tool in the kernel returns."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from ...conversation import events as ev
from ...conversation.embedded_files import DistinctFiles, files_in, mention, without_files
from ...conversation.errors import UsageError
from ...conversation.file import File
from ...files.attach import artifact
from ...files.frames import is_frame
from ..file_parts import PartWriter
from ..tools.results import plain_result
from .tool_results import result_text, with_pictures

_DEEPEST = 4
_SCALARS = frozenset({str, int, float, bool, type(None)})
_RECORDS_BYTES = 5_000_000
"""A larger table is only a file. As records it would be several times that size."""


class Returned(NamedTuple):
    """A result as JSON, and the files that it names."""

    output: Any
    files: tuple[File, ...]

    @property
    def text(self) -> str:
        return result_text(self.output, self.files)

    def content(self, part: PartWriter) -> Any:
        return with_pictures(self.text, self.files, part)

    def events(self, event: ev.ToolReturned) -> list[ev.Event]:
        """The event with this result in it, after the bytes of its files."""
        return with_files(replace(event, output=self.output), self.files)


def with_files(event: ev.ToolReturned, files: tuple[File, ...]) -> list[ev.Event]:
    stored = [ev.FileStored(file.digest, file.data) for file in files]
    return [*stored, replace(event, files=tuple(file.reference for file in files))]


def returned(value: Any) -> Returned:
    """A table is a file, and unless it is large, also records in the output."""
    rest, files = split_files(value, lambda v, f: is_frame(v) and len(f.data) <= _RECORDS_BYTES)
    return Returned(plain_result(rest), files)


def returned_in_framework(value: Any) -> Returned | None:
    """None if the framework's own way with the value is right, as it is for its content parts."""
    rest, files = split_files(value)
    if not files and (isinstance(value, str) or (type(value) is dict and "type" not in value)):
        rest, files = without_files(value), files_in(value)
    return Returned(plain_result(rest), files) if files else None


def split_files(
    value: Any, stays: Callable[[Any, File], bool] = lambda *_: False
) -> tuple[Any, tuple[File, ...]]:
    """The value with a name in the place of each file that does not stay, and all the files."""
    files = DistinctFiles()

    def named(value: Any, depth: int) -> Any:
        if type(value) is dict and depth < _DEEPEST:
            return {k: v if type(v) in _SCALARS else named(v, depth + 1) for k, v in value.items()}
        if type(value) in (list, tuple) and depth < _DEEPEST:
            return [v if type(v) in _SCALARS else named(v, depth + 1) for v in value]
        with suppress(UsageError):  # The tool has run, so a lazy table goes as it would have.
            if file := artifact(value):
                file = files.add(file)
                return value if stays(value, file) else mention(file)
        return value

    rest = value if type(value) in _SCALARS else named(value, 0)
    return (rest, tuple(files.values())) if files else (value, ())
