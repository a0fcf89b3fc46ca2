"""Values cut to a size that can be sent to a browser."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from ..conversation.parts import as_text


class Clip(Struct):
    """The beginning of a value's text, and how many characters were left out."""

    text: str
    cut: int


def clip(value: Any, longest: int) -> Clip:
    text = as_text(value, indent=2)
    return Clip(shortened(text, longest), max(0, len(text) - longest))


def optional_clip(value: Any, longest: int) -> Clip | None:
    return None if value is None else clip(value, longest)


def shortened(text: str, longest: int) -> str:
    return encodable(text[:longest])


def with_rest_counted(text: str, longest: int | None) -> str:
    if longest is None or len(text) <= longest:
        return text
    return f"{text[:longest]}\n… {len(text) - longest:,} more characters"


def encodable(text: str) -> str:
    """Without lone surrogates, which neither a comm nor a UTF-8 file can hold."""
    return text.encode(errors="replace").decode()
