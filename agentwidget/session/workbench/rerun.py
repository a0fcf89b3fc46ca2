"""Asks a saved conversation's prompts again, of another agent."""

from __future__ import annotations

import os
import threading
from typing import Any

from ...conversation.errors import AgentError, UsageError
from ...conversation.log import Conversation
from ...conversation.turn import Turn
from ..session import Session


class Rerun:
    """Only the prompts are used again: the new agent's calls wait for new decisions.

    >>> rerun = Rerun("refund.jsonl", "apps/new")
    >>> rerun.advance()
    >>> [differences(pair)["summary"] for pair in rerun.pairs]

    Attributes:
        saved: The saved conversation.
        session: The new one, under a session id of its own.
        pairs: Each saved turn that has been asked again, with its new turn.
    """

    def __init__(self, path: str | os.PathLike[str], target: Any, **options: Any) -> None:
        self.saved = Session.load(path)
        self._queue = [turn for turn in self.saved.turns if _is_prompt(turn)]
        if not self._queue:
            raise UsageError(f"{path} has no prompt to ask again. Check the path.")
        if options.get("session_id") == self.saved.session_id:
            raise UsageError("A rerun needs a session of its own. Leave session_id out.")
        history = history_of(self.saved._engine.conversation)
        self.session = Session(target, **{"history": history} | options)
        self.pairs: list[tuple[Turn, Turn]] = []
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
                    if error.turn is None or not error.turn.runs[0].sent:
                        raise
                    new = error.turn
                except KeyboardInterrupt:  # Asked again, its tools would run twice.
                    last = self.session.turns[-1:]
                    if last and last[0].runs and all(last[0] is not new for _, new in self.pairs):
                        self.pairs.append((self._queue.pop(0), last[0]))
                    raise
                self.pairs.append((self._queue.pop(0), new))
                if new.status == "stopped":
                    return

    @property
    def _is_idle(self) -> bool:
        return all(turn.status not in ("running", "interrupted") for turn in self.session.turns)


def history_of(conversation: Conversation) -> list[dict[str, str]]:
    """The `history=` that a conversation began with."""
    messages = [{"role": e.role, "content": e.content} for e in conversation.instructions]
    for turn in conversation.turns:
        if turn.source == "history":
            said = (("user", turn.prompt), ("assistant", turn.text))
            messages += [{"role": role, "content": text} for role, text in said if text]
    return messages


def _is_prompt(turn: Turn) -> bool:
    """Raw input that resumes a run is an old decision, so it is left out like the others."""
    is_decision = isinstance(turn.input, dict) and "resume" in turn.input
    is_asked = turn.source != "history" and not turn.superseded
    return is_asked and bool(turn.prompt.strip()) and not is_decision
