"""`Compare`: one prompt, several agents, side by side."""

from __future__ import annotations

import contextlib
import os
import threading
from typing import Any

from ..backends.options import Options
from ..conversation.errors import AgentError, UsageError
from ..conversation.turn import Turn
from ..session.job import start_thread
from ..session.session import Session
from ..session.turn_job import TurnJob
from ..session.workbench.comparison import differences
from ..session.workbench.rerun import Rerun
from . import requests as rq
from .pane import Pane
from .surface import LOOK, Surface, split_look

_MOST_AGENTS = 6


class Compare(Surface):
    """One prompt box, and an agent in each column.

    >>> Compare("endpoints/old", "apps/new")

    Args:
        *targets: Anything that `Session` takes, or a `Session` with options of its own.
        **options: Those of `AgentChat`, for every column.
    """

    def __init__(self, *targets: Any, **options: Any) -> None:
        self._prepare()
        look = split_look(options)
        Options.of(options, also=LOOK)
        if not 2 <= len(targets) <= _MOST_AGENTS:
            raise UsageError(
                f'Compare takes 2 to {_MOST_AGENTS} targets, as in Compare("endpoints/old", '
                '"apps/new").'
            )
        if single := options.keys() & {"journal", "session_id", "headers"}:
            raise UsageError(
                f"{min(single)}= belongs to one agent. Pass Session(target, {min(single)}=...) "
                "as that column."
            )
        sessions = [t if isinstance(t, Session) else Session(t, **options) for t in targets]
        if len(set(sessions)) < len(sessions):
            raise UsageError("The same Session is in two columns. Give each its own.")
        self._rounds: list[list[Turn]] = []
        self._rerun: Rerun | None = None
        self._advancing: threading.Thread | None = None
        self._problem: str | None = None
        for target, session in zip(targets, sessions, strict=True):
            self._add(session, is_owned=session is not target)
        super().__init__(look)

    @classmethod
    def rerun(cls, path: str | os.PathLike[str], target: Any, **options: Any) -> Compare:
        """Ask a saved conversation's prompts of another agent. Every approval is asked afresh.

        >>> Compare.rerun("refund.jsonl", "apps/new")
        """
        look = split_look(options)
        rerun = Rerun(path, target, **options)
        compare = cls(rerun.saved, rerun.session, **look)
        compare._owned += compare._panes
        compare._rerun = rerun
        compare._advance(rerun)
        return compare

    @property
    def sessions(self) -> list[Session]:
        """The conversation of each column."""
        return [pane.session for pane in self._panes]

    def ask(self, prompt: str) -> list[Turn]:
        """Send a prompt to every agent at once. A failure shows in that turn's `status`.

        >>> old, new = compare.ask("Where is order 1041?")
        """
        with self._settling(), contextlib.ExitStack() as stack:
            jobs = self._ask_all(prompt)
            for job in jobs:
                stack.callback(job.stop)  # A kernel interrupt is Stop.
            for job in jobs:
                job.join()
        return [job.turn for job in jobs]

    def differences(self, prompt: int = -1) -> dict[str, Any]:
        """Where the calls and the answers to a prompt differ; by default, to the last one.

        >>> compare.differences()["summary"]

        It waits for a rerun to finish or pause.
        """
        if self._rerun and self._advancing:
            self._advancing.join()
            if self._may_advance(self._rerun):
                self._rerun.advance()
        return self._differences(prompt)

    def __repr__(self) -> str:
        labels = (repr(pane.engine.ledger.header.target) for pane in self._panes)
        return f"Compare({', '.join(labels)})"

    def _shown(self) -> list[Pane]:
        return list(self._panes)

    def _shell(self) -> dict[str, Any]:
        rounds = [
            {
                "prompt": turns[-1].prompt[:100],
                "isOver": all(turn.status != "running" for turn in turns),
                "runs": sum(len(turn.runs) + turn.index for turn in turns),
            }
            for turns in self._paired()
        ]
        mode = "rerun" if self._rerun else "compare"
        return {"mode": mode, "rounds": rounds, "problem": self._problem}

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        match request:
            case rq.Send() if not self._rerun:
                self._ask_all(request.text)
            case rq.Differences():
                return self._differences(request.round)
            case rq.Continue() if self._rerun:
                self._advance(self._rerun)
            case rq.PaneCommand() if self._rerun and request.pane == self._panes[0].key:
                raise UsageError("That column is the saved conversation, and it does not change.")
            case _:
                return super()._handle(request)
        return None

    def _flush(self) -> None:
        super()._flush()
        if self._is_open and self._rerun and self._may_advance(self._rerun):
            self._advance(self._rerun)

    def _ask_all(self, prompt: str) -> list[TurnJob]:
        """To all or to none, so that the columns keep the same history."""
        if self._rerun:
            raise UsageError("A rerun asks only the saved prompts. Use Compare(a, b) to chat.")
        engines = [pane.engine for pane in self._panes]
        with contextlib.ExitStack() as stack:
            for engine in engines:
                stack.enter_context(engine.ledger.lock)
                engine.require_idle()
            jobs = [engine.ask(prompt) for engine in engines]
            self._rounds.append([job.turn for job in jobs])
        return jobs

    def _paired(self) -> list[list[Turn]]:
        """For each prompt, every column's latest attempt at it."""
        rounds = [list(pair) for pair in self._rerun.pairs] if self._rerun else self._rounds
        asked = {turn for turns in rounds for turn in turns}
        return [
            [_latest(turn, pane, asked) for turn, pane in zip(turns, self._panes, strict=False)]
            for turns in rounds
        ]

    def _differences(self, prompt: int) -> dict[str, Any]:
        rounds = self._paired()
        if not -len(rounds) <= prompt < len(rounds):
            raise UsageError(f"{len(rounds)} prompts have been compared. Send one with ask().")
        return differences(rounds[prompt])

    def _may_advance(self, rerun: Rerun) -> bool:
        active = rerun.session._engine.conversation.active
        has_ended = active is not None and active.status in ("completed", "failed")
        return has_ended and bool(rerun.remaining) and not self._problem

    def _advance(self, rerun: Rerun) -> None:
        def advance() -> None:
            try:
                rerun.advance()
                if rerun.remaining and rerun.session.turns[-1].status == "stopped":
                    self._problem = "The rerun is stopped."
            except AgentError as error:
                self._problem = str(error)
            self._pacer.wake()

        with self._publisher.lock:
            if not (self._advancing and self._advancing.is_alive()):
                self._problem = None
                self._advancing = start_thread(advance, "rerun")


def _latest(turn: Turn, pane: Pane, asked: set[Turn]) -> Turn:
    turns = pane.engine.conversation.turns
    while turn.index + 1 < len(turns):
        retried = turns[turn.index + 1]
        if retried in asked or retried.prompt != turn.prompt:
            break
        turn = retried
    return turn
