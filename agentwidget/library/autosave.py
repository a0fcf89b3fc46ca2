"""Keeps a session's log in a journal of the library, without ever holding the chat up."""

from __future__ import annotations

import contextlib
import importlib
import os
import time
import uuid
import weakref
from pathlib import Path

from msgspec.structs import replace

from ..conversation import events as ev
from ..conversation.errors import AgentError, FileError
from ..jobs import start_thread
from ..session.controller import Controller
from ..session.origin import has_own_thread
from ..session.restore import header_for
from ..storage.journal import Journal
from ..workspace.notebook import on_runtime
from . import folders

_ACTS = frozenset({ev.Started, ev.Rejoining, ev.Decided, ev.Rated})
"""What a person does. A conversation that is only looked at is not kept again."""
_AT_ONCE = _ACTS | {ev.Sending, ev.Ended, ev.Traced, type(None)}
"""The rest waits for `flush`, so that a delta costs no write of its own."""

_by_controller: weakref.WeakKeyDictionary[Controller, Autosave] = weakref.WeakKeyDictionary()


def place() -> str:
    """What tells this notebook from others."""
    return os.environ.get("JPY_SESSION_NAME") or os.path.realpath(".")


def prepare() -> None:
    """Load what the first write needs, so that the first prompt does not wait for that."""
    for name in ("platformdirs", "portalocker"):
        importlib.import_module(name)


def autosave_of(controller: Controller) -> Autosave:
    """There is one for each session, however many widgets show it."""
    if controller not in _by_controller:
        _by_controller[controller] = Autosave(controller)
    return _by_controller[controller]


class Autosave:
    """One session's journal in the library.

    It is a copy, and no write-ahead log: the decision ledger keeps a call from being decided both
    here and there. So a write that fails stops nothing.

    Attributes:
        problem: Why the conversation is not being kept, if it is not.
    """

    def __init__(self, controller: Controller) -> None:
        self.problem: str | None = None
        self._controller = weakref.proxy(controller)
        self._journal: Journal | None = None
        self._default_folder: Path | None = None
        self._written = 0
        self._is_subscribed = self._is_on = self._is_due = self._acts_now = False

    @property
    def path(self) -> Path | None:
        return self._journal.path if self._journal else None

    @property
    def _is_running(self) -> bool:
        active = self._controller.snapshot().conversation.active
        return active is not None and active.status == "running"

    def resume(self, journal: Journal, written: int) -> None:
        """Go on in the journal that the session was opened from, which has this many entries."""
        self._journal, self._written = journal, written

    def start(self) -> None:
        if not self._is_subscribed:
            self._is_subscribed = True
            self._controller.subscribe(self._notice)
            if on_runtime():
                start_thread(self._find_default_folder, "connect")
        self._is_on = True
        self._is_due |= bool((job := self._controller.job) and not job.is_done)

    def stop(self) -> None:
        self._is_on = False

    def flush(self) -> None:
        if not (self._is_on and self._is_due):
            return
        # A widget may still flush a session that it has left, and that has been collected.
        with contextlib.suppress(ReferenceError), self._controller.holding():
            try:
                if self._journal:
                    self._append(self._journal)
                if self._is_due and not self._journal:
                    self._begin()
            except FileError as error:
                self._give_up(error)

    def _notice(self, event: ev.Output | None) -> None:
        if (kind := type(event)) in _AT_ONCE:
            self._is_due |= kind in _ACTS
            self._acts_now = kind in _ACTS
            self.flush()

    def _append(self, journal: Journal) -> None:
        """Another session may have gone on in the journal, or deleted it. A new one follows."""
        try:
            self._write(journal)
        except FileError:
            # A trace that is found late must not bring a deleted conversation back.
            self._journal, self._is_due = None, self._is_running or self._acts_now

    def _begin(self) -> None:
        now = self._controller.snapshot()
        # Whose conversation it is will be known once the agent has connected.
        if now.agent is None or now.agent.is_recording:
            return
        folder = folders.folder_for(now.agent)
        folder = folder or (self._default_folder if on_runtime() else folders.default_folder())
        if folder is None:
            return
        folders.make_private(folder)
        path = folder / f"{time.strftime('%Y-%m-%d')}-{uuid.uuid4().hex[:12]}.jsonl"
        header = replace(
            header_for(self._controller.address, now.options, now.header.session_id),
            parent=now.header.parent,
            place=place(),
            own_thread=has_own_thread(now),
        )
        try:
            journal, self._written = Journal(path, mode=0o600), 0
            journal.open(header, lambda _: None)
            self._write(journal)
        except FileError:
            with contextlib.suppress(OSError):
                path.unlink()
            raise
        self._journal, self.problem = journal, None

    def _write(self, journal: Journal) -> None:
        if not (entries := self._controller.log_for_copy(self._written)):
            return
        try:
            if _ACTS.isdisjoint(type(event) for _, _, event in entries):
                journal.append(*entries)
            else:
                journal.commit(entries)
        except FileError:
            journal.release()
            raise
        if journal.problem or not self._is_running:
            journal.release()
        if journal.problem:
            raise journal.problem
        self._written += len(entries)

    def _find_default_folder(self) -> None:
        try:
            self._default_folder = folders.default_folder()
            self.flush()
        except AgentError as error:
            self._give_up(error)

    def _give_up(self, cause: AgentError) -> None:
        """Until the next thing that the person does."""
        reason = str(cause).partition(". ")[0].rstrip(".")
        self._is_due = False
        self.problem = (
            f"This conversation is not being kept. {reason}. Export or save it, or set "
            "XDG_DATA_HOME to a folder that you can write."
        )
