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
from ..workbench.comparison import Differences, differences
from ..workbench.rerun import Rerun
from . import requests as rq
from .base_widget import BaseWidget
from .look import LOOK, ChatOptions, split_look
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
        self._rounds: list[Sequence[int]] = []
        """For each prompt, the index of its turn in each column."""
        self._rerun: Rerun | None = None
        self._advancing: threading.Thread | None = None
        self._problem: str | None = None
        for target, session in zip(targets, sessions, strict=True):
            self._add(session, is_owned=session is not target)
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
        rerun = Rerun(path, target, **own)
        compare = cls(rerun.saved, rerun.session, **look)
        compare._owned += compare._panes
        compare._rerun = rerun
        compare._advance(rerun)
        return compare

    @property
    def sessions(self) -> list[Session]:
        """The conversation of each column."""
        return [pane.session for pane in self._panes]

    def ask(self, prompt: str = "", *, files: object = None) -> list[Turn]:
        """Send a prompt to every agent at once. A failure shows in that turn's `status`.

        >>> old, new = compare.ask("Where is order 1041?")
        """
        for pane in self._panes:
            if recalling := pane.controller.recalling:
                recalling.join()
        with self._settling(), contextlib.ExitStack() as stack:
            jobs = self._ask_all(prompt, () if files is None else attachments(files))
            for pane, job in zip(self._panes, jobs, strict=True):
                stack.callback(pane.controller.stop, job)  # A kernel interrupt is Stop.
            for job in jobs:
                job.join()
        return [session.turns[job.turn] for session, job in zip(self.sessions, jobs, strict=True)]

    def differences(self, prompt: int = -1) -> dict[str, Any]:
        """Where the calls and the answers to a prompt differ; by default, to the last one.

        >>> compare.differences()["summary"]

        It waits for a rerun to finish or pause.
        """
        if self._rerun and self._advancing:
            self._advancing.join()
            if self._may_advance(self._rerun):
                self._rerun.advance()
        found: dict[str, Any] = msgspec.to_builtins(self._differences(prompt))
        return found

    def __repr__(self) -> str:
        labels = (repr(pane.controller.snapshot().header.target) for pane in self._panes)
        return f"Compare({', '.join(labels)})"

    def _shown(self) -> list[Pane]:
        return list(self._panes)

    def _shell(self, panes: list[int]) -> Shell:
        rounds = [
            Round(
                prompt=title_of(turns[-1]),
                is_over=all(turn.status != "running" for turn in turns),
                runs=sum(len(turn.runs) + turn.index for turn in turns),
            )
            for turns in self._paired()
        ]
        return Shell("rerun" if self._rerun else "compare", panes, [], rounds, self._problem)

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        match request:
            case rq.Send() if not self._rerun:
                with self._files.sending(request, self._panes[0]) as files:
                    self._ask_all(request.text, files)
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

    def _ask_all(self, prompt: str, files: Sequence[File]) -> list[TurnJob]:
        """To all or to none, so that the columns keep the same history."""
        if self._rerun:
            raise UsageError("A rerun asks only the saved prompts. Use Compare(a, b) to chat.")
        with contextlib.ExitStack() as stack:
            for pane in self._panes:
                if agent := stack.enter_context(pane.controller.idle()).agent:
                    require_takes(agent, files)
            jobs = [pane.controller.ask(prompt, files=files) for pane in self._panes]
            self._rounds.append([job.turn for job in jobs])
        return jobs

    def _paired(self) -> list[list[TurnState]]:
        """For each prompt, every column's latest attempt at it."""
        rounds = list(self._rerun.pairs if self._rerun else self._rounds)
        columns = []
        for pane, asked in zip(self._panes, zip(*rounds, strict=True), strict=False):
            turns, firsts = pane.controller.snapshot().conversation.turns, set(asked)
            columns.append([_latest(turns, index, firsts) for index in asked])
        return [list(turns) for turns in zip(*columns, strict=True)]

    def _differences(self, prompt: int) -> Differences:
        rounds = self._paired()
        if not -len(rounds) <= prompt < len(rounds):
            raise UsageError(f"{len(rounds)} prompts have been compared. Send one with ask().")
        return differences(rounds[prompt])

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


def _latest(turns: Sequence[TurnState], index: int, asked: set[int]) -> TurnState:
    """The last retry of a turn. `asked` has the turns that are no retries."""
    for later in turns[index + 1 :]:
        if later.index in asked or later.prompt != turns[index].prompt:
            break
        index = later.index
    return turns[index]
