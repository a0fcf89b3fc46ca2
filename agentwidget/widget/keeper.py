"""A widget's kept conversations: it saves them, lists them and offers the last one."""

from __future__ import annotations

__lazy_modules__ = [
    "agentwidget.library.kept",
    "agentwidget.library.search",
]

import contextlib
from collections.abc import Callable, Sequence
from pathlib import Path

from ..backends.options import Options
from ..conversation.errors import AgentError, UsageError
from ..jobs import start_thread
from ..library import folders
from ..library.autosave import Autosave, autosave_of, place
from ..library.kept import KeptConversation, kept_in
from ..library.search import excerpt, has_words, searchable, words_of
from .pane import Pane
from .protocol import Found, FoundTurn, KeptView

_MOST_ROWS = 100


class Keeper:
    """What keeps one widget's conversations. Until it `is_on`, it reads and writes nothing.

    Attributes:
        last: The latest conversation with the first pane's agent, once that has been looked for.
    """

    def __init__(self, panes: Sequence[Pane], on_change: Callable[[], None]) -> None:
        self.is_on = False
        self.last: KeptView | None = None
        self._panes = panes
        self._on_change = on_change
        self._autosaves: dict[int, Autosave] = {}
        self._listed: dict[str, KeptConversation] = {}
        """All that the page has been shown, and so all that it may name."""
        self._signed_in: Path | None = None

    @property
    def problem(self) -> str | None:
        return next(filter(None, (each.problem for each in [*self._autosaves.values()])), None)

    def flush(self) -> None:
        for autosave in [*self._autosaves.values()]:
            autosave.flush()

    def keep(self, pane: Pane) -> None:
        if self.is_on and pane.key not in self._autosaves and _may_be_kept(pane):
            self._autosaves[pane.key] = autosave = autosave_of(pane.controller)
            autosave.start()

    def switch(self, is_on: bool) -> None:
        self.is_on = is_on
        for pane in self._panes:
            self.keep(pane)
        while self._autosaves and not is_on:
            self._autosaves.popitem()[1].stop()

    def look_for_last(self, pane: Pane) -> None:
        if self.is_on and _may_be_kept(pane):
            start_thread(lambda: self._find_last(pane), "connect")

    def find(self, search: str, current: Pane | None, picker: Options | None) -> Found:
        """The kept conversations, and the turns of the current one, that have the words."""
        self.flush()
        words = words_of(search)
        kept = kept_in(self._folders(picker), search, _MOST_ROWS) if self.is_on else []
        rows = list(map(self._view, kept[:_MOST_ROWS]))
        turns = current.controller.snapshot().conversation.turns if current and words else ()
        texts = [(t.index, text) for t in turns if has_words(text := searchable(t), words)]
        found = [FoundTurn(index, excerpt(text, words)) for index, text in texts[-_MOST_ROWS:]]
        return Found(rows, len(kept) - len(rows), found, len(texts) - len(found))

    def named(self, name: str) -> KeptConversation:
        if name not in self._listed:
            raise UsageError("That conversation is not in the list. Open the list again.")
        return self._listed[name]

    def pane_with(self, kept: KeptConversation) -> Pane | None:
        paths = {key: autosave.path for key, autosave in [*self._autosaves.items()]}
        return next((pane for pane in self._panes if paths.get(pane.key) == kept.path), None)

    def _folders(self, picker: Options | None) -> list[Path]:
        agents = (pane.controller.snapshot().agent for pane in self._panes)
        own = [folders.folder_for(agent) for agent in agents if agent]
        if picker and not self._signed_in and folders.has_workspace_folders():
            with contextlib.suppress(AgentError):  # The picker itself says why.
                self._signed_in = folders.signed_in_folder(picker["workspace"], picker["profile"])
        return [folders.default_folder(), *filter(None, [*own, self._signed_in])]

    def _find_last(self, pane: Pane) -> None:
        """An agent in the kernel is known only by a name, which another notebook's may have."""
        pane.controller.open().join()
        address, here = pane.controller.address, place()
        now = pane.controller.snapshot()
        agent, actor = now.agent, now.options["actor"]
        if agent is None or agent.is_recording or not folders.root().is_dir():
            return
        with contextlib.suppress(AgentError, OSError):
            kept = kept_in([folders.folder_for(agent) or folders.default_folder()])
            same = [k for k in kept if k.agent == address.label and not self.pane_with(k)]
            same = [k for k in same if actor in (None, k.summary.actor)]
            own = [k for k in same if k.summary.place == here]
            same = own if own or address.in_kernel else same
            self.last = self._view(same[0]) if same else None
            self._on_change()

    def _view(self, kept: KeptConversation) -> KeptView:
        row, pane = kept.summary, self.pane_with(kept)
        self._listed[row.name] = kept
        key = pane.key if pane else None
        return KeptView(
            row.name, row.title, row.agent, row.turns, row.status, row.updated, key, row.excerpt
        )


def _may_be_kept(pane: Pane) -> bool:
    """With `journal=`, the user has chosen where."""
    return pane.controller.snapshot().options["journal"] is None
