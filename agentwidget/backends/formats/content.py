"""Reads a message's content: a text, or a list of typed parts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.parts import as_text
from ...transport.json_access import dig, has_content, items, text_at

CALL_PARTS = ("tool_use", "tool_call", "function_call")
_REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking")
_PART_FIELDS = ("type", "text", "refusal", "annotations", "id", "index")
_TEXT_TYPES = ("text", "output_text", "input_text", "refusal")


def parts_of(content: Any) -> list[Any]:
    if isinstance(content, int | float) or (isinstance(content, dict) and "type" not in content):
        return [as_text(content)]  # Cloudflare sends an answer that reads as JSON already parsed.
    return content if isinstance(content, list) else [] if content is None else [content]


def text_of(part: Any) -> str | None:
    """None if it is not a text part."""
    if isinstance(part, str):
        return part
    if dig(part, "type") in _TEXT_TYPES:
        return text_at(part, "text") or text_at(part, "refusal") or ""
    return None


def reasoning_of(part: Any) -> str | None:
    """None if it is not a reasoning part. Encrypted reasoning gives an empty text."""
    if dig(part, "type") not in _REASONING_TYPES:
        return None
    forms = ["\n\n".join(_texts(part.get(key))) for key in ("summary", "content")]
    forms += ["".join(_texts(part.get(key))) for key in ("thinking", "reasoning", "text")]
    return "\n\n".join(dict.fromkeys(filter(None, forms)))


def _texts(content: Any) -> list[str]:
    texts = (p if isinstance(p, str) else text_at(p, "text") for p in parts_of(content))
    return list(filter(None, texts))


def plain_text(content: Any) -> Any:
    """The text of content that is all text parts; any other content as it is."""
    if not isinstance(content, list) or not content:
        return content
    texts = [text_of(part) if isinstance(part, dict) else None for part in content]
    return content if None in texts else "\n".join(map(str, texts))


def citation(annotation: Any) -> ev.Cited | ev.Unknown:
    """A source in any of its forms: a URL, a Responses annotation, or a chat annotation."""
    source = dig(annotation, "url_citation") or annotation
    url = source if isinstance(source, str) else text_at(source, "url")
    title = text_at(source, "title") or text_at(source, "filename") or url
    return ev.Cited(title, url) if title else ev.Unknown(annotation)


def annotations_of(part: Any) -> Iterator[ev.Event]:
    """What comes with a text part: its sources, and any other field that has content."""
    yield from map(citation, items(part, "annotations"))
    fields = part.items() if isinstance(part, dict) else ()
    if others := {k: v for k, v in fields if k not in _PART_FIELDS and has_content(v)}:
        yield ev.Unknown(others)
