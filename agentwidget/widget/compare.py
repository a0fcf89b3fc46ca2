"""`Compare`: one prompt, several agents, side by side."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.files.attach"]

import contextlib
import os
import threading
from collections.abc import Sequence
from typing import Any

import msgspec
from typing_extensions import Unpack

from ..backends.options import resolve, takes_options
from ..conversation.errors import AgentError, UsageError
from ..conversation.file import File
from ..conversation.state import TurnState
from ..files.attach import attachments
from ..jobs import start_thread
from ..session.runner import require_takes
from ..session.session import Session
from ..session.turn import Turn
from ..session.turn_job import TurnJob
from ..workbench.column_labels import column_labels
from ..workbench.comparison import Differences, verdict
from ..workbench.rerun import Rerun, prompts_of
from . import requests as rq
from .base_widget import BaseWidget
from .columns import Columns
from .look import LOOK, ChatOptions, split_look
from .new_conversation import next_session
from .pane import Pane
from .protocol import Round, Shell
from .views import title_of

_OF_ONE_AGENT = ("journal", "session_id", "headers")
_MOST_AGENTS = 6


@takes_options(ChatOptions, without=_OF_ONE_AGENT)
class Compare(BaseWidget):
    """One prompt box, and an agent in each column.

    >>> Compare("endpoints/old", "apps/new")

    Args:
        *targets: Anything that `Session` takes, or a `Session` with options of its own. The
            options here are for every other column.
    """

    def __init__(self, *targets: object, **options: Unpack[ChatOptions]) -> None:
        self._prepare()
        look, own = split_look(options)
        resolve(own, also=LOOK)
        if not 2 <= len(targets) <= _MOST_AGENTS:
            raise UsageError(
                f'Compare takes 2 to {_MOST_AGENTS} targets, as in Compare("endpoints/old", '
                '"apps/new").'
            )
        if single := own.keys() & _OF_ONE_AGENT:
            raise UsageError(
                f"{min(single)}= belongs to one agent. Pass Session(target, {min(single)}=...) "
                "as that column."
            )
        sessions = [t if isinstance(t, Session) else Session(t, **own) for t in targets]
        if len(set(sessions)) < len(sessions):
            raise UsageError("The same Session is in two columns. Give each its own.")
        self._rerun: Rerun | None = None
        self._advancing: threading.Thread | None = None
        self._problem: str | None = None
        self._current = Columns(
            [self._add(s, is_owned=s is not t) for s, t in zip(sessions, targets, strict=True)]
        )
        self._conversations = [self._current]
        super().__init__(look)

    @classmethod
    @takes_options(ChatOptions)
    def rerun(
        cls, path: str | os.PathLike[str], target: object, **options: Unpack[ChatOptions]
    ) -> Compare:
        """Ask a saved conversation's prompts of another agent. Every approval is asked afresh.

        >>> Compare.rerun("refund.jsonl", "apps/new")
        """
        look, own = split_look(options)
        if not prompts_of(saved := Session.load(path)):
            raise UsageError(f"{path} has no prompt to ask again. Check the path.")
        rerun = Rerun(saved, target, **own)
        compare = cls(rerun.saved, rerun.session, **look)
        compare._owned += compare._panes
        compare._rerun = rerun
        compare._advance(rerun)
        return compare

    @property
    def sessions(self) -> list[Session]:
        """The conversation that each column shows."""
        return [pane.session for pane in self._shown()]

    def ask(self, prompt: str = "", *, files: object = None) -> list[Turn]:
        """Send a prompt to every agent at once. A failure shows in that turn's `status`.

        >>> old, new = compare.ask("Where is order 1041?")
        """
        columns = self._current
        for pane in columns.panes:
            if recalling := pane.controller.recalling:
                recalling.join()
        with self._settling(), contextlib.ExitStack() as stack:
            started = self._ask_all(columns, prompt, () if files is None else attachments(files))
            jobs = list(zip(columns.panes, started, strict=True))
            for pane, job in jobs:
                stack.callback(pane.controller.stop, job)  # A kernel interrupt is Stop.
            for _, job in jobs:
                job.join()
        return [pane.session.turns[job.turn] for pane, job in jobs]

    def differences(self, prompt: int | None = None) -> dict[str, Any]:
        """Where the calls and the answers to one prompt differ, counted from 0.

        >>> compare.differences()["summary"]

        With no `prompt`, the verdict covers them all, `differing` lists those that differ, and the
        details are the last one's. It waits for a rerun to finish or pause.

        Keys:
            same, same_calls, same_answers: Whether all the columns agree. `same` also needs equal
                statuses, and is false if a turn failed or was stopped.
            summary: The verdict, in one line.
            unasked: How many prompts a rerun has yet to ask.
            statuses, errors: How each column's turn ended.
            calls: A row for each call, with its `name`, a cell for each column, what `differs`
                ("presence", "arguments", "decision" or "output") and the `keys` that differ. The
                arguments are those proposed, and an edit counts as part of the decision.
            answers: For each later column, `pieces` of text that are "same", "removed" or "added"
                against the first. In very repetitive text, a whole stretch may count as changed.

        The verdict covers everything. The details have at most 100 rows, with those that differ
        kept first, 1,000 characters a cell, and 100,000 of an answer around its first difference.
        """
        if self._rerun and self._advancing:
            self._advancing.join()
            if self._may_advance(self._rerun):
                self._rerun.advance()
        found: dict[str, Any] = msgspec.to_builtins(self._differences(prompt))
        return found

    def __repr__(self) -> str:
        labels = (repr(pane.controller.snapshot().header.target) for pane in self._shown())
        return f"Compare({', '.join(labels)})"

    def _shown(self) -> list[Pane]:
        return self._current.panes

    def _shell(self, panes: list[int]) -> Shell:
        columns = self._columns_with(panes[0])
        rounds = [
            Round(
                prompt=title_of(turns[-1]),
                is_over=all(turn.status != "running" for turn in turns),
                runs=sum(len(turn.runs) + turn.index for turn in turns),
            )
            for turns in self._paired(columns)
        ]
        if self._rerun:
            return Shell("rerun", panes, [], rounds, self._problem, labels=["Saved", "New"])
        others = [c.listed() for c in self._conversations[::-1] if c is not columns and c.rounds]
        labels = column_labels([pane.controller for pane in columns.panes])
        return Shell("compare", panes, others, rounds, None, labels=labels)

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        match request:
            case rq.Send() if not self._rerun:
                columns = self._columns_with(request.panes[0])
                with self._files.sending(request, columns.panes[0]) as files:
                    self._ask_all(columns, request.text, files)
            case rq.New(target=None) if not self._rerun:
                panes = [self._add(_successor(pane), is_owned=True) for pane in self._shown()]
                self._conversations.append(Columns(panes))
                self._current = self._conversations[-1]
            case rq.Switch():
                self._current = self._columns_with(request.to)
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

    def _columns_with(self, key: int) -> Columns:
        pane = self._pane(key)
        return next(columns for columns in self._conversations if pane in columns.panes)

    def _ask_all(self, columns: Columns, prompt: str, files: Sequence[File]) -> list[TurnJob]:
        """To all or to none, so that the columns keep the same history."""
        if self._rerun:
            raise UsageError("A rerun asks only the saved prompts. Use Compare(a, b) to chat.")
        with contextlib.ExitStack() as stack:
            for pane in columns.panes:
                if agent := stack.enter_context(pane.controller.idle()).agent:
                    require_takes(agent, files)
            jobs = [pane.controller.ask(prompt, files=files) for pane in columns.panes]
            columns.rounds.append([job.turn for job in jobs])
        return jobs

    def _paired(self, columns: Columns) -> list[Sequence[TurnState]]:
        return self._rerun.pairs if self._rerun else columns.paired()

    def _differences(self, prompt: int | None) -> Differences:
        columns = self._current
        rounds = self._paired(columns)
        if not -len(rounds) <= (prompt or 0) < len(rounds):
            advice = self._problem or "Send one with ask()."
            raise UsageError(f"{len(rounds)} prompts have been compared. {advice}")
        if prompt is not None:
            return columns.differences(prompt % len(rounds), rounds[prompt])
        unasked = len(self._rerun.prompts) - len(rounds) if self._rerun else 0
        return verdict([columns.differences(*each) for each in enumerate(rounds)], unasked)

    def _may_advance(self, rerun: Rerun) -> bool:
        active = self._panes[1].controller.snapshot().conversation.active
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
            self._scheduler.wake()

        with self._publisher.lock:
            if not (self._advancing and self._advancing.is_alive()):
                self._problem = None
                self._advancing = start_thread(advance, "rerun")


def _successor(pane: Pane) -> Session:
    now = pane.controller.snapshot()
    return next_session(pane.controller.address, now, None, same_agent=now)
