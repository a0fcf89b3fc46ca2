"""What a session can do next. No method here waits, so the widget's handlers can call them."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..backends.base import Agent
from ..backends.options import Options
from ..conversation import events as ev
from ..conversation import limits
from ..conversation.content import text_content
from ..conversation.decisions import Decision, require_json
from ..conversation.errors import AgentError, UsageError
from ..conversation.parts import ToolCall, as_text
from ..conversation.turn import Turn
from . import approvals
from .job import Job, as_agent_error, start_thread
from .ledger import Ledger
from .link import Link
from .opening import numbered
from .tracing.tracer import Tracer
from .turn_job import Tap, TurnJob, cut_off, resumed, started


class Engine:
    def __init__(self, link: Link, options: Options, ledger: Ledger) -> None:
        self.link = link
        self.options = options
        self.ledger = ledger
        self.conversation = ledger.conversation
        self.tracer = Tracer(link, ledger)
        self.conversation.attach(self.tracer)
        self.always_allowed: set[str] = set()
        self.job: TurnJob | None = None
        self.opening: Job | None = None
        self.start_work: Callable[[Callable[[], None]], object] = partial(start_thread, name="turn")
        """A batch runs turns on its own workers."""
        self.closed = False
        self.must_recall = options.session_id is not None and not self.conversation.turns
        """The server may hold earlier turns, which have to come before any new one."""

    @property
    def actor(self) -> str | None:
        agent = self.link.agent
        return self.conversation.actor or self.options.actor or (agent.user if agent else None)

    def open(self) -> Job:
        """Find the agent ahead of the first turn, and fetch the turns that it holds."""
        with self.ledger.lock:
            if self.opening is None or self.opening.error:
                job = self.opening = Job()
                start_thread(lambda: self._open(job), "connect")
                self.ledger.announce()
            return self.opening

    def _open(self, job: Job) -> None:
        try:
            agent = self.connect()
            if self.must_recall and agent.recall:
                recalled = agent.recall(self.ledger.header.session_id)
                for event in recalled:
                    limits.weigh(event)
                self.ledger.commit(numbered(recalled))
            self.must_recall = False
            job.finish()
        except Exception as error:
            job.finish(as_agent_error(error))
        self.ledger.announce()

    def connect(self) -> Agent:
        is_first = self.link.agent is None
        agent = self.link.connect()
        if self.closed:
            agent.close()
        if is_first:
            self.ledger.announce()
        return agent

    def recover(self, *, rejoin: bool) -> TurnJob | None:
        """Deal with a turn that was running when its file was last written."""
        with self.ledger.lock:
            turn = self.conversation.active
            if turn and turn.status == "interrupted" and not self.conversation.pending:
                self.ledger.commit(_undone(turn, call) for call in turn.open_calls)
            if turn is None or turn.status != "running":
                return None
            cause = "The kernel ended during this turn, or it was saved while it ran."
            ending = cut_off(turn, "failed", f"{cause} Nothing was sent again.", may_live=True)
            if not (turn.runs and turn.runs[-1].handle):
                self.ledger.commit([(turn.index, ending)])
            elif rejoin:
                return self._launch(turn, [ev.Rejoining()])
            else:
                self.ledger.commit([(turn.index, ev.Ended("stopped", detached=True))])
            return None

    def ask(
        self, prompt: str, input: Any = None, replaces: int | None = None, tap: Tap | None = None
    ) -> TurnJob:
        if input is not None:
            require_json(input, "input")
            prompt = prompt or as_text(input)
        if not isinstance(prompt, str):
            raise UsageError(
                f"A prompt is text, not {type(prompt).__name__}. For JSON, use input=."
            )
        if not prompt.strip():
            raise UsageError("The prompt is empty. Write something to send.")
        with self.ledger.lock:
            self.require_idle()
            if replaces is not None and not self.can_replace(self.conversation.turns[replaces]):
                raise UsageError(
                    "That turn cannot be replaced: the agent keeps the history, or tools have "
                    "run since. Send a new message instead."
                )
            index = len(self.conversation.turns)
            asked = ev.Asked(text_content(prompt), copy.deepcopy(input), replaces=replaces)
            self.ledger.commit([(index, asked), (index, started())])
            return self._launch(self.conversation.turns[index], [], tap)

    def retry(self, turn: Turn) -> TurnJob:
        with self.ledger.lock:
            if turn is not self.conversation.turns[-1]:
                raise UsageError("Only the last turn can be retried. Send a new message instead.")
            if turn.can_rejoin:
                return self.rejoin(turn)
            return self.ask(turn.prompt, turn.input, turn.index if self.can_replace(turn) else None)

    def can_replace(self, turn: Turn) -> bool:
        """A turn that called tools stays in the history, or the agent would call them again."""
        agent = self.link.agent
        client_owns_history = agent and not agent.keeps_history and self.options.send_history
        return all(
            not later.tool_calls
            and not later.detached
            and (client_owns_history or (later.runs and not later.runs[0].sent))
            for later in self.conversation.turns[turn.index :]
        )

    def rejoin(self, turn: Turn) -> TurnJob:
        with self.ledger.lock:
            self.require_idle()
            if not turn.can_rejoin:
                raise UsageError("That turn has no run to rejoin. Retry it, or send a new message.")
            return self._launch(turn, [ev.Rejoining()])

    def decide(self, decisions: Sequence[tuple[ToolCall, Decision]], via: str) -> TurnJob | None:
        """The run resumes with the last decision that it was waiting for."""
        with self.ledger.lock:
            self._require_open()
            turn, pending = self.conversation.active, self.conversation.pending
            calls = {call for call, _ in decisions}
            if turn is None or len(calls) < len(decisions) or not calls or calls - set(pending):
                raise UsageError(
                    "That call is not waiting for a decision; it may have been decided already. "
                    "`session.pending` lists the calls that wait."
                )
            by = approvals.person(self.actor, via)
            made: list[ev.Event] = [approvals.decided(c, d, by) for c, d in decisions]
            if len(made) == len(pending):
                return self._launch(turn, [*made, resumed(turn)])
            self.ledger.commit((turn.index, event) for event in made)
            return None

    def undo(self, call: ToolCall) -> None:
        with self.ledger.lock:
            turn = self.conversation.active
            if turn is None or turn.status != "interrupted" or call not in turn.open_calls:
                raise UsageError("That decision has been sent, and cannot be taken back.")
            self.ledger.commit([_undone(turn, call)])

    def set_always_allowed(self, name: str, allowed: bool) -> None:
        with self.ledger.lock:
            (self.always_allowed.add if allowed else self.always_allowed.discard)(name)
            self.ledger.announce()

    def configure(self, **changes: Any) -> None:
        with self.ledger.lock:
            self.options = dataclasses.replace(self.options, **changes)
            self.ledger.announce()

    def stop(self) -> None:
        if self.job:
            self.job.stop()

    def close(self) -> None:
        with self.ledger.lock:
            self.closed = True
            self.stop()
        self.tracer.close()
        self.link.close()

    def _launch(self, turn: Turn, first: list[ev.Event], tap: Tap | None = None) -> TurnJob:
        if first:
            self.ledger.commit((turn.index, event) for event in first)
        self.job = job = TurnJob(self, turn, tap)
        try:
            self.start_work(job.work)
        except BaseException:  # A kernel interrupt here must not leave the turn running.
            job.stop()
            raise
        return job

    def _require_open(self) -> None:
        if self.closed:
            raise UsageError("This session is closed. Start a new one.")

    def require_idle(self) -> None:
        self._require_open()
        if self.must_recall:
            raise AgentError("The conversation has not been fetched yet. Wait for it, then retry.")
        if self.job and not self.job.done.is_set():
            raise UsageError("The agent is still answering. Wait for it, or stop it first.")
        if pending := self.conversation.pending:
            names = ", ".join(call.name for call in pending)
            raise UsageError(
                f"The agent is waiting for a decision on {names}, so nothing was sent. Decide "
                "first: on the card, or with approve(), reject() or resume([...])."
            )


def _undone(turn: Turn, call: ToolCall) -> tuple[int, ev.Decided]:
    return turn.index, ev.Decided(call.key, None, "", call.name)
