"""Says in sentences how a new turn departs from the saved one."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..conversation.parts import Call
from ..conversation.state import TurnState
from .alignment import common_length
from .call_rows import aspects_that_differ, call_rows, canonical, proposal
from .comparison import ending

_LONGEST = 120
_LEAD = 20
_MOST = 10


def call_reasons(saved: TurnState, new: TurnState, *, is_cut: bool) -> list[str]:
    """A sentence for each changed call. Missing ones do not count if the turn `is_cut` short."""
    reasons = []
    for row in call_rows([saved, new]):
        match row:
            case [Call() as old, None] if not is_cut:
                reasons.append(f"No longer calls {_spelled(old)}.")
            case [None, Call() as call]:
                reasons.append(f"Now calls {_spelled(call)}.")
            case [Call() as old, Call() as call]:
                if "arguments" in aspects_that_differ(row):
                    reasons += _changed_arguments(old, call)
                if old.approval and not call.approval and call.returned and not call.failed:
                    reasons.append(f"{call.name} ran without asking for approval.")
    more = len(reasons) - _MOST
    return [*reasons[:_MOST], f"And {more:,} more."] if more > 0 else reasons


def status_reasons(saved: TurnState, new: TurnState) -> Iterator[str]:
    if new.status == "failed":
        yield f"The agent failed: {new.error}"
    elif new.status != ending(saved):
        waiting = ", ".join(dict.fromkeys(call.name for call in new.open_calls))
        now = f"paused before {waiting}, which did not run" if waiting else new.status
        then = "paused" if ending(saved) == "interrupted" else saved.status
        yield f"The turn {now}. The saved one {then}."
    if saved.error:
        yield f"The saved turn has an error: {saved.error}"


def _changed_arguments(old: Call, new: Call) -> Iterator[str]:
    before, after = proposal(old), proposal(new)
    if not (isinstance(before, dict) and isinstance(after, dict)):
        yield f"{new.name}: {_change(before, after)}."
        return
    for name in before | after:
        if name not in after:
            yield f"{new.name}: {name} was {_brief(before[name])}, and is now left out."
        elif name not in before:
            yield f"{new.name}: {name} was left out, and is now {_brief(after[name])}."
        elif canonical(before[name]) != canonical(after[name]):
            yield f"{new.name}: {name} {_change(before[name], after[name])}."


def _change(before: Any, after: Any) -> str:
    """Both values in words. Long ones are shown from where they begin to differ."""
    texts = _json(before), _json(after)
    start = max(0, common_length(*texts) - _LEAD) if max(map(len, texts)) > _LONGEST else 0
    return "was {}, and is now {}".format(*(_cut(text, start) for text in texts))


def _spelled(call: Call) -> str:
    given = proposal(call)
    if not isinstance(given, dict):
        return f"{call.name}({_brief(given)})"
    return f"{call.name}({_cut(', '.join(f'{n}={_json(v)}' for n, v in given.items()))})"


def _brief(value: Any) -> str:
    return _cut(_json(value))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _cut(text: str, start: int = 0) -> str:
    end = start + _LONGEST
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
