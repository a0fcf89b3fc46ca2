"""A prompt and its files as a message's content, in each format, and the way back."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from ...conversation.embedded_files import is_text, named_file
from ...conversation.file import File
from ...conversation.parts import fenced
from ...conversation.state import TurnState
from ...transport.json_access import decoded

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
    """A turn's prompt. Files that it failed on would fail every later turn, so they are named."""
    if not turn.attachments:
        return turn.prompt
    if turn.status == "failed" and not turn.parts:
        notes = (left_out(file, "that message failed") for file in turn.attachments)
        return "\n\n".join(filter(None, [turn.prompt, *notes]))
    return content_of(turn.prompt, turn.attachments, part)


def content_of(text: str, files: Sequence[File], part: PartWriter) -> Any:
    """One string if the files are all text, since many agents take nothing else."""
    texts = [text, *(file_text(file) for file in files if is_text(file.mime_type))]
    text = "\n\n".join(filter(None, texts))
    others = [part(file) for file in files if not is_text(file.mime_type)]
    return [*([part(text)] if text.strip() else ()), *others] if others else text


def file_text(file: File) -> str:
    """The name is quoted, and the fence is longer than any in the content, which cannot end it."""
    note = f"Note: {' '.join(file.note.split())}\n" if file.note else ""
    heading = f"File {json.dumps(file.name, ensure_ascii=False)} ({file.mime_type}):"
    return f"{heading}\n{note}{fenced(file.data.decode(errors='replace'))}"


def split_text(text: str) -> tuple[str, list[File]]:
    """The prompt and the text files that `content_of` made one string of."""
    first = heading = _HEADING.search(text)
    files = []
    while first and heading and isinstance(name := decoded(heading[1]), str):
        if (end := text.find(f"\n{heading[4]}", heading.end())) < 0:
            break
        data = text[heading.end() : end].encode(errors="replace")
        files.append(named_file(name, heading[2], data, heading[3]))
        if (end := end + 1 + len(heading[4])) == len(text) and is_text(heading[2]):
            return text[: first.start()], files
        heading = _HEADING.match(text, end)
    return text, []


def left_out(file: File, reason: str) -> str:
    return f"[The file {json.dumps(file.name, ensure_ascii=False)} is left out, as {reason}.]"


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


def url_of(file: File) -> str:
    if file.mime_type == LINKED_PICTURE:
        return file.data.decode(errors="replace")
    return f"data:{file.mime_type};base64,{_base64(file)}"


def _base64(file: File) -> str:
    return base64.b64encode(file.data).decode()
