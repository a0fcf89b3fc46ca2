"""Checks an agent against one saved conversation."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

from ..conversation.decisions import Decision
from ..conversation.errors import AgentError
from ..conversation.state import TurnState
from ..session.controller import Controller
from ..session.session import controller_of
from ..session.turn import Turn
from .answer_difference import answer_difference
from .call_rows import aspects_that_differ, call_rows, is_undecided
from .check_reasons import call_reasons, status_reasons
from .check_report import CheckedPrompt, Outcome
from .comparison import differences, ending
from .recorded_decisions import Decisions, Undecidable, decision_for
from .rerun import Rerun
from .wording import Wording, objection

_IGNORED = ("decision", "output", "answers")
"""A check makes the decisions itself, results follow the data, and wording is judged apart."""
_NO_END = "The saved turn did not finish, so there is nothing to compare. Ask it again, and save."
_ONLY_TEXT = (
    "Only the words of the saved turn are known, so its calls cannot be compared. Fork before it, "
    "ask it again, and save."
)


@dataclass(frozen=True)
class Rules:
    """The arguments of `check` that say how each prompt is run and judged."""

    decisions: Decisions
    wording: Wording
    timeout: float | None


class ConversationCheck:
    """The prompts of one rerun, each asked and judged in turn. Closing its session ends it."""

    def __init__(self, name: str, rerun: Rerun, rules: Rules) -> None:
        self._name, self._rerun, self._rules = name, rerun, rules

    @property
    def _controller(self) -> Controller:
        return controller_of(self._rerun.session)

    def unasked(self, reason: str, start: int = 0) -> list[CheckedPrompt]:
        """The results for the prompts from a position on, if they are never asked."""
        return [
            CheckedPrompt(self._name, number, turn.prompt, "unchecked", [reason])
            for number, turn in enumerate(self._rerun.prompts[start:], start + 1)
        ]

    def results(self) -> Iterator[CheckedPrompt]:
        """Each prompt's result. After an unfinished turn none is asked, as its context differs."""
        for number, saved in enumerate(self._rerun.prompts, 1):
            try:
                obstacle = self._ask(saved)
            except AgentError as error:
                obstacle = str(error)
            result = self._judged(number, obstacle)
            was_left = ending(saved) == "interrupted" and self._rerun.remaining
            if was_left and not obstacle and self._controller.snapshot().conversation.pending:
                self._rerun.leave_pause()
            yield result
            if obstacle or self._controller.snapshot().conversation.pending:
                yield from self.unasked(
                    f"It was not asked, as prompt {number} did not end.", number
                )
                return

    def _ask(self, saved: TurnState) -> str | None:
        """Runs the next prompt as far as the recording allows. Gives what kept it from its end."""
        controller, timeout = self._controller, self._rules.timeout
        deadline = time.monotonic() + (timeout or math.inf)
        self._rerun.start_next()
        job = controller.job
        while job:
            if not job.join(deadline):
                controller.stop(job)
                return f"It took over {timeout:g} s, so it was stopped. Allow more with timeout=."
            turn = controller.marked().turns[job.turn]
            if job.error and (turn.status == "interrupted" or not turn.was_sent):
                return str(job.error)
            if turn.status != "interrupted":
                return "It was stopped." if turn.status == "stopped" else None
            try:
                decisions = self._decisions(saved, turn)
            except Undecidable as error:
                return str(error)
            job = controller.decide(decisions, "check") if decisions else None
        return None

    def _decisions(self, saved: TurnState, turn: TurnState) -> dict[str, Decision]:
        """A decision for each waiting call; none if a call is new, or the recording ends here."""
        waiting = [
            (row[0], call, aspects_that_differ(row))
            for row in call_rows([saved, turn])
            if (call := row[1]) and call.is_open and call.decision is None
        ]
        matched = [
            (call, old) for old, call, differs in waiting if old and "arguments" not in differs
        ]
        if len(matched) < len(waiting) or any(is_undecided(old) for _, old in matched):
            return {}
        return {call.key: decision_for(call, old, self._rules.decisions) for call, old in matched}

    def _judged(self, number: int, obstacle: str | None) -> CheckedPrompt:
        if not (pairs := self._rerun.pairs_from(number - 1)):
            return self.unasked(obstacle or "It was not sent.", number - 1)[0]
        saved, new = pairs[0]
        turn = self._rerun.session.turns[new.index]
        result = CheckedPrompt(self._name, number, saved.prompt, "failed", [], turn)
        is_cut = bool(obstacle) or new.status not in ("completed", ending(saved))
        changes = call_reasons(saved, new, is_cut=is_cut)
        if ending(saved) in ("stopped", "running") and new.status != "failed":
            result.outcome, result.reasons = "unchecked", [_NO_END]
        elif _is_only_text(saved) and new.status != "failed":
            result.outcome, result.reasons = "unchecked", [_ONLY_TEXT, *changes]
        elif obstacle:
            result.outcome = "failed" if changes else "unchecked"
            result.reasons = [*changes, obstacle]
        elif changes or not differences([saved, new], _IGNORED).same:
            result.reasons = [*changes, *status_reasons(saved, new)]
        else:
            result.outcome, result.reasons = self._wording(result, saved, turn)
        return result

    def _wording(
        self, result: CheckedPrompt, saved: TurnState, turn: Turn
    ) -> tuple[Outcome, list[str]]:
        if (wording := self._rules.wording) is None:
            return "passed", []
        expected = (saved.rating and saved.rating.correction) or saved.text
        conversation = self._controller.snapshot().conversation
        said = [
            {"role": role, "content": text}
            for earlier in conversation.history_before(turn.index)
            for role, text in (("user", earlier.prompt), ("assistant", earlier.text))
            if text
        ]
        inputs = {"messages": [*said, {"role": "user", "content": turn.prompt}]}
        try:
            reason = objection(wording, expected, turn, inputs)
        except Exception as error:
            return "unchecked", [f"The wording was not judged. {type(error).__name__}: {error}"]
        if reason is None:
            return "passed", []
        result.answer = answer_difference(expected, turn.text)
        return "failed", [reason]


def _is_only_text(saved: TurnState) -> bool:
    """Whether the turn is known only from a later trace's history, which may leave calls out."""
    return saved.source == "inherited" and not (saved.runs or saved.calls)
