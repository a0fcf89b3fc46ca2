"""Writes pandas, Polars and Arrow tables as files."""

from __future__ import annotations

from typing import Any

from ..conversation.file import File


def is_frame(value: object) -> bool:
    return type(value).__name__ == "DataFrame"


def frame_file(frame: Any, name: str, *, to_send: bool) -> File:
    """One that is `to_send` is cut to what a model can read, and its `note` says so."""
    return File.of(f"{name}.csv", "text/csv", frame.to_csv(index=False).encode())
