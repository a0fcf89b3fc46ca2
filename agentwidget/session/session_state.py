"""What a session holds: its conversation, its options and its agent."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..backends.base import Address, Agent
from ..backends.options import Options, changed
from ..conversation import events as ev
from ..conversation import limits
from ..conversation.errors import UsageError
from ..conversation.state import ConversationState, TurnState
from ..jobs import Job, as_agent_error, start_thread
from ..storage.journal import Journal
from ..transport.run_context import RunContext
from .event_store import EventStore
from .lazy_agent import LazyAgent
from .restore import keyed, learn_secrets
from .snapshot import Snapshot
from .turn_job import TurnJob


class SessionState:
    """A session's state, behind its one lock.

    The worker and the trace service refer to this, and not to the controller that holds them. So
    a closed session is no cycle of references, and is freed with its files at once.

    Attributes:
        opening: The latest job that finds the agent ahead of a turn.
        must_recall: Whether the server may hold earlier turns, which come before any new one.
        owner: The controller, once it has a listener. That may hold it weakly, and is called for
            as long as a turn runs or a trace may come.
    """

    def __init__(self, address: Address, options: Options, store: EventStore) -> None:
        self.lock = threading.RLock()
        self.options = options
        self.secrets = store.mask.secrets
        self.agent = LazyAgent(address, options, self._announce)
        self.always_allowed: frozenset[str] = frozenset()
        self.opening: Job | None = None
        self.must_recall = (
            options["session_id"] is not None and not store.conversation.state().turns
        )
        self.owner: object = None
        self._address = address
        self._store = store

    # Reading. It gives no secret.

    def snapshot(self) -> Snapshot:
        with self.lock:
            agent, opening, journal = self.agent.agent, self.opening, self._store.journal
            is_unready = agent is None or self.must_recall
            return Snapshot(
                header=self._store.header,
                options=self.options,
                conversation=self._store.mask.state(),
                agent=agent,
                is_connecting=bool(opening and not opening.is_done),
                connect_error=opening.error if opening and is_unready else None,
                problem=journal.problem if journal else None,
                always_allowed=self.always_allowed,
            )

    def turn(self, index: int) -> TurnState:
        with self.lock:
            return self._store.mask.turn(index)

    def log(self) -> list[ev.Entry]:
        with self.lock:
            return self._store.mask.log()

    def marked(self) -> ConversationState:
        """The conversation with a mark for each secret, as a file would give it back."""
        with self.lock:
            return self._store.mask.marked()

    def log_for_copy(self, start: int = 0) -> list[ev.Entry]:
        """The log, for a file from which the conversation can be continued elsewhere."""
        with self.lock:
            self._store.note_copy()
            return self._store.mask.log(start)

    def holding(self) -> contextlib.AbstractContextManager[object]:
        """No other thread changes the session meanwhile, as when a subscriber is called."""
        return self.lock

    # Changing it.

    def open(self) -> Job:
        """Find the agent ahead of the first turn, and fetch the turns that it holds."""
        with self.lock:
            if self.opening is None or self.opening.error:
                job = self.opening = Job()
                start_thread(lambda: self._open(job), "connect")
                self._store.announce()
            return self.opening

    def take_up(self, recalled: Sequence[ev.Event]) -> None:
        """Begin with the turns that a server holds."""
        for event in recalled:
            limits.weigh(event)
        with self.lock:
            if self._store.conversation.state().turns:
                raise UsageError("This conversation has begun. Start a new one, and reopen there.")
            self._store.commit(keyed(recalled))

    def configure(self, **changes: Any) -> None:
        with self.lock:
            self.options = changed(self.options, **changes)
            learn_secrets(self.secrets, self._address, self.options)
            if self.agent.configure(self.options) and self.opening:
                self.opening = None
                self.open()
            self._store.announce()

    def allow(self, names: frozenset[str]) -> None:
        """Set the tools whose calls need no decision. Call it under the lock."""
        self.always_allowed = names
        self._store.announce()

    def sync_journal(self, path: Path) -> bool:
        """If the path is the session's own journal, bring it up to date and say so."""
        with self.lock:
            journal = self._store.journal
            is_own = isinstance(journal, Journal) and journal.path == path.resolve()
            if is_own:
                self._store.commit([])
            return is_own

    def commit(self, turn: int, *events: ev.Event) -> None:
        """Log what is about to happen, or raise if the journal cannot take it."""
        with self.lock:
            self._store.commit((turn, event) for event in events)

    def record(self, turn: int, event: ev.Output) -> None:
        """Log what has happened, or show what goes on."""
        with self.lock:
            if isinstance(event, ev.Signal):
                self._store.signal(turn, event)
            else:
                self._store.record(turn, event)

    def show_waiting(self, job: TurnJob, waiting: ev.Waiting) -> None:
        with self.lock:
            if not job.is_done and self.turn(job.turn).activity != waiting.activity:
                self._store.signal(job.turn, waiting)

    # On worker threads, which alone may wait.

    def connect(self) -> Agent:
        return self.agent.connect()

    def _announce(self) -> None:
        with self.lock:
            self._store.announce()

    def _open(self, job: Job) -> None:
        error = None
        try:
            agent = self.connect()
            if self.must_recall and agent.recall:
                context = RunContext(secrets=self.secrets)
                self.take_up(agent.recall(self._store.header.session_id, context))
            self.must_recall = False
        except Exception as cause:
            error = as_agent_error(cause)
        with self.lock:
            job.finish(error)
            self._store.announce()
