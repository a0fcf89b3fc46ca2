"""Keeps every page in step with the panes."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from .pane import Pane
from .patch_stream import PatchStream, as_json
from .protocol import AddEarlier, Message, Patch, Shell

_SNAPSHOT_CHARS = 400_000


class Publisher:
    """The sender of a widget's patches. `shell` describes what stands around the `shown` panes.

    `visible` gives a patch as the page may see it.
    """

    def __init__(
        self,
        send: Callable[[dict[str, Any]], None],
        shown: Callable[[], list[Pane]],
        shell: Callable[[list[int]], Shell],
        visible: Callable[[Patch], Patch],
    ) -> None:
        self.lock = threading.RLock()
        self._stream = PatchStream(lambda each: self.in_context(send, msgspec.to_builtins(each)))
        self._shown = shown
        self._shell = shell
        self._visible = visible
        self._context: contextvars.Context | None = None
        self._told_panes = shown()
        self._told_shell = self._shell_patch()

    @property
    def position(self) -> int:
        return self._stream.position

    def adopt_context(self) -> None:
        """Call from a message handler.

        ipykernel 7.4 hands the page's next message to the shell that last sent to it. Sending
        as a handler would keeps clicks working while a cell is busy.
        """
        self._context = contextvars.copy_context()

    def in_context(self, work: Callable[..., object], *arguments: object) -> None:
        (self._context or contextvars.copy_context()).copy().run(work, *arguments)

    def flush(self, *replies: Patch) -> None:
        with self.lock:
            shown = self._shown()
            patches: list[Patch] = []
            for pane in shown:
                changes = pane.changes()
                patches += changes if pane in self._told_panes else [pane.whole()]
            self._told_panes = shown
            if (shell := self._shell_patch()) != self._told_shell:
                self._told_shell = shell
                patches.append(shell)
            if patches or replies:
                self._write([*patches, *replies])

    def flush_text(self) -> None:
        with self.lock:
            if patches := [patch for pane in self._told_panes for patch in pane.new_text()]:
                self._write(patches)

    def send_earlier(self, pane: Pane, before: int, to: int | None) -> None:
        with self.lock:  # Held throughout, or a patch to these turns could overtake them.
            self.flush()
            self._write([AddEarlier(pane.key, pane.page(before, to))])

    def catch_up(self, after: int | None) -> None:
        """Answer a page that has everything up to a number, or nothing at all."""
        with self.lock:
            if after is None or not self._stream.repeat(after):
                self._write(self._everything(), afresh=True)
            self.flush()

    def snapshot(self) -> dict[str, Any] | None:
        """Lets a page draw before the kernel answers. None if it would be too large."""
        with self.lock:
            text = as_json(list(map(self._visible, self._everything()))) + "\n"
            fits = len(text) <= _SNAPSHOT_CHARS
            return msgspec.to_builtins(Message(None, self.position, text)) if fits else None

    def _write(self, patches: Iterable[Patch], *, afresh: bool = False) -> None:
        self._stream.write(list(map(self._visible, patches)), afresh=afresh)

    def _everything(self) -> list[Patch]:
        return [*(pane.whole() for pane in self._told_panes), self._told_shell]

    def _shell_patch(self) -> Shell:
        return self._shell([pane.key for pane in self._told_panes])
