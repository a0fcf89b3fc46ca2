"""One session as the page sees it: its agent, and a window on its latest turns."""

from __future__ import annotations

import itertools

from ..session.event_store import Listener
from ..session.session import Session, controller_of
from .patch_stream import as_json
from .protocol import AddTurn, Patch, SetAgent, SetPane, TurnView
from .turn_differ import TurnDiffer
from .views import agent_view

_PAGE_TURNS = 10
_PAGE_CHARS = 150_000
_keys = itertools.count(1)


class Pane:
    """What the page has been told of one session. The publisher's lock guards it.

    Attributes:
        key: Commands name it, so that a late click cannot land in another conversation.
    """

    def __init__(self, session: Session, wake: Listener, *, is_owned: bool) -> None:
        self.key = next(_keys)
        self.session = session
        self.controller = controller_of(session)
        self.detach = self.controller.subscribe(wake)
        # A saved conversation contacts nothing until someone continues it.
        if is_owned or not self.controller.snapshot().conversation.turns:
            self.controller.open()
        now = self.controller.snapshot()
        self._turns, self._agent = now.conversation.turns, agent_view(now)
        self._differs: dict[int, TurnDiffer] = {}

    def whole(self) -> SetPane:
        """The pane as the patches so far describe it."""
        return SetPane(self.key, self._agent, self.page(len(self._turns)))

    def page(self, before: int) -> list[TurnView]:
        """The turns just before an index: at least one, and few enough to draw at once."""
        views: list[TurnView] = []
        room = _PAGE_CHARS
        for index in reversed(range(min(before, len(self._turns)))[-_PAGE_TURNS:]):
            view = self._view(index)
            room -= len(as_json(view))
            if room < 0 and views:
                break
            views.append(view)
        return views[::-1]

    def changes(self) -> list[Patch]:
        now, known = self.controller.snapshot(), len(self._turns)
        turns = self._turns = now.conversation.turns
        patches: list[Patch] = []
        for index, differ in self._differs.items():
            patches += differ.changes(turns[index])
        if (agent := agent_view(now)) != self._agent:
            self._agent = agent
            patches.append(SetAgent(self.key, agent))
        if len(turns) - known > _PAGE_TURNS:
            return [*patches, self.whole()]
        added = map(self._view, range(known, len(turns)))
        return [*patches, *(AddTurn(self.key, view.head, view.parts) for view in added)]

    def _view(self, index: int) -> TurnView:
        if index not in self._differs:
            self._differs[index] = TurnDiffer(self.key, self._turns[index])
        return self._differs[index].view
