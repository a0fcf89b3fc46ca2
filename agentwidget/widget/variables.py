"""The notebook's tables and figures, which `@` offers by name."""

from __future__ import annotations

__lazy_modules__ = [
    "agentwidget.files.attach",
    "agentwidget.files.frames",
    "agentwidget.files.pictures",
]

import sys
from typing import Any

from ..conversation.errors import UsageError
from ..conversation.file import File
from ..files.attach import attachment
from ..files.frames import is_frame
from ..files.pictures import is_figure, is_picture
from . import host
from .protocol import Variable


class Variables:
    """The notebook's variables, if whoever sees the page could read them with a cell anyway.

    Make it on the thread that runs cells, where alone the host can be told.
    """

    def __init__(self, shell: Any) -> None:
        self._namespace = _own_namespace(shell)

    def listed(self) -> list[Variable]:
        """Only each value's class is looked at, so none of its code runs."""
        found = (_variable(name, value) for name, value in self._values().items())
        return sorted(filter(None, found), key=lambda variable: variable.name.casefold())

    def file(self, name: str) -> File:
        """The variable's value as it is now."""
        if not _variable(name, value := self._values().get(name)):
            raise UsageError(
                f"{name} is no longer a table or a figure. Run the cell that makes it."
            )
        return attachment(value, name)

    def _values(self) -> dict[str, Any]:
        if self._namespace is None or host.is_voila():
            raise UsageError(
                "Variables are not offered here, as this page may serve other people. Attach a "
                "file, or pass files= in Python."
            )
        return dict(self._namespace)  # A cell may be running.


def _variable(name: object, value: object) -> Variable | None:
    if not isinstance(name, str) or name.startswith("_"):  # IPython keeps outputs under such names.
        return None
    if is_frame(value):
        return Variable(name, "table")
    return Variable(name, "figure" if is_figure(value) else "image") if is_picture(value) else None


def _own_namespace(shell: Any) -> dict[str, Any] | None:
    if not host.is_personal(shell):
        return None
    return vars(sys.modules["__main__"]) if host.marimo_mode() else shell.user_ns
