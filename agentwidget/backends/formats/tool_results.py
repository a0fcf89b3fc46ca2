"""A tool's result as a model can read it: tables as text, and pictures as content parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...conversation.embedded_files import mention, without_files
from ...conversation.file import File
from ...conversation.parts import as_text
from ..file_parts import PICTURES, PartWriter, file_text, goes_as_text

RESULT_CHARS = 100_000
"""A longer result could fill the model's context, and so fail every later turn."""


def result_text(output: Any, files: Sequence[File]) -> str:
    """It names each file, and has the text of those that are text. It never holds base64."""
    if not files:
        return as_text(output)
    text = as_text(without_files(output))
    named = [file for file in files if goes_as_text(file) and mention(file) in text]
    if len(named) == 1 and text == mention(named[0]):
        text = ""
    longest = (RESULT_CHARS - 2_000) // max(1, len(named))
    return "\n\n".join(filter(None, [text, *(file_text(_cut(file, longest)) for file in named)]))


def pictures_in(files: Sequence[File]) -> list[File]:
    return [file for file in files if file.mime_type in PICTURES]


def with_pictures(text: str, files: Sequence[File], part: PartWriter) -> Any:
    """A result's content, for a format in which that may have parts."""
    pictures = pictures_in(files)
    return [part(text), *map(part, pictures)] if pictures else text


def pictures_message(files: Sequence[File], part: PartWriter) -> list[dict[str, Any]]:
    """What follows the results in chat completions, where only the user may send a picture."""
    if not (pictures := pictures_in(files)):
        return []
    text = f"The tools returned these pictures: {', '.join(map(mention, pictures))}"
    return [{"role": "user", "content": with_pictures(text, pictures, part)}]


def _cut(file: File, longest: int) -> File:
    if len(file.data) <= longest:
        return file
    data = file.data[:longest]
    data = data[: data.rfind(b"\n") + 1] or data
    kept, lines = (each.count(b"\n") for each in (data, file.data))
    note = f"It is cut to the first {kept:,} of {lines:,} lines." if kept else "It is cut short."
    return File(file.name, file.mime_type, data, file.digest, f"{file.note or ''} {note}")
