"""The side of a `Session` that waits for its turns, and keeps the views that users hold."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.files.attach"]

import contextlib
import copy
import math
import numbers
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from ..conversation.decisions import Decision
from ..conversation.errors import TurnTimeout, UsageError
from ..conversation.events import Event, TextDelta
from ..conversation.tool_call import ToolCall
from ..files.attach import attachments
from .controller import Controller, not_waiting
from .origin import turns_seen_by
from .snapshot import Snapshot
from .turn import Turn, outcome
from .turn_job import EventQueue, TurnJob


class BlockingClient:
    """A controller's client for Python: it gives commands, and blocks until they have run.

    With `rejoin`, it returns to a turn that a journal left running.
    """

    def __init__(self, controller: Controller, *, rejoin: bool) -> None:
        self._controller = controller
        self._turns: dict[int, Turn] = {}
        self._rejoining = controller.recover(rejoin=rejoin)

    def turn(self, index: int) -> Turn:
        if index not in self._turns:
            self._turns.setdefault(index, Turn(self._controller.turn(index), self._controller))
        return self._turns[index]

    def turns_before(self, at: int | Turn | None, count: int) -> int:
        if isinstance(at, Turn):
            return turns_seen_by(self._controller.log(), self.own(at).index)
        if at is None:
            return count
        if isinstance(at, bool) or not isinstance(at, numbers.Integral) or abs(int(at)) > count:
            raise UsageError(
                f"at= is how many turns to keep, and this conversation has {count}. Pass a number "
                f"up to {count}, or the turn to begin again from."
            )
        return int(at) if at >= 0 else count + int(at)

    def own(self, turn: Turn) -> Turn:
        if self._turns.get(turn.index) is not turn:
            raise UsageError("That turn is another session's. Pass one of `session.turns`.")
        return turn

    def last(self) -> Turn:
        if not (turns := self.recalled().conversation.turns):
            raise UsageError("The conversation has no turn yet. Start one with ask().")
        return self.turn(turns[-1].index)

    def pending(self) -> list[ToolCall]:
        conversation = self.recalled().conversation
        keys = {call.key for call in conversation.pending}
        parts = self.turn(conversation.active.index).parts if conversation.active and keys else []
        return [part for part in parts if isinstance(part, ToolCall) and part.key in keys]

    def start(
        self,
        prompt: str,
        files: object,
        input: Any,
        decisions: Sequence[Decision] | None = None,
        events: EventQueue | None = None,
        deadline: float = math.inf,
    ) -> TurnJob:
        if decisions is None:
            attached = () if files is None else attachments(files)
            self._await_start(deadline)
            return self._controller.ask(prompt, input, events=events, files=attached)
        if prompt or files is not None or input is not None:
            raise UsageError("Pass a prompt or decisions=, not both. Nothing was sent.")
        job = self._controller.decide(self._by_key(self.paired(decisions)), "Python", (), events)
        if job is None:
            raise UsageError("Another decision was taken back meanwhile. See `session.pending`.")
        return job

    def waiting(self) -> list[ToolCall]:
        self._await_start()
        if not (pending := self.pending()):
            raise UsageError("No call is waiting for a decision. See `turn.status`.")
        return pending

    def paired(self, decisions: Sequence[Decision]) -> list[tuple[ToolCall, Decision]]:
        if not isinstance(decisions, list | tuple):
            raise UsageError("Pass a list of decisions, such as resume([Approve()]).")
        pending = self.waiting()
        if len(decisions) != len(pending):
            names = ", ".join(call.name for call in pending)
            raise UsageError(
                f"Expected {len(pending)} decision(s), one for each waiting call in order "
                f"({names}), but got {len(decisions)}. Nothing was sent."
            )
        return list(zip(pending, decisions, strict=True))

    def _by_key(self, decisions: list[tuple[ToolCall, Decision]]) -> dict[str, Decision]:
        pending = set(self.pending())  # Another session's call may have the same key.
        for call, decision in decisions:
            if call not in pending:
                raise not_waiting()
            call.require_unchanged(decision)
        return {call.key: decision for call, decision in decisions}

    def drafts(self, kind: Any) -> dict[str, Decision]:
        pending = self._controller.snapshot().conversation.pending
        return {call.key: call.draft for call in pending if isinstance(call.draft, kind)}

    def decide(self, decisions: list[tuple[ToolCall, Decision]]) -> Turn:
        if job := self._controller.decide(self._by_key(decisions), "Python"):
            return self.finish(job)
        active = self._controller.snapshot().conversation.active
        return self.turn(active.index) if active else self.last()

    def recalled(self) -> Snapshot:
        """The session, once the turns that a server holds have come."""
        if job := self._controller.recalling:
            job.join()
        return self._controller.snapshot()

    def _await_start(self, deadline: float = math.inf) -> None:
        """Earlier turns come first, whether a server holds them or a journal left one running."""
        if self._controller.recalling:
            opening = self._controller.open()
            if not opening.join(deadline):
                raise _too_late()
            if opening.error:
                raise opening.error
        if self._rejoining:
            with self._stopping(self._rejoining):
                if not self._rejoining.join(deadline):
                    raise _too_late()

    @contextlib.contextmanager
    def _stopping(self, job: TurnJob) -> Iterator[None]:
        """A kernel interrupt is Stop."""
        try:
            yield
        finally:
            self._controller.stop(job)

    def finish(self, job: TurnJob, deadline: float = math.inf) -> Turn:
        _require_may_block(job)
        with self._stopping(job):
            is_in_time = job.join(deadline)
        turn = self.turn(job.turn)
        if not is_in_time and job.context.stopped:
            notice = turn.notice if turn.can_rejoin else "Its text so far is in `.turn`."
            error = TurnTimeout(
                f"The turn did not end within its timeout, so it was stopped. {notice}"
            )
            error.turn = turn
            raise error
        return outcome(turn, job)

    def follow(self, job: TurnJob, events: EventQueue) -> Iterator[Event]:
        secrets = self._controller.secrets
        with self._stopping(job):
            while (event := _next(events, job)) is not None:
                event = secrets.hide(event) if secrets.spellings else event
                # Arguments are shared with the record, and so with what an approval runs.
                yield event if type(event) is TextDelta else copy.deepcopy(event)
        self.finish(job)


def _require_may_block(job: TurnJob) -> None:
    if job.context.loop_thread is threading.current_thread() and not job.is_done:
        raise UsageError(
            "That turn runs on this very event loop, so waiting here would stop it for good. "
            "Write `await turn`, with the turn that `session.start` gives."
        )


def _next(events: EventQueue, job: TurnJob) -> Event | None:
    if events.empty():
        _require_may_block(job)
    return events.get()


def _too_late() -> TurnTimeout:
    return TurnTimeout(
        "The conversation's earlier turns did not arrive within the timeout, so nothing was sent. "
        "Check the server, or allow more time.",
        unsent=True,
    )
