"""Asks a saved conversation's prompts again, of another agent."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ..backends.formats.message_events import history_of
from ..backends.formats.steps import saved_answers
from ..backends.registry import locate
from ..conversation.errors import AgentError, UsageError
from ..conversation.parts import Call
from ..conversation.state import TurnState
from ..session.origin import replaces_instructions
from ..session.session import Session, controller_of, give_own_thread
from .call_rows import by_arguments, by_name
from .comparison import is_finished


class Rerun:
    """A saved conversation beside a new one. The new agent's calls wait for new decisions.

    Attributes:
        session: The new conversation, under a session id of its own.
        prompts: The saved turns to ask again, with a mark for each secret.
    """

    def __init__(self, saved: Session, target: Any, **options: Any) -> None:
        self.saved = saved
        self.prompts = prompts_of(saved)
        if options.get("session_id") == saved.session_id:
            raise UsageError("A rerun needs a session of its own. Leave session_id out.")
        conversation = controller_of(saved).marked()
        if replaces_instructions(options):
            conversation = replace(conversation, instructions=())
        options.setdefault("history", history_of(conversation))
        self.session = Session(locate(target), **options)  # A pasted chat is not reopened.
        give_own_thread(self.session)
        self._asked: list[int] = []
        """For each prompt so far, the index of its new turn."""
        self._lock = threading.Lock()

    @property
    def pairs(self) -> list[Sequence[TurnState]]:
        """Each saved turn that has been asked again, with the latest attempt at its new turn."""
        return self.pairs_from(0)

    def pairs_from(self, start: int) -> list[Sequence[TurnState]]:
        asked, old, new = self._sent(), _turns_of(self.saved), _turns_of(self.session)
        return [
            (_with_earlier_attempts(old, prompt.index), last_attempt(new, index))
            for prompt, index in zip(self.prompts[start:], asked[start:], strict=False)
        ]

    @property
    def remaining(self) -> int:
        return len(self.prompts) - len(self._sent())

    def start_next(self) -> None:
        """Send the first of the remaining prompts, and do not wait."""
        position = len(self._sent())
        old = self.prompts[position]
        turn = self.session.start(old.prompt, files=old.attachments or None, input=old.input)
        self._asked[position:] = [turn.index]

    def leave_pause(self) -> None:
        """Go on in a fork, in which the calls that wait are never decided."""
        with self.session as paused:
            self.session = paused.fork()

    def close(self) -> None:
        self.session.close()

    def advance(self) -> None:
        """Ask the remaining prompts in order, until a call waits or a turn is stopped.

        A turn that fails is a result like any other. If the agent cannot be reached, this raises
        an `AgentError`, and the prompt remains.
        """
        with self._lock:
            while (remaining := self.remaining) and self._is_idle:
                self.start_next()
                try:
                    if self.session.wait().status == "stopped":
                        return
                except AgentError:
                    if self.remaining == remaining:
                        raise

    def _sent(self) -> list[int]:
        """The indexes of the new turns, without a last one that never left."""
        asked, turns = list(self._asked), _turns_of(self.session)
        if asked and all(map(_never_left, (turns[asked[-1]], last_attempt(turns, asked[-1])))):
            asked.pop()
        return asked

    @property
    def _is_idle(self) -> bool:
        return all(turn.status not in ("running", "interrupted") for turn in self.session.turns)


def prompts_of(saved: Session) -> list[TurnState]:
    """The turns that can be asked again, with a mark for each secret."""
    has_turns = bool(saved.turns)  # This also waits for the turns that a server holds.
    turns = controller_of(saved).marked().turns if has_turns else ()
    prompts = list(filter(_is_prompt, turns))
    return [
        _with_earlier_attempts(turns, turn.index)
        for turn, after in itertools.zip_longest(prompts, prompts[1:])
        if not (after and _is_attempt_at(turn, after))
    ]


def last_attempt(turns: Sequence[TurnState], index: int) -> TurnState:
    """A turn, or else its latest retry."""
    last = index
    while last + 1 < len(turns) and turns[last + 1].retries == last:
        last += 1
    return _with_earlier_attempts(turns, last, first=index)


def _turns_of(session: Session) -> Sequence[TurnState]:
    return controller_of(session).snapshot().conversation.turns


def _with_earlier_attempts(turns: Sequence[TurnState], index: int, first: int = 0) -> TurnState:
    """A turn as it would be had it not failed on the way, in the turns from `first` on."""
    turn = turns[index]
    for earlier in filter(_is_prompt, (turns[at] for at in reversed(range(first, index)))):
        if not _is_attempt_at(earlier, turn):
            break
        if calls := _calls_that_stand(earlier, turn):
            work = [p for p in earlier.parts if not isinstance(p, Call) or p.key in calls]
            while not isinstance(work[-1], Call):  # The retry says again what came after those.
                work.pop()
            turn = replace(turn, parts=(*work, *turn.parts), calls={**calls, **turn.calls})
    return turn


def _is_attempt_at(turn: TurnState, after: TurnState) -> bool:
    return after.content == turn.content and not is_finished(turn)


def _calls_that_stand(attempt: TurnState, retry: TurnState) -> dict[str, Call]:
    """The calls of an attempt that its retry did not make again, by key.

    A model goes on from the results, so other arguments make another call. Any other agent may
    start over, and word the same call differently.
    """
    identity = by_arguments if saved_answers(attempt) else by_name
    again = set(map(identity, retry.tool_calls))
    return {call.key: call for call in attempt.tool_calls if identity(call) not in again}


def _is_prompt(turn: TurnState) -> bool:
    """Whether the turn can be asked again. Raw input that resumes a run is an old decision."""
    is_decision = isinstance(turn.input, dict) and "resume" in turn.input
    is_asked = turn.source != "history" and not turn.superseded
    return is_asked and bool(turn.prompt.strip() or turn.attachments) and not is_decision


def _never_left(turn: TurnState) -> bool:
    return turn.status in ("failed", "stopped") and not turn.was_sent
