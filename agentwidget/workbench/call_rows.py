"""Lines up the calls of several turns, and says in what the calls of a row differ."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from ..conversation.parts import Call
from ..conversation.state import TurnState
from ..transport.json_access import decoded

Row = list[Call | None]
"""One call of each turn; None where a turn did not make it."""


def call_rows(turns: Sequence[TurnState]) -> list[Row]:
    """The turns' calls side by side.

    Equal calls share a row whatever their order, as parallel calls have none. Then calls of one
    tool do. A call that is repeated pairs the first with the first, and so on.
    """
    rows: list[Row] = []
    for column, turn in enumerate(turns):
        calls = turn.calls.values()
        row_of: dict[str, Row] = {}
        for key in (by_arguments, by_name):
            free = defaultdict(list)
            for row in reversed(rows):
                if row[column] is None:
                    free[key(first_call(row))].append(row)
            for call in calls:
                if call.key not in row_of and (matching := free[key(call)]):
                    row_of[call.key] = matching.pop()
                    row_of[call.key][column] = call
        following: dict[int | None, list[Row]] = defaultdict(list)
        previous = None
        for call in calls:
            if call.key in row_of:
                previous = id(row_of[call.key])
            else:
                following[previous].append(
                    [call if c == column else None for c in range(len(turns))]
                )
        rows = following[None] + [new for row in rows for new in (row, *following[id(row)])]
    return rows


def by_arguments(call: Call) -> Hashable:
    return call.name, canonical(proposal(call))


def by_name(call: Call) -> Hashable:
    return call.name


def first_call(row: Row) -> Call:
    return next(call for call in row if call)


def aspects_that_differ(row: Row) -> list[str]:
    """In what a row's calls differ. Only the first two aspects are the agent's own choice."""
    calls = [call for call in row if call]
    aspects: dict[str, set[object]] = {
        "presence": {call is None for call in row},
        "arguments": {canonical(proposal(call)) for call in calls},
        "decision": {(decision_of(call), canonical(edited_arguments(call))) for call in calls},
        "output": {(call.returned, canonical(decoded(call.output))) for call in calls},
    }
    return [name for name, values in aspects.items() if len(values) > 1]


def proposal(call: Call) -> Any:
    """What the agent asked for, before any edit. For a question, that is its text."""
    return call.description if call.is_question and call.description else call.proposed_arguments


def decision_of(call: Call) -> str | None:
    return call.decision.type if call.decision else "undecided" if call.approval else None


def is_undecided(call: Call) -> bool:
    """Whether it needed a decision, and the agent never got one."""
    return call.is_open or bool(call.approval and not call.decision and not call.returned)


def edited_arguments(call: Call) -> Any:
    return call.arguments if decision_of(call) == "edit" else None


def canonical(value: Any) -> str:
    """JSON text in which key order makes no difference, and nor does 89 against 89.0."""
    return json.dumps(json.loads(json.dumps(value), parse_float=_number), sort_keys=True)


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
