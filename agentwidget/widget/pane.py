"""One session as the page sees it: its agent, and a window on its latest turns."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

from ..session.session import Session
from .mirror import Mirror
from .views import agent_view
from .wire import Patch, as_json

_PAGE_TURNS = 10
_PAGE_CHARS = 150_000
_keys = itertools.count(1)


class Pane:
    def __init__(self, session: Session, wake: Callable[[], None]) -> None:
        self.key = next(_keys)
        """Commands name it, so that a late click cannot land in another conversation."""
        self.session = session
        self.engine = session._engine
        self.stale: set[int] = set()
        """The turns that have changed since the static copy was drawn."""
        self._wake = wake
        self._dirty: set[int | None] = set()
        self._mirrors: dict[int, Mirror] = {}
        with self.engine.ledger.lock:
            self._agent = agent_view(self.engine)
            self._count = len(self.engine.conversation.turns)
            self.engine.ledger.listeners.append(self._changed)

    def detach(self) -> None:
        with self.engine.ledger.lock, contextlib.suppress(ValueError):
            self.engine.ledger.listeners.remove(self._changed)

    def whole(self) -> Patch:
        """The pane as the patches so far describe it."""
        turns = self.page(self._count)
        return {"op": "pane", "pane": self.key, "agent": self._agent, "turns": turns}

    def page(self, before: int) -> list[dict[str, Any]]:
        """The turns just before an index: at least one, and few enough to draw at once."""
        views: list[dict[str, Any]] = []
        room = _PAGE_CHARS
        with self.engine.ledger.lock:
            for index in reversed(range(min(before, self._count))[-_PAGE_TURNS:]):
                view = self._mirror(index).view
                room -= len(as_json(view))
                if room < 0 and views:
                    break
                views.append(view)
        return views[::-1]

    def changes(self) -> list[Patch]:
        with self.engine.ledger.lock:
            dirty, self._dirty = self._dirty, set()
            if not dirty:
                return []
            known, self._count = self._count, len(self.engine.conversation.turns)
            changed = {index for index in dirty if index is not None}
            if self._count > known:  # A new turn may have replaced recent ones.
                recent = self.engine.conversation.turns[max(0, known - 100) : known]
                changed |= {turn.index for turn in recent if turn.superseded}
                self.stale |= changed
            patches: list[Patch] = [
                {"turn": index, **patch}
                for index in sorted(changed)
                if index in self._mirrors
                for patch in self._mirrors[index].changes()
            ]
            if (agent := agent_view(self.engine)) != self._agent:
                self._agent = agent
                patches.append({"op": "agent", "agent": agent})
            if self._count - known > _PAGE_TURNS:
                return [self.whole()]
            patches += [{"op": "turn", **self._mirror(i).view} for i in range(known, self._count)]
        return [patch | {"pane": self.key} for patch in patches]

    def _mirror(self, index: int) -> Mirror:
        if index not in self._mirrors:
            self._mirrors[index] = Mirror(self.engine.conversation.turns[index])
        return self._mirrors[index]

    def _changed(self, turn: int | None) -> None:
        self._dirty.add(turn)
        if turn is not None:
            self.stale.add(turn)
        self._wake()
