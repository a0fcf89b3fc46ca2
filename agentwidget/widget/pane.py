"""One session as the page sees it: its agent, and a window on its latest turns."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from ..conversation import events as ev
from ..conversation.file import File
from ..conversation.state import TurnState
from ..session.session import Session, controller_of
from .file_view import picture_view
from .flush_scheduler import FlushScheduler
from .patch_stream import as_json
from .protocol import AddBytes, AddTurn, PanePatch, Patch, SetAgent, SetPane, TurnView
from .turn_differ import TurnDiffer
from .views import agent_view

_PAGE_TURNS = 10
_PAGE_CHARS = 150_000
_UNASKED_BYTES = 3_000_000
"""How much of new pictures goes with one set of patches. The page asks for the rest."""
_DELTAS = (ev.TextDelta, ev.ReasoningDelta)
_keys = itertools.count(1)


class Pane:
    """What the page has been told of one session. The publisher's lock guards it.

    Attributes:
        key: Commands name it, so that a late click cannot land in another conversation.
    """

    def __init__(self, session: Session, scheduler: FlushScheduler, *, is_owned: bool) -> None:
        self.key = next(_keys)
        self.session = session
        self._scheduler = scheduler
        self.controller = controller_of(session)
        self.detach = self.controller.subscribe(self._notice)
        # A saved conversation contacts nothing until someone continues it.
        if is_owned or not self.controller.snapshot().conversation.turns:
            self.controller.open()
        self.controller.traces.catch_up(may_connect=is_owned)
        now = self.controller.snapshot()
        self._turns, self._agent = now.conversation.turns, agent_view(now)
        self._differs: dict[int, TurnDiffer] = {}
        self._seen_digests = {file.digest for file in _files_of(self._turns[-1:])}

    def whole(self) -> SetPane:
        """The pane as the patches so far describe it."""
        return SetPane(self.key, self._agent, self.page(len(self._turns)))

    def page(self, before: int, to: int | None = None) -> list[TurnView]:
        """The turns just before an index: back `to` another, or else few enough to draw at once."""
        if to is not None:
            return list(map(self._view, range(to, min(before, len(self._turns)))))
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
        patches: list[Patch] = [*self._new_pictures(turns[max(0, known - 1) :][-_PAGE_TURNS:])]
        for index, differ in self._differs.items():
            patches += differ.changes(turns[index])
        if (agent := agent_view(now)) != self._agent:
            self._agent = agent
            patches.append(SetAgent(self.key, agent))
        if len(turns) - known > _PAGE_TURNS:
            return [*patches, self.whole()]
        added = map(self._view, range(known, len(turns)))
        return [*patches, *(AddTurn(self.key, view.head, view.parts) for view in added)]

    def new_text(self) -> list[PanePatch]:
        """The `changes` that deltas have made. If more has changed, a full flush will follow."""
        job = self.controller.job
        if job is None or (differ := self._differs.get(job.turn)) is None:
            return []
        turn = self.controller.turn(job.turn)
        return differ.changes(turn, is_text_only=True) if self._scheduler.is_text_only else []

    def file(self, digest: str) -> File | None:
        """One of the conversation's files. Any thread may ask."""
        files = _files_of(reversed(self.controller.snapshot().conversation.turns))
        return next((file for file in files if file.digest == digest), None)

    def _notice(self, event: ev.Output | None) -> None:
        is_text = type(event) in _DELTAS
        if job := self.controller.job:
            job.context.may_wait_for_frame = is_text and job.events is None
        self._scheduler.wake(for_text=is_text)

    def _new_pictures(self, turns: Iterable[TurnState]) -> Iterator[AddBytes]:
        room = _UNASKED_BYTES
        for file in _files_of(turns):
            if file.digest not in self._seen_digests:
                self._seen_digests.add(file.digest)
                if len(file.data) <= room and picture_view(file):
                    room -= len(file.data)
                    yield AddBytes(file.digest, file.data)

    def _view(self, index: int) -> TurnView:
        if index not in self._differs:
            self._differs[index] = TurnDiffer(self.key, self._turns[index])
        return self._differs[index].view


def _files_of(turns: Iterable[TurnState]) -> Iterator[File]:
    for turn in turns:
        yield from (*turn.attachments, *turn.artifacts)
