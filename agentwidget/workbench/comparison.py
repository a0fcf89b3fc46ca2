"""Where several agents' turns differ. `Compare`, its reruns and `check` all judge by this."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from ..conversation.events import Status
from ..conversation.parts import Call
from ..conversation.state import TurnState
from ..render.truncate import Clip, clip, optional_clip, shortened
from .answer_difference import AnswerDifference, answer_difference, as_read
from .call_rows import (
    Row,
    aspects_that_differ,
    call_rows,
    canonical,
    decision_of,
    edited_arguments,
    first_call,
    is_undecided,
    proposal,
)

_MOST_CALLS = 100
_MOST_KEYS = 20
_MOST_NAMED_PROMPTS = 8
_LONGEST_VALUE = 1_000


class CallCell(Struct):
    """One agent's call: the `arguments` that it proposed, and those that an edit left."""

    arguments: Clip
    output: Clip | None
    decision: str | None
    edited: Clip | None


class CallDifference(Struct):
    """A call across the agents. `differs` names the aspects, and `keys` the arguments."""

    name: str
    differs: list[str]
    keys: list[str]
    cells: list[CallCell | None]


class Differences(Struct):
    """Where the agents' turns for one prompt differ, at a bounded size."""

    same: bool
    same_calls: bool
    same_answers: bool
    summary: str
    statuses: list[str]
    errors: list[str | None]
    calls: list[CallDifference]
    calls_left_out: int
    answers: list[AnswerDifference]


class Verdict(Differences):
    """Whether the agents agree on every prompt, with the details of the last."""

    differing: list[int]
    unasked: int


def differences(turns: Sequence[TurnState], ignoring: Collection[str] = ()) -> Differences:
    """Where the turns differ. `ignoring` has aspects of calls, or "answers".

    Answers are compared with the first turn's. A turn that did not finish is the same as no other.
    """
    rows = [
        (row, [aspect for aspect in aspects_that_differ(row) if aspect not in ignoring])
        for row in call_rows(turns)
    ]
    unequal = sum(bool(differs) for _, differs in rows)
    # If there are too many to show, those that differ are the ones to keep.
    kept = sorted(sorted(range(len(rows)), key=lambda at: not rows[at][1])[:_MOST_CALLS])
    answers = [] if "answers" in ignoring else [_answer(turns[0], turn) for turn in turns[1:]]
    statuses: list[str] = [ending(turn) for turn in turns]
    same_answers = all(answer.same for answer in answers)
    is_whole = all(map(is_finished, turns))
    return Differences(
        same=is_whole and not unequal and same_answers and len(set(statuses)) == 1,
        same_calls=not unequal,
        same_answers=same_answers,
        summary=_summary(turns, unequal, len(rows), same_answers),
        statuses=statuses,
        errors=[turn.error and shortened(turn.error, _LONGEST_VALUE) for turn in turns],
        calls=[_described(*rows[at]) for at in kept],
        calls_left_out=len(rows) - len(kept),
        answers=answers,
    )


def verdict(prompts: Sequence[Differences], unasked: int = 0) -> Verdict:
    """The verdict on every prompt. `unasked` counts those that are still to come."""
    differing = [at for at, found in enumerate(prompts) if not found.same]
    overall = {
        name: not unasked and all(getattr(found, name) for found in prompts)
        for name in ("same", "same_calls", "same_answers")
    }
    fields: dict[str, Any] = asdict(prompts[-1]) | overall
    if (count := len(prompts) + unasked) > 1:
        fields["summary"] = _overall_summary(differing, count, unasked)
    return Verdict(**fields, differing=differing, unasked=unasked)


def ending(turn: TurnState) -> Status:
    """The status that the agent left it in. A fork closes a pause, and calls it stopped."""
    is_lapsed = (turn.source, turn.status) == ("inherited", "stopped")
    is_paused = is_lapsed and any(map(is_undecided, turn.calls.values()))
    return "interrupted" if is_paused else turn.status


def is_finished(turn: TurnState) -> bool:
    """Whether the agent has had its say: it has answered, or it waits for a decision."""
    return ending(turn) in ("completed", "interrupted") and not turn.error


def _answer(first: TurnState, other: TurnState) -> AnswerDifference:
    found = answer_difference(as_read(first.text), as_read(other.text))
    found.same &= is_finished(first) and is_finished(other)
    return found


def _summary(turns: Sequence[TurnState], unequal: int, calls: int, same_answers: bool) -> str:
    statuses = [ending(turn) for turn in turns]
    answer = "the same answer" if same_answers else "different answers"
    if unfinished := sum(not is_finished(turn) for turn in turns):
        text = f"{unfinished} of {len(turns)} agents did not finish."
    elif unequal:
        which = "The tool call" if calls == 1 else f"{unequal} of {calls} tool calls"
        text = f"{which} {'differs' if unequal == 1 else 'differ'}, with {answer}."
    else:
        text = f"{'The same' if calls else 'No'} tool calls and {answer}."
    return text if set(statuses) == {"completed"} else f"{text} Statuses: {', '.join(statuses)}."


def _overall_summary(differing: Sequence[int], count: int, unasked: int) -> str:
    to_come = f"{unasked} of {count} {'is' if unasked == 1 else 'are'} still to be asked."
    if not differing:
        return f"The same so far. {to_come}" if unasked else f"The same for all {count} prompts."
    numbers = [str(at + 1) for at in differing[:_MOST_NAMED_PROMPTS]]
    named = ", ".join(numbers + ["…"] * (len(numbers) < len(differing)))
    verb = "differs" if len(differing) == 1 else "differ"
    text = f"{len(differing)} of {count} prompts {verb}: no. {named}."
    return f"{text} {to_come}" if unasked else text


def _described(row: Row, differs: list[str]) -> CallDifference:
    dicts = [given for call in row if call and isinstance(given := proposal(call), dict)]
    names = dict.fromkeys(name for arguments in dicts for name in arguments)
    keys = [n for n in names if len({n in d and canonical(d[n]) for d in dicts}) > 1]
    return CallDifference(
        name=shortened(first_call(row).name, _LONGEST_VALUE),
        differs=differs,
        keys=[shortened(key, 100) for key in keys[:_MOST_KEYS]],
        cells=[_cell(call) if call else None for call in row],
    )


def _cell(call: Call) -> CallCell:
    return CallCell(
        arguments=clip(proposal(call), _LONGEST_VALUE),
        output=clip(call.output, _LONGEST_VALUE) if call.returned else None,
        decision=decision_of(call),
        edited=optional_clip(edited_arguments(call), _LONGEST_VALUE),
    )
