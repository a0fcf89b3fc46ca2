"""One question's conversation, with an agent that all the rows share."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..backends.base import Agent, Request
from ..backends.connect import checked_target
from ..backends.options import Options
from ..conversation import events as ev
from ..conversation.errors import AgentError, UsageError
from ..conversation.turn import Turn
from ..session import approvals
from ..session.engine import Engine
from ..session.link import Link
from ..session.opening import open_ledger
from ..session.session import Session
from ..session.turn_job import TurnJob
from ..transport.control import Stopped

_OF_ONE_CONVERSATION = ("session_id", "history", "journal")


def session_of(given: Any) -> Session | None:
    """The session that `given` is, or that it shows."""
    if isinstance(given, Session):
        return given
    is_view = any(kind.__module__.startswith("agentwidget.") for kind in type(given).__mro__)
    session = getattr(given, "session", None) if is_view else None
    return session if isinstance(session, Session) else None


def target_and_options(
    target: Any, given: Mapping[str, Any], also: Sequence[str] = ()
) -> tuple[Any, Options]:
    """A chat stands for its agent and its options, but not for its conversation."""
    if session := session_of(target):
        engine = session._engine
        names = (field.name for field in dataclasses.fields(Options))
        kept = {n: getattr(engine.options, n) for n in names if n not in _OF_ONE_CONVERSATION}
        target, options = engine.link.target, Options.of({**kept, **given}, also)
    else:
        target, options = checked_target(target), Options.of(given, also)
    if options.session_id or {"thread_id", "session_id"} & (options.custom_inputs or {}).keys():
        raise UsageError(
            "Each question is a conversation of its own, so they cannot share a session_id or a "
            "thread_id. Leave it out, or pass history= to give them all the same start."
        )
    # A faulty history is refused here, once, rather than in every row.
    open_ledger(target, dataclasses.replace(options, journal=None), None)
    return target, options


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """Enough to take a conversation up again in another process."""

    session_id: str
    log: list[ev.Entry]


class Row:
    """`keep` is given a checkpoint before each request leaves; if it raises, nothing is sent."""

    def __init__(
        self,
        agent: Agent,
        options: Options,
        question: str,
        earlier: Checkpoint | None = None,
        keep: Callable[[Checkpoint], None] | None = None,
    ) -> None:
        self._question = question
        self._backend = agent.backend
        self._keep = keep
        borrowed = dataclasses.replace(
            agent, backend=self, close=lambda: None, open_traces=lambda: None
        )
        options = dataclasses.replace(options, journal=None)
        opening = options
        if earlier:
            opening = dataclasses.replace(options, session_id=earlier.session_id, history=None)
        self.ledger = open_ledger(borrowed, opening, None)
        for entry in earlier.log if earlier else ():
            self.ledger.conversation.apply(entry)
        self._engine = Engine(Link(borrowed, options), options, self.ledger)
        self._engine.recover(rejoin=False)
        self.on_rate_limit: Callable[[], None] = lambda: None
        self.ledger.listeners.append(self._notice_rate_limit)

    @property
    def turn(self) -> Turn:
        return self.ledger.conversation.turns[-1]

    @property
    def has_begun(self) -> bool:
        return any(turn.runs for turn in self.ledger.conversation.turns[-1:])

    @property
    def reached_agent(self) -> bool:
        """False only if the agent has certainly not acted on the question."""
        return self.has_begun and self.turn.runs[0].sent

    @property
    def can_go_on(self) -> bool:
        """The run lives on at the server, or the policy's decisions have not left yet."""
        turn = self.turn
        return turn.can_rejoin or (turn.status == "interrupted" and not turn.runs[-1].sent)

    def advance(self, *, on_this_thread: bool = False) -> AgentError | None:
        """Take the next step that cannot repeat anything, if there is one, and wait for it."""
        held: list[Callable[[], None]] = []
        if on_this_thread:
            self._engine.start_work = held.append
        try:
            job = self._start()
        except UsageError:
            if self._engine.closed:
                raise Stopped from None
            raise
        for work in held:
            work()
        if job is None:
            return None
        job.join()
        return job.error

    def close(self) -> None:
        """Stops the run, if it is still going."""
        self._engine.close()

    def checkpoint(self, *coming: ev.Entry) -> Checkpoint:
        return Checkpoint(self.ledger.header.session_id, [*self.ledger.conversation.log, *coming])

    def run(self, request: Request) -> Iterator[ev.Event]:
        """The row stands between its session and the backend, to see each request leave."""
        for event in self._backend.run(request):
            if type(event) is ev.Sending:
                self._keep_now(request, (request.turn.index, time.time(), event))
            yield event
            if type(event) is ev.Accepted:  # Not earlier: a stop meanwhile would drop its handle.
                self._keep_now(request)

    def _keep_now(self, request: Request, *coming: ev.Entry) -> None:
        if self._keep:
            with self.ledger.lock:
                request.control.check()
                self._keep(self.checkpoint(*coming))

    def _start(self) -> TurnJob | None:
        engine = self._engine
        if not self.reached_agent:
            return engine.ask(self._question)
        if not self.can_go_on:
            return None
        if self.turn.can_rejoin:
            return engine.rejoin(self.turn)
        calls = self.turn.open_calls
        made = approvals.automatic(self.turn, engine.options.policy, set())
        decisions = [event.decision for event in made if event.decision]
        if len(decisions) < len(calls):
            return None
        return engine.decide(list(zip(calls, decisions, strict=True)), "policy")

    def _notice_rate_limit(self, _turn: int | None) -> None:
        """The HTTP client waits and tries again by itself, but the other rows should know."""
        if self.has_begun and self.turn.activity:
            exchanges = self.turn.runs[-1].exchanges
            if exchanges and exchanges[-1].status == 429:
                self.on_rate_limit()
