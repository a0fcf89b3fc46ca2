"""A prompt and its files as a message's content, in each format, and the way back."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.conversation.media_types"]

import base64
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from ..conversation.embedded_files import named_file
from ..conversation.file import File
from ..conversation.media_types import SVG, is_text
from ..conversation.parts import fenced
from ..conversation.state import TurnState
from ..transport.json_access import decoded

Part = dict[str, Any]
PartWriter = Callable[[str | File], Any]

LINKED_PICTURE = "message/external-body"
"""The type of a picture that a message gave by its URL, which is then the file's data."""
PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", LINKED_PICTURE)
SOUNDS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/vnd.wave": "wav", "audio/mpeg": "mp3"}

_HEADING = re.compile(
    r'(?:\A|\n\n)File ("(?:[^"\\\n]|\\.)*") \(([\w.+/-]+)\):\n(?:Note: (.*)\n)?(`{3,})\n'
)


def prompt_content(turn: TurnState, part: PartWriter) -> Any:
    return (
        content_of(turn.prompt, sent_attachments(turn), part) if turn.attachments else turn.prompt
    )


def sent_attachments(turn: TurnState) -> Sequence[File]:
    """The turn's files, or notes in their place if it failed: they could fail every later one."""
    if turn.status == "failed" and not turn.parts:
        return [left_out(file, "this message failed") for file in turn.attachments]
    return turn.attachments


def left_out(file: File, reason: str) -> File:
    """What tells the agent of a file that it does not get."""
    return File(file.name, "text/plain", b"", "", f"It is left out, as {reason}.")


def goes_as_text(file: File) -> bool:
    """Whether the file is sent as text. No model takes an SVG as a picture."""
    return is_text(file.mime_type) or file.mime_type == SVG.mime_type


def content_of(text: str, files: Sequence[File], part: PartWriter) -> Any:
    """A message's content: one string if the files are all text, as many agents take no more."""
    text = "\n\n".join(filter(None, [text, *map(file_text, filter(goes_as_text, files))]))
    others = [part(file) for file in files if not goes_as_text(file)]
    return [*([part(text)] if text.strip() else ()), *others] if others else text


def file_text(file: File) -> str:
    """A text file under a heading, within a fence that its content cannot end."""
    note = f"Note: {' '.join(file.note.split())}\n" if file.note else ""
    heading = f"File {json.dumps(file.name, ensure_ascii=False)}"
    if not file.data:
        return f"{heading}. {file.note or 'It is empty.'}"
    return f"{heading} ({file.mime_type}):\n{note}{fenced(file.data.decode(errors='replace'))}"


def split_text(text: str) -> tuple[str, list[File]]:
    """The prompt and the text files that `content_of` made one string of."""
    first = heading = _HEADING.search(text)
    files = []
    while first and heading and isinstance(name := decoded(heading[1]), str):
        if (end := text.find(f"\n{heading[4]}", heading.end())) < 0:
            break
        data = text[heading.end() : end].encode(errors="replace")
        files.append(named_file(name, heading[2], data, heading[3]))
        if (end := end + 1 + len(heading[4])) == len(text) and all(map(goes_as_text, files)):
            return text[: first.start()], files
        heading = _HEADING.match(text, end)
    return text, []


def chat_part(content: str | File) -> Part:
    if isinstance(content, str):
        return {"type": "text", "text": content}
    if content.mime_type in PICTURES:
        return {"type": "image_url", "image_url": {"url": url_of(content)}}
    if format := SOUNDS.get(content.mime_type):
        return {"type": "input_audio", "input_audio": {"data": _base64(content), "format": format}}
    return {"type": "file", "file": {"filename": content.name, "file_data": url_of(content)}}


def responses_part(content: str | File) -> Part:
    if isinstance(content, str):
        return {"type": "input_text", "text": content}
    if content.mime_type in PICTURES:
        return {"type": "input_image", "image_url": url_of(content), "detail": "auto"}
    return {"type": "input_file", "filename": content.name, "file_data": url_of(content)}


def langchain_part(content: str | File) -> Part:
    """One of LangChain's standard blocks, which each of its models turns into its provider's."""
    if isinstance(content, str):
        return chat_part(content)
    if content.mime_type == LINKED_PICTURE:
        return {"type": "image", "url": url_of(content)}
    kind = "audio" if content.mime_type in SOUNDS else "file"
    return {
        "type": "image" if content.mime_type in PICTURES else kind,
        "base64": _base64(content),
        "mime_type": content.mime_type,
        "extras": {"filename": content.name},
    }


def graph_part(content: str | File) -> Part:
    """LangChain's block, except for a picture, which some of its models take only as chat's."""
    is_picture = isinstance(content, File) and content.mime_type in PICTURES
    return chat_part(content) if is_picture else langchain_part(content)


def url_of(file: File) -> str:
    if file.mime_type == LINKED_PICTURE:
        return file.data.decode(errors="replace")
    return f"data:{file.mime_type};base64,{_base64(file)}"


def _base64(file: File) -> str:
    return base64.b64encode(file.data).decode()
