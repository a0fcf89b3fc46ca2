"""Finds the files within a tool's result."""

from __future__ import annotations

from typing import Any

from .file import File


def files_in(output: Any) -> tuple[File, ...]:
    return ()


def without_files(output: Any) -> Any:
    """The result for showing, with each file's name in place of its bytes."""
    return output
