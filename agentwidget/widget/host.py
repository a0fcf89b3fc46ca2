"""Tells whether the kernel belongs to one person, who could read all of it with a cell anyway."""

from __future__ import annotations

import os
import sys
from typing import Any

from ..workspace.notebook import on_runtime

_SET_BY_VOILA = ("VOILA_KERNEL_ID", "VOILA_BASE_URL", "VOILA_REQUEST_URL", "VOILA_PREHEAT")


def is_personal(shell: Any) -> bool:
    """False unless the host is known to be an editor. Ask on the thread that runs cells."""
    if mode := marimo_mode():
        return mode == "edit"
    # What runs a notebook for others, as nbclient does, has nobody to answer `input()`.
    is_editor = is_attended(shell) or on_runtime() or "google.colab" in sys.modules
    return bool(shell and is_editor) and not is_voila()


def is_shared() -> bool:
    """Whether the host is known to show this kernel's page to visitors."""
    return is_voila() or marimo_mode() == "run"


def is_attended(shell: Any) -> bool:
    return bool(getattr(shell, "parent_header", {}).get("content", {}).get("allow_stdin"))


def marimo_mode() -> str | None:
    marimo: Any = sys.modules.get("marimo")
    mode = marimo.app_meta().mode if hasattr(marimo, "app_meta") else None
    return mode if mode in ("edit", "run") else None


def is_voila() -> bool:
    is_server = os.environ.get("SERVER_SOFTWARE", "").startswith("voila")
    return is_server or any(name in os.environ for name in _SET_BY_VOILA)
