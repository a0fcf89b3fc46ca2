"""Runs one turn until it completes, pauses, fails or is stopped."""

from __future__ import annotations

import contextlib
import queue
import uuid
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

from ..backends.base import Agent, Request
from ..conversation import events as ev
from ..conversation import limits
from ..conversation.errors import AgentError, DecidedElsewhere, FileError, RunFailed, UsageError
from ..conversation.turn import Turn
from ..transport.control import Control, Stopped
from . import approvals
from .catch_up import caught_up, said_so_far
from .job import Job, as_agent_error

if TYPE_CHECKING:
    from .engine import Engine

Tap = queue.SimpleQueue[ev.Event | None]
"""Receives each event of a job, and None at its end."""


def started() -> ev.Started:
    return ev.Started(str(uuid.uuid4()))


def resumed(turn: Turn) -> ev.Started:
    """Every copy of a conversation resumes a pause under one id, so the server resumes it once.

    Otherwise an old saved file could approve a newer call than the one that it shows.
    """
    paused = next((run for run in reversed(turn.runs) if run.accepted), None)
    return ev.Started(str(uuid.uuid5(uuid.NAMESPACE_OID, paused.id))) if paused else started()


def cut_off(
    turn: Turn, status: ev.Status, error: str | None, *, may_live: bool, unsent: bool = False
) -> ev.Ended:
    """The ending of a run that did not finish. Decisions that never left can be made again."""
    run = turn.runs[-1] if turn.runs else None
    if run is None or not run.sent or unsent:
        return ev.Ended("interrupted" if run and run.decided else status, error, unsent=True)
    return ev.Ended(status, error, detached=may_live and run.outlives)


class TurnJob(Job):
    def __init__(self, engine: Engine, turn: Turn, tap: Tap | None) -> None:
        super().__init__()
        self.turn = turn
        self._tap = tap
        self._engine = engine
        self._ledger = engine.ledger
        self._control = Control(self._report)
        self._is_rejoin = turn.runs[-1].sent
        self._size = 0

    def work(self) -> None:
        try:
            agent = self._connect()
            for resumes in range(approvals.AUTOMATIC_RESUMES + 1):
                self._run(agent)
                if not self._resume_by_itself(resumes < approvals.AUTOMATIC_RESUMES):
                    break
        except Stopped:
            pass
        except BaseException as error:  # Even SystemExit in an agent must end the turn.
            self._fail(as_agent_error(error))

    def stop(self) -> None:
        """Takes effect at once: whatever the worker still yields is dropped."""
        with self._ledger.lock:
            if not self.done.is_set():
                self._control.stop()
                unsent = self._control.nothing_arrived and not self._is_rejoin
                self._end(cut_off(self.turn, "stopped", None, may_live=True, unsent=unsent))

    def _connect(self) -> Agent:
        engine = self._engine
        if engine.link.agent is None:
            self._report("Connecting")
        agent = engine.connect()
        self._report(None)
        if self._is_rejoin and "background" not in agent.modes:
            raise RunFailed(
                "This server no longer keeps runs, so the run cannot be rejoined. Check what "
                "its tools already did, then retry."
            )
        with self._ledger.lock:
            self._control.check()
            if engine.actor and self._ledger.conversation.actor is None:
                self._ledger.record(None, ev.Identified(engine.actor))
        return agent

    def _run(self, agent: Agent) -> None:
        ledger, turn, control = self._ledger, self.turn, self._control
        conversation = ledger.conversation
        has_input = turn.input is not None or self._engine.options.input
        if has_input and not agent.takes_input and not turn.runs[-1].decided:
            raise UsageError(
                f"input= is for a DurableAgentServer's custom handler, and {agent.name} has no use "
                "for it, so nothing was sent. Leave it out, or pass the data as custom_inputs=.",
                unsent=True,
            )
        control.exchanges = turn.runs[-1].exchanges
        request = Request(
            run=turn.runs[-1],
            turn=turn,
            earlier=conversation.history_before(turn, on_server=agent.keeps_history),
            instructions=conversation.instructions,
            session_id=ledger.header.session_id,
            moved_to=conversation.moved_to,
            actor=self._engine.actor,
            options=self._engine.options,
            control=control,
        )
        events = agent.backend.run(request)
        try:
            behind = said_so_far(conversation.log, turn.index) if self._is_rejoin else 0
            self._take(caught_up(events, behind) if behind else events)
        finally:
            if isinstance(events, Generator):  # Or an error's traceback would hold its connection.
                events.close()

    def _take(self, events: Iterator[ev.Event]) -> None:
        ledger, turn, control = self._ledger, self.turn, self._control
        for event in events:
            self._size += limits.weigh(event)
            if self._size > limits.TURN_BYTES:
                raise limits.turn_too_large()
            with ledger.lock:
                if control.stopped:
                    raise Stopped
                if type(event) is ev.Sending:
                    ledger.commit([(turn.index, event)])
                else:
                    ledger.record(turn.index, event)
                if self._tap:
                    self._tap.put(event)

    def _resume_by_itself(self, may_decide: bool) -> bool:
        """After a run: True if every waiting call is decided and the next run has begun."""
        engine, turn = self._engine, self.turn
        waiting = turn.open_calls
        is_current = all(not later.parts for later in engine.conversation.turns[turn.index + 1 :])
        made: list[ev.Event] = []
        if may_decide and is_current:
            made += approvals.automatic(turn, engine.options.policy, engine.always_allowed)
        resumes = bool(waiting) and len(made) == len(waiting)
        with self._ledger.lock:
            self._control.check()
            if resumes:
                engine.tracer.follow(turn)
                made.append(resumed(turn))
            if made:
                self._commit_or_leave(made)
            if resumes and not turn.open_calls:
                self._is_rejoin = False
                return True
            # The conversation has moved on since an older turn paused, and its calls have lapsed.
            paused: ev.Status = "interrupted" if is_current else "stopped"
            self._end(ev.Ended(paused if waiting else "completed"))
        return False

    def _commit_or_leave(self, events: list[ev.Event]) -> None:
        """If the journal cannot take a policy's decisions, the calls go on waiting."""
        with contextlib.suppress(FileError):
            self._ledger.commit((self.turn.index, event) for event in events)
            if self._tap:
                for event in events:
                    self._tap.put(event)

    def _fail(self, error: AgentError) -> None:
        is_over = isinstance(error, RunFailed)
        # While rejoining, a request that did not get through says nothing about the run.
        unsent = error.unsent and (is_over or not self._is_rejoin)
        with self._ledger.lock:
            if self.done.is_set():
                return
            ending = cut_off(self.turn, "failed", str(error), may_live=not is_over, unsent=unsent)
            if isinstance(error, DecidedElsewhere):  # Its calls must not be offered again.
                ending = ev.Ended("failed", str(error), unsent=True)
            self._end(ending, error)

    def _end(self, ending: ev.Ended, error: AgentError | None = None) -> None:
        self._ledger.record(self.turn.index, ending)
        self._engine.tracer.follow(self.turn)
        journal = self._ledger.journal
        error = error or (journal.problem if journal else None)
        if error:
            error.turn = self.turn
        self.finish(error)
        if self._tap:
            self._tap.put(ending)
            self._tap.put(None)

    def _report(self, activity: str | None) -> None:
        with self._ledger.lock:
            if self.turn.activity != activity and not self.done.is_set():
                self.turn.activity = activity
                self._ledger.announce(self.turn.index)
