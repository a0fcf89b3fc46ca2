"""Values cut to a size that can be sent to a browser."""

from __future__ import annotations

from typing import Any

from ..conversation.parts import as_text


def clip(value: Any, longest: int) -> dict[str, Any]:
    """The value's text, and how many characters were left out."""
    text = as_text(value, indent=2)
    return {"text": shortened(text, longest), "cut": max(0, len(text) - longest)}


def optional_clip(value: Any, longest: int) -> dict[str, Any] | None:
    return None if value is None else clip(value, longest)


def shortened(text: str, longest: int) -> str:
    """Without lone surrogates, which a comm cannot encode."""
    return text[:longest].encode(errors="replace").decode()
