"""The controller: the one owner of a session's state. `Session`, the widget and a batch use it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..backends.base import Address, Agent
from ..backends.options import Options, changed
from ..conversation import events as ev
from ..conversation import file_events, limits
from ..conversation.decisions import Decision
from ..conversation.errors import AgentError, UsageError
from ..conversation.file import File
from ..conversation.parts import as_text
from ..conversation.plain_json import plain_json
from ..conversation.state import ConversationState, TurnState
from ..forks import renew_in_children
from ..jobs import Job, as_agent_error, start_thread
from ..storage.journal import Journal
from ..tracing.service import TraceService
from ..transport.exchange import ExchangeLog
from ..transport.run_context import RunContext
from ..workspace.identity import login_name
from ..workspace.visitor import visitor_name
from . import approvals, runner
from .event_store import EventStore, Listener
from .lazy_agent import LazyAgent
from .restore import keyed, learn_secrets
from .snapshot import Snapshot
from .turn_job import EventQueue, TurnJob
from .worker import Worker


def _on_own_thread(work: Callable[[], None]) -> None:
    start_thread(work, "turn")


class Controller:
    """A session's state, behind one lock: commands change it, and `snapshot` shows it.

    No method waits for the agent, so any thread may call any of them. `start_work` is given each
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
        self.secrets = store.mask.secrets
        self._options = options
        self._store = store
        self._start_work = start_work
        self._agent = LazyAgent(address, options, self._announce)
        self._always_allowed: frozenset[str] = frozenset()
        self._job: TurnJob | None = None
        self._opening: Job | None = None
        self._is_closed = False
        self._must_recall = (
            options["session_id"] is not None and not store.conversation.state().turns
        )
        """The server may hold earlier turns, which have to come before any new one."""
        self.after_fork()
        renew_in_children(self)

    # Reading. It gives no secret.

    def snapshot(self) -> Snapshot:
        with self._lock:
            agent, opening, journal = self._agent.agent, self._opening, self._store.journal
            is_unready = agent is None or self._must_recall
            return Snapshot(
                header=self._store.header,
                options=self._options,
                conversation=self._store.mask.state(),
                agent=agent,
                is_connecting=bool(opening and not opening.is_done),
                connect_error=opening.error if opening and is_unready else None,
                problem=journal.problem if journal else None,
                always_allowed=self._always_allowed,
            )

    def turn(self, index: int) -> TurnState:
        with self._lock:
            return self._store.mask.turn(index)

    def log(self) -> list[ev.Entry]:
        with self._lock:
            return self._store.mask.log()

    def marked(self) -> ConversationState:
        """The conversation with a mark for each secret, as a file would give it back."""
        with self._lock:
            return self._store.mask.marked()

    def log_for_copy(self, start: int = 0) -> list[ev.Entry]:
        """The log, for a file from which the conversation can be continued elsewhere."""
        with self._lock:
            self._store.note_copy()
            return self._store.mask.log(start)

    def holding(self) -> contextlib.AbstractContextManager[object]:
        """No other thread changes the session meanwhile, as when a subscriber is called."""
        return self._lock

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        """Gives the function that unsubscribes."""

        def unsubscribe() -> None:
            with self._lock, contextlib.suppress(ValueError):
                self._store.listeners.remove(listener)

        with self._lock:
            self._store.listeners.append(listener)
        return unsubscribe

    @property
    def job(self) -> TurnJob | None:
        """The latest turn's job, running or done."""
        return self._job

    @property
    def recalling(self) -> Job | None:
        """The job that fetches the server's earlier turns, until it has succeeded."""
        return self._opening if self._must_recall else None

    # Commands.

    def open(self) -> Job:
        """Find the agent ahead of the first turn, and fetch the turns that it holds."""
        with self._lock:
            if self._opening is None or self._opening.error:
                job = self._opening = Job()
                start_thread(lambda: self._open(job), "connect")
                self._store.announce()
            return self._opening

    def recover(self, *, rejoin: bool) -> TurnJob | None:
        """Take up a restored conversation: end or rejoin a turn that was left running."""
        with self._lock:
            conversation = self._store.conversation.state()
            is_copy = self._store.journal is None  # A journal has every decision that was sent.
            if (turn := conversation.active) is None:
                if self._must_recall:
                    self.open()
            elif turn.can_resend and not turn.error:  # Its last line was torn.
                undone = (call for call in turn.open_calls if not call.is_limited_by_policy)
                self.commit(turn.index, *map(approvals.undone, undone))
            elif turn.status == "running" and not (turn.runs and turn.runs[-1].handle):
                cause = "The kernel ended during this turn, or it was saved while it ran."
                error = f"{cause} Nothing was sent again."
                ending = runner.cut_off(turn, "failed", error, may_live=True)
                ending = replace(ending, elsewhere=is_copy)
                self.commit(turn.index, *runner.closing(turn, ending))
            elif turn.status == "running" and rejoin:
                return self._launch(turn.index, [ev.Rejoining()])
            elif turn.status == "running":
                self.commit(turn.index, ev.Ended("stopped", detached=True, elsewhere=is_copy))
            return None

    def take_up(self, recalled: Sequence[ev.Event]) -> None:
        """Begin with the turns that a server holds."""
        for event in recalled:
            limits.weigh(event)
        with self._lock:
            if self._store.conversation.state().turns:
                raise UsageError("This conversation has begun. Start a new one, and reopen there.")
            self._store.commit(keyed(recalled))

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
                approvals.decided(pending[key], d, by, self._options)
                for key, d in decisions.items()
            ]
            job = None
            if len(made) == len(pending):
                job = self._launch(turn.index, [*made, runner.resumed(turn)], events)
            else:
                self.commit(turn.index, *made)
            self._allow(self._always_allowed.union(always_allow))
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
            self.commit(turn.index, approvals.undone(call))
            self.revoke(call.name)

    def revoke(self, name: str) -> None:
        """Ask again before each call of this tool."""
        with self._lock:
            self._allow(self._always_allowed - {name})

    def configure(self, **changes: Any) -> None:
        with self._lock:
            self._options = changed(self._options, **changes)
            learn_secrets(self.secrets, self.address, self._options)
            if self._agent.configure(self._options) and self._opening:
                self._opening = None
                self.open()
            self._store.announce()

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
        self._agent.close()

    def sync_journal(self, path: Path) -> bool:
        """If the path is the session's own journal, bring it up to date and say so."""
        with self._lock:
            journal = self._store.journal
            is_own = isinstance(journal, Journal) and journal.path == path.resolve()
            if is_own:
                self._store.commit([])
            return is_own

    def commit(self, turn: int, *events: ev.Event) -> None:
        """Log what is about to happen, or raise if the journal cannot take it."""
        with self._lock:
            self._store.commit((turn, event) for event in events)

    def record(self, turn: int, event: ev.Output) -> None:
        """Log what has happened, or show what goes on."""
        with self._lock:
            if isinstance(event, ev.Signal):
                self._store.signal(turn, event)
            else:
                self._store.record(turn, event)

    @contextlib.contextmanager
    def idle(self) -> Iterator[Snapshot]:
        """Raises unless a turn could begin, and lets no other thread begin one meanwhile."""
        with self._lock:
            self._require_open()
            if self._must_recall:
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
        self._lock = threading.RLock()
        self.traces: TraceService = TraceService(self, self._options)
        self._worker = Worker(
            self._lock, self._store, self._agent, self.traces, self.exchanges, self.snapshot
        )

    # On worker threads, which alone may wait.

    def connect(self) -> Agent:
        return self._agent.connect()

    def _announce(self) -> None:
        with self._lock:
            self._store.announce()

    def _open(self, job: Job) -> None:
        error = None
        try:
            agent = self.connect()
            if self._must_recall and agent.recall:
                context = RunContext(secrets=self.secrets)
                self.take_up(agent.recall(self._store.header.session_id, context))
            self._must_recall = False
        except Exception as cause:
            error = as_agent_error(cause)
        with self._lock:
            job.finish(error)
            self._store.announce()

    # Under the lock.

    def _launch(
        self, turn: int, first: Sequence[ev.Event], events: EventQueue | None = None
    ) -> TurnJob:
        self.commit(turn, *first)
        job = self._job = TurnJob(
            turn,
            events,
            self._show_waiting,
            self.secrets,
            is_rejoin=isinstance(first[0], ev.Rejoining),
        )
        try:
            self._start_work(partial(self._worker.work, job))
        except BaseException:  # A kernel interrupt here must not leave the turn running.
            self.stop(job)
            raise
        return job

    def _show_waiting(self, job: TurnJob, waiting: ev.Waiting) -> None:
        with self._lock:
            is_news = waiting.is_rate_limit or self.turn(job.turn).activity != waiting.activity
            if is_news and not job.is_done:
                self._store.signal(job.turn, waiting)

    def _allow(self, names: frozenset[str]) -> None:
        self._always_allowed = names
        self._store.announce()

    def _require_open(self) -> None:
        if self._is_closed:
            raise UsageError("This session is closed. Start a new one.")


def not_waiting() -> UsageError:
    return UsageError(
        "That call is not waiting for a decision; it may have been decided already. "
        "`session.pending` lists the calls that wait."
    )
