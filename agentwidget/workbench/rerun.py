"""Asks a saved conversation's prompts again, of another agent."""

from __future__ import annotations

import os
import threading
from typing import Any

from ..backends.formats.message_events import history_of
from ..backends.registry import locate
from ..conversation.errors import AgentError, UsageError
from ..conversation.state import TurnState
from ..session.session import Session, controller_of


class Rerun:
    """A saved conversation beside a new one. The new agent's calls wait for new decisions.

    Attributes:
        saved: The saved conversation.
        session: The new one, under a session id of its own.
        pairs: The index of each saved turn that has been asked again, and of its new turn.
    """

    def __init__(self, path: str | os.PathLike[str], target: Any, **options: Any) -> None:
        self.saved = Session.load(path)
        conversation = controller_of(self.saved).marked()
        self._queue = [turn for turn in conversation.turns if _is_prompt(turn)]
        if not self._queue:
            raise UsageError(f"{path} has no prompt to ask again. Check the path.")
        if options.get("session_id") == self.saved.session_id:
            raise UsageError("A rerun needs a session of its own. Leave session_id out.")
        options.setdefault("history", history_of(conversation))
        self.session = Session(locate(target), **options)  # A pasted chat is not reopened.
        self._controller = controller_of(self.session)
        self.pairs: list[tuple[int, int]] = []
        self._lock = threading.Lock()

    @property
    def remaining(self) -> list[str]:
        return [turn.prompt for turn in self._queue]

    def advance(self) -> None:
        """Ask the remaining prompts in order, until a call waits or a turn is stopped.

        A turn that fails is a result like any other. If the agent cannot be reached, this raises
        an `AgentError`, and the prompt remains.
        """
        with self._lock:
            while self._queue and self._is_idle:
                old = self._queue[0]
                try:
                    new = self.session.ask(old.prompt, input=old.input)
                except AgentError as error:
                    if error.turn is None or not self._controller.turn(error.turn.index).was_sent:
                        raise
                    new = error.turn
                except KeyboardInterrupt:  # Asked again, its tools would run twice.
                    for last in self._controller.snapshot().conversation.turns[-1:]:
                        if last.runs and all(last.index != new for _, new in self.pairs):
                            self.pairs.append((self._queue.pop(0).index, last.index))
                    raise
                self.pairs.append((self._queue.pop(0).index, new.index))
                if new.status == "stopped":
                    return

    @property
    def _is_idle(self) -> bool:
        return all(turn.status not in ("running", "interrupted") for turn in self.session.turns)


def _is_prompt(turn: TurnState) -> bool:
    """Raw input that resumes a run is an old decision, so it is left out like the others."""
    is_decision = isinstance(turn.input, dict) and "resume" in turn.input
    is_asked = turn.source != "history" and not turn.superseded
    return is_asked and bool(turn.prompt.strip()) and not is_decision
