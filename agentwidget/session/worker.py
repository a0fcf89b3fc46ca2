"""Carries a turn from run to run, and ends it. Only its threads wait for the agent."""

from __future__ import annotations

import contextlib
import itertools
import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct, field

from ..backends.base import Agent
from ..conversation import events as ev
from ..conversation import limits
from ..conversation.errors import AgentError, DecidedElsewhere, FileError
from ..conversation.secrets import Secrets
from ..conversation.state import TurnState
from ..jobs import WAKE_S, Job, as_agent_error
from ..storage import decision_ledger
from ..tracing.service import TraceService
from ..transport.exchange import ExchangeLog
from ..transport.run_context import RunContext, Stopped
from . import approvals, runner
from .event_store import EventStore
from .lazy_agent import LazyAgent
from .snapshot import Snapshot
from .turn_job import TurnJob

_log = logging.getLogger("agentwidget")
_NOT_SIMPLY_LOGGED = ev.Sending | ev.Signal


class Worker(Struct, frozen=True):
    """The part of a controller that runs its turns. It takes the lock only to record events."""

    lock: contextlib.AbstractContextManager[object]
    store: EventStore
    agent: LazyAgent
    traces: TraceService
    exchanges: ExchangeLog
    snapshot: Callable[[], Snapshot]
    cancellations: list[Job] = field(default_factory=list)
    """Those still on their way. No run begins before them, or it could be the one cancelled."""

    def work(self, job: TurnJob) -> None:
        try:
            if self.agent.agent is None:
                job.context.report("Connecting")
            agent = self.agent.connect()
            for cancellation in list(self.cancellations):
                while not cancellation.join(time.monotonic() + WAKE_S):
                    job.context.check()
                    job.context.report("Cancelling the last run")
            job.context.report(None)
            for resumes in itertools.count():
                self._run(job, agent)
                if not self._resume(job, may_decide=resumes < approvals.AUTOMATIC_RESUMES):
                    break
        except Stopped:
            with self.lock:
                if not job.is_done:  # The backend stopped it, as a replay does.
                    self.stop(job)
        except BaseException as cause:  # Even SystemExit in an agent must end the turn.
            error = as_agent_error(cause)
            if job.context.secrets.spellings:
                _hide_secrets(error, job.context.secrets)
            with self.lock:
                if not job.is_done:
                    ending = runner.failed(self._turn(job), error, is_rejoin=job.is_rejoin)
                    self._end(job, ending, error)

    def stop(self, job: TurnJob) -> None:
        """Call it under the lock. What the job's thread still yields is dropped."""
        job.context.stop()
        unsent = job.context.nothing_arrived and not job.is_rejoin
        turn = self._turn(job)
        cancels = turn.runs[-1].cancellable and not unsent
        self._end(job, runner.cut_off(turn, "stopped", None, may_live=not cancels, unsent=unsent))
        if cancels:
            self.cancellations.append(cancellation := Job())
            # No daemon, so that a script which ends with the Stop still gets it to the server.
            threading.Thread(
                target=self._cancel,
                args=[job, cancellation],
                name="agentwidget-cancel",
                daemon=False,
            ).start()

    def _cancel(self, job: TurnJob, cancellation: Job) -> None:
        """If it fails, the run goes on after all, and the turn says so."""
        try:
            agent, context = self.agent.connect(), RunContext(secrets=job.context.secrets)
            with self.lock:
                conversation = self.store.mask.for_agent(job.turn, may_lack=True)
                request = runner.request_for(
                    self.snapshot(), conversation, agent, job.turn, context
                )
            if agent.cancel:
                agent.cancel(request)
        except Exception as cause:
            error = f"The run could not be cancelled, so it may go on. {as_agent_error(cause)}"
            with self.lock:
                ending = runner.cut_off(self._turn(job), "stopped", error, may_live=True)
                self.store.record(job.turn, ending)
        finally:
            self.cancellations.remove(cancellation)
            cancellation.finish()

    def _run(self, job: TurnJob, agent: Agent) -> None:
        store, context = self.store, job.context
        with self.lock:
            context.check()
            now = self.snapshot()
            if now.actor and now.conversation.actor is None:
                store.record(None, ev.Identified(now.actor))
            conversation = store.mask.for_agent(job.turn, may_lack=agent.is_recording)
            runner.require_usable(now, conversation.turns[job.turn], agent)
            request = runner.request_for(now, conversation, agent, job.turn, context)
            shown = runner.amount_shown(store.conversation.log, job.turn) if job.is_rejoin else 0
            context.has_sent, context.room = False, limits.TURN_BYTES
            context.observe = self.exchanges.observer(job.turn, len(request.turn.runs) - 1)
        what = ", ".join(f"{c.decision and c.decision.type} {c.name}" for c in request.decided)
        verb = "rejoining" if job.is_rejoin else f"sending {what or 'a prompt'} to"
        _log.info("Session %s, turn %d: %s %s", request.session_id, job.turn, verb, agent.name)
        secrets = context.secrets
        with contextlib.closing(runner.batches_of(agent, request, shown)) as batches:
            for batch in batches:
                with self.lock:
                    if context.stopped:
                        raise Stopped
                    self._take(job, job.joiner.joined(batch) if secrets.spellings else batch)

    def _take(self, job: TurnJob, events: Iterable[ev.Output]) -> None:
        for event in events:
            if type(event) is ev.TextDelta or not isinstance(event, _NOT_SIMPLY_LOGGED):
                event = self.store.record(job.turn, event)
            elif isinstance(event, ev.Sending):
                self._let_leave(job, event)
            else:
                self.traces.observe(event)
                self.store.signal(job.turn, event)
                continue
            if job.events:
                job.events.put(event)

    def _let_leave(self, job: TurnJob, sending: ev.Sending) -> None:
        """The journal comes first: a crash between the two must not leave a claim unexplained."""
        is_claimed = self._turn(job).runs[-1].sent  # A run may send again, as a tool loop does.
        self.store.commit([(job.turn, sending)])
        is_taken_once = sending.handle is not None  # All copies send it under one id.
        turn = self._turn(job)
        if self.store.has_copies and turn.runs[-1].decided and not (is_taken_once or is_claimed):
            decision_ledger.claim(self.store.header.session_id, turn)

    def _resume(self, job: TurnJob, *, may_decide: bool) -> bool:
        """After a run: True if rules decide every waiting call, and the next run has begun."""
        with self.lock:
            job.context.check()
            self._take(job, job.joiner.flush())
            now, conversation = self.snapshot(), self.store.conversation.state()
        turn = conversation.turns[job.turn]
        waiting = turn.open_calls
        # If the conversation has moved on since an older turn paused, its calls have lapsed.
        is_current = not any(later.parts for later in conversation.turns[job.turn + 1 :])
        decidable = waiting if may_decide and is_current else []
        ran = conversation.calls_that_ran(conversation.retried_by(turn), decidable)
        outcomes = [*approvals.automatic(decidable, now.options, now.always_allowed, ran)]
        made: list[ev.Event] = [each for each in outcomes if isinstance(each, ev.Decided)]
        resumes = bool(waiting) and len(made) == len(waiting)
        with self.lock:
            job.context.check()
            self._take(job, [each for each in outcomes if not isinstance(each, ev.Decided)])
            if resumes:
                self.traces.follow(turn, self.agent.agent)
                made.append(runner.resumed(turn))
            if made and self._try_commit(job, made) and resumes:
                job.is_rejoin = False
                return True
            paused: ev.Status = "interrupted" if is_current else "stopped"
            self._end(job, ev.Ended(paused if waiting else "completed"))
        return False

    def _try_commit(self, job: TurnJob, made: Sequence[ev.Event]) -> bool:
        """If the journal cannot take a policy's decisions, the calls go on waiting."""
        try:
            self.store.commit((job.turn, event) for event in made)
        except FileError:
            return False
        if job.events:
            for event in made:
                job.events.put(event)
        return True

    def _end(self, job: TurnJob, ending: ev.Ended, error: AgentError | None = None) -> None:
        self._take(job, job.joiner.flush(is_cut=True))
        store, turn = self.store, self._turn(job)
        is_claimed = store.has_copies and turn.runs[-1].sent and turn.runs[-1].decided
        if is_claimed and ending.unsent and not isinstance(error, DecidedElsewhere):
            decision_ledger.release(store.header.session_id, turn)
        for event in runner.closing(turn, ending):
            store.record(job.turn, event)
        if isinstance(error, DecidedElsewhere):
            conversation, present, error.present = store.conversation.state(), error.present, ()
            for index, event in runner.catching_up(conversation, job.turn, present):
                store.record(index, event)
        _log.info("Session %s, turn %d: %s", store.header.session_id, job.turn, ending.status)
        self.traces.follow(self._turn(job), self.agent.agent)
        job.finish(error or (store.journal.problem if store.journal else None))
        if job.events:
            job.events.put(ending)
            job.events.put(None)

    def _turn(self, job: TurnJob) -> TurnState:
        return self.store.conversation.turn(job.turn)


def _hide_secrets(error: AgentError, secrets: Secrets) -> None:
    """In its causes too, since a notebook prints and saves the whole traceback."""
    error.args = (secrets.hide_cut(str(error)),)
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        cause.args = secrets.hide(cause.args)
        if any(secrets.spans_in(str(cause))):  # It words itself from other fields.
            chain[-1].__cause__ = chain[-1].__context__ = None
        else:
            chain.append(cause)
