"""The controller: the one owner of a session's state. `Session`, the widget and a batch use it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from ..backends.base import Address
from ..backends.options import Options
from ..conversation import events as ev
from ..conversation import file_events
from ..conversation.decisions import Decision
from ..conversation.errors import AgentError, UsageError
from ..conversation.file import File
from ..conversation.parts import as_text
from ..conversation.plain_json import plain_json
from ..forks import renew_in_children
from ..jobs import Job, start_thread
from ..tracing.service import TraceService
from ..transport.exchange import ExchangeLog
from ..workspace.identity import login_name
from ..workspace.visitor import visitor_name
from . import approvals, runner
from .event_store import EventStore, Listener
from .session_state import SessionState
from .snapshot import Snapshot
from .turn_job import EventQueue, TurnJob
from .worker import Worker


def _on_own_thread(work: Callable[[], None]) -> None:
    start_thread(work, "turn")


class Controller:
    """The commands that run a session's turns, and what clients may use of its `SessionState`.

    No command waits for the agent, so any thread may give any of them. `start_work` is given each
    turn's work to run; by default, that gets a thread of its own.
    """

    def __init__(
        self,
        address: Address,
        options: Options,
        store: EventStore,
        start_work: Callable[[Callable[[], None]], object] = _on_own_thread,
    ) -> None:
        self.address = address
        self.title = ""
        """The title of the widget that shows the conversation, which heads its exports."""
        self.exchanges = ExchangeLog()
        self._store = store
        self._start_work = start_work
        self._job: TurnJob | None = None
        self._is_closed = False
        self._state = state = SessionState(address, options, store)
        self.secrets, self.snapshot, self.turn = state.secrets, state.snapshot, state.turn
        self.log, self.log_for_copy, self.marked = state.log, state.log_for_copy, state.marked
        self.holding, self.record = state.holding, state.record
        self.open, self.connect, self.take_up = state.open, state.connect, state.take_up
        self.configure, self.sync_journal = state.configure, state.sync_journal
        self.after_fork()
        renew_in_children(self)

    @property
    def job(self) -> TurnJob | None:
        """The latest turn's job, running or done."""
        return self._job

    @property
    def recalling(self) -> Job | None:
        """The job that fetches the server's earlier turns, until it has succeeded."""
        return self._state.opening if self._state.must_recall else None

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Gives the function that unsubscribes."""

        def unsubscribe() -> None:
            with self._lock, contextlib.suppress(ValueError):
                self._store.listeners.remove(listener)

        with self._lock:
            self._store.listeners.append(listener)
            self._state.owner = self
        return unsubscribe

    def recover(self, *, rejoin: bool) -> TurnJob | None:
        """Take up a restored conversation: end or rejoin a turn that was left running."""
        with self._lock:
            conversation = self._store.conversation.state()
            is_copy = self._store.journal is None  # A journal has every decision that was sent.
            if (turn := conversation.active) is None:
                if self._state.must_recall:
                    self.open()
            elif turn.can_resend and not turn.error:  # Its last line was torn.
                undone = (call for call in turn.open_calls if not call.is_limited_by_policy)
                self._state.commit(turn.index, *map(approvals.undone, undone))
            elif turn.status == "running" and not (turn.runs and turn.runs[-1].handle):
                cause = "The kernel ended during this turn, or it was saved while it ran."
                error = f"{cause} Nothing was sent again."
                ending = runner.cut_off(turn, "failed", error, may_live=True)
                ending = replace(ending, elsewhere=is_copy)
                self._state.commit(turn.index, *runner.closing(turn, ending))
            elif turn.status == "running" and rejoin:
                return self._launch(turn.index, [ev.Rejoining()])
            elif turn.status == "running":
                self._state.commit(
                    turn.index, ev.Ended("stopped", detached=True, elsewhere=is_copy)
                )
            return None

    def ask(
        self,
        prompt: str,
        input: Any = None,
        replaces: int | None = None,
        events: EventQueue | None = None,
        retries: int | None = None,
        files: Sequence[File] = (),
    ) -> TurnJob:
        if input is not None:
            input = plain_json(input, "input")
            prompt = prompt or as_text(input)
        if not isinstance(prompt, str):
            raise UsageError(
                f"A prompt is text, not {type(prompt).__name__}. For JSON, use input=."
            )
        if not (prompt.strip() or files):
            raise UsageError("The prompt is empty. Write something to send.")
        with self.idle() as now:
            count = len(now.conversation.turns)
            if replaces is not None and not (0 <= replaces < count and now.can_replace(replaces)):
                raise UsageError(
                    "That turn cannot be replaced: the agent keeps the history, or tools have "
                    "run since. Send a new message instead."
                )
            files = files or self.address.files_for(prompt)
            if now.agent:  # Otherwise the run finds out, still before anything leaves.
                runner.require_takes(now.agent, files)
            asked = file_events.asked(
                prompt, files, input=input, replaces=replaces, retries=retries
            )
            return self._launch(count, [*asked, runner.started()], events)

    def retry(self, index: int) -> TurnJob:
        with self._lock:
            now = self.snapshot()
            conversation = self._store.conversation.state()
            if (turn := conversation.turns[index]) is conversation.active and turn.can_resend:
                self._require_open()
                return self._launch(index, [runner.resumed(turn)])
            if turn is not conversation.turns[-1]:
                raise UsageError("Only the last turn can be retried. Send a new message instead.")
            if turn.can_rejoin:
                return self.rejoin(index)
            replaces = index if now.can_replace(index) else None
            return self.ask(
                turn.prompt, turn.input, replaces, retries=index, files=turn.attachments
            )

    def rejoin(self, index: int) -> TurnJob:
        with self.idle() as now:
            if not now.conversation.turns[index].can_rejoin:
                raise UsageError("That turn has no run to rejoin. Retry it, or send a new message.")
            return self._launch(index, [ev.Rejoining()])

    def decide(
        self,
        decisions: Mapping[str, Decision],
        via: str,
        always_allow: Iterable[str] = (),
        events: EventQueue | None = None,
        revisions: Mapping[str, int] = {},
    ) -> TurnJob | None:
        """Decide calls by their keys. The run resumes with the last decision that it waits for.

        `always_allow` names the tools whose later calls need no decision. `revisions` are those
        of the calls as their decider saw them.
        """
        with self._lock:
            self._require_open()
            conversation = self._store.conversation.state()
            turn, pending = conversation.active, {call.key: call for call in conversation.pending}
            if turn is None or not decisions or decisions.keys() - pending.keys():
                raise not_waiting()
            if any(pending[key].revision != seen for key, seen in revisions.items()):
                raise UsageError(
                    "That call was changed elsewhere meanwhile, so this changed nothing. Look at "
                    "it, and decide again."
                )
            by = f"{visitor_name() or self.snapshot().actor or login_name()} ({via})"
            made = [
                approvals.decided(pending[key], d, by, self._state.options)
                for key, d in decisions.items()
            ]
            job = None
            if len(made) == len(pending):
                job = self._launch(turn.index, [*made, runner.resumed(turn)], events)
            else:
                self._state.commit(turn.index, *made)
            self._state.allow(self._state.always_allowed.union(always_allow))
            return job

    def undo(self, key: str) -> None:
        """Take back a decision that has not been sent, and its tool's "always allow"."""
        with self._lock:
            turn = self._store.conversation.state().active
            call = turn.calls.get(key) if turn and turn.status == "interrupted" else None
            if turn is None or call is None or not call.is_open:
                raise UsageError("That call has been decided already, and the decision was sent.")
            if call.is_by_policy:
                raise UsageError("The policy made that decision, so only the policy can change it.")
            self._state.commit(turn.index, approvals.undone(call))
            self.revoke(call.name)

    def revoke(self, name: str) -> None:
        """Ask again before each call of this tool."""
        with self._lock:
            self._state.allow(self._state.always_allowed - {name})

    def stop(self, job: TurnJob | None = None) -> None:
        """End a job, by default the latest, at once."""
        with self._lock:
            if (job := job or self._job) and not job.is_done:
                self._worker.stop(job)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self.stop()
        self.traces.close()
        self._state.agent.close()

    @contextlib.contextmanager
    def idle(self) -> Iterator[Snapshot]:
        """Raises unless a turn could begin, and lets no other thread begin one meanwhile."""
        with self._lock:
            self._require_open()
            if self._state.must_recall:
                raise AgentError(
                    "The conversation has not been fetched yet. Wait for it, then retry."
                )
            if self._job and not self._job.is_done:
                raise UsageError("The agent is still answering. Wait for it, or stop it first.")
            now = self.snapshot()
            if pending := now.conversation.pending:
                names = ", ".join(call.name for call in pending)
                raise UsageError(
                    f"The agent is waiting for a decision on {names}, so nothing was sent. Decide "
                    "first: on the card, or with approve(), reject() or resume([...])."
                )
            if now.conversation.active and now.conversation.active.can_resend:
                raise UsageError(
                    "The last decisions have not reached the agent, so nothing was sent. Send "
                    "them first: with Retry, or with retry()."
                )
            yield now

    def after_fork(self) -> None:
        self._lock = self._state.lock = threading.RLock()
        self.traces: TraceService = TraceService(self._state, self._state.options)
        self._worker = Worker(
            self._lock, self._store, self._state.agent, self.traces, self.exchanges, self.snapshot
        )

    # Under the lock.

    def _launch(
        self, turn: int, first: Sequence[ev.Event], events: EventQueue | None = None
    ) -> TurnJob:
        self._state.commit(turn, *first)
        job = self._job = TurnJob(
            turn,
            events,
            self._state.show_waiting,
            self.secrets,
            is_rejoin=isinstance(first[0], ev.Rejoining),
        )
        try:
            self._start_work(partial(self._worker.work, job))
        except BaseException:  # A kernel interrupt here must not leave the turn running.
            self.stop(job)
            raise
        return job

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("This session is closed. Start a new one.")


def not_waiting() -> UsageError:
    return UsageError(
        "That call is not waiting for a decision; it may have been decided already. "
        "`session.pending` lists the calls that wait."
    )
