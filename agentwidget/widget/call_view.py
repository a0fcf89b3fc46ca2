"""A tool call as the page draws it. Values travel as text, because JavaScript rounds numbers."""

from __future__ import annotations

__lazy_modules__ = [
    "agentwidget.conversation.json_literals",
    "agentwidget.widget.table_cache",
    "agentwidget.widget.table_view",
]

import json
import math
from typing import Any, cast

from ..conversation.decisions import Decision, Edit, Reject, Respond
from ..conversation.embedded_files import without_files
from ..conversation.errors import UsageError
from ..conversation.json_literals import as_written, parsed
from ..conversation.parts import Call, as_text
from ..conversation.query_result import QueryResult
from ..render.display import CallState, revealed, said, verdict
from .file_view import file_view
from .protocol import (
    Approval,
    CallPart,
    DecisionKind,
    DraftDecision,
    EarlierRun,
    Field,
    FieldKind,
    FieldSource,
    TableResult,
    TextResult,
)
from .table_cache import cached_result_table
from .table_view import table_view

PREVIEW_CHARS = 4_000
_SUMMARY_CHARS = 160
_KINDS: dict[type, FieldKind] = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "list",
    dict: "dict",
}


def call_view(call: Call, state: CallState, room: int = PREVIEW_CHARS) -> CallPart:
    """`room` is how much of each value to show. What a person decides on is never cut."""
    ran = call.returned and call.started_at and call.ended_at and state in ("done", "failed")
    result = _result(call, room) if call.returned else None
    query = QueryResult.within(call.output) if call.result_handle else None
    has_all_rows = query is not None and not query.truncated
    return CallPart(
        key=call.key,
        agent=call.agent,
        name=revealed(call.name),
        state=state,
        seconds=(call.ended_at or 0) - (call.started_at or 0) if ran else None,
        summary=_summary(call.arguments),
        fields=_fields(call, None if call.is_open else room),
        result=result,
        approval=_approval(call) if call.approval else None,
        is_featured=call.featured,
        can_fetch=call.result_handle is not None and not has_all_rows,
        files=list(map(file_view, call.files)),
    )


def _approval(call: Call) -> Approval:
    reason, earlier = said(call), call.ran_before
    allowed = [kind for kind in call.allowed if kind != "edit" or _is_editable(call)]
    return Approval(
        is_open=call.is_open,
        revision=call.revision,
        can_undo=call.is_open and not call.is_by_policy,
        allowed=cast(list[DecisionKind], allowed),
        description=call.description and revealed(call.description),
        is_question=call.is_question,
        note=call.note,
        decision=cast(DecisionKind, call.decision.type) if call.decision else None,
        verdict=verdict(call),
        said=None if reason is None else as_text(reason),
        draft=_draft(call.draft) if call.draft and call.is_open else None,
        ran_before=EarlierRun(earlier.ran_at, earlier.returned) if earlier else None,
    )


def _draft(draft: Decision) -> DraftDecision:
    kind = cast(DecisionKind, draft.type)
    if isinstance(draft, Respond):
        return DraftDecision(kind, as_text(draft.message), not isinstance(draft.message, str))
    return DraftDecision(kind, (draft.reason or "") if isinstance(draft, Reject) else "", False)


def edit_of(call: Call, texts: dict[str, str]) -> Edit:
    """The edit that a card's changed fields spell. Each keeps the type that the card shows."""
    if not _is_editable(call) or texts.keys() - call.arguments.keys():
        raise UsageError("Only the arguments on the card can be edited.")
    return Edit({name: _value(name, text, call) for name, text in texts.items()})


def typed_json(text: str, name: str) -> Any:
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{name} is not valid JSON ({error}). Correct it.") from None


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{literal[:20]} is not a finite number")
    return number


def _value(name: str, text: str, call: Call) -> Any:
    shown = call.arguments[name]
    if isinstance(shown, str):
        return text
    value = typed_json(text, name)
    if shown is not None and _kind(value) != _kind(shown):
        raise UsageError(f"{name} must stay a {_kind(shown)}. Correct it.")
    is_exact_float = type(shown) is float and abs(value) <= 2**53
    return float(value) if is_exact_float else value


def _kind(value: Any) -> FieldKind:
    return _KINDS.get(type(value), "any")


def _is_editable(call: Call) -> bool:
    return isinstance(call.arguments, dict) and bool(call.arguments)


def _fields(call: Call, room: int | None) -> list[Field]:
    arguments, proposed = (
        value if isinstance(value, dict) else {"arguments": value}
        for value in (call.arguments, call.proposed_arguments)
    )
    fields = []
    for name, value in arguments.items():
        text = as_text(value, indent=2)
        shown = text[:room]
        is_edited = name in proposed and repr(proposed[name]) != repr(value)
        was = revealed(as_text(proposed[name], indent=2)[:room]) if is_edited else None
        source = FieldSource(name, text) if call.is_open and "edit" in call.allowed else None
        rest = len(text) - len(shown)
        fields.append(Field(revealed(name), _kind(value), revealed(shown), rest, was, source))
    return fields


def _summary(arguments: Any) -> str:
    if isinstance(arguments, dict):
        pairs = list(arguments.items())[:8]
        arguments = ", ".join(f"{name}: {as_text(v)[:_SUMMARY_CHARS]}" for name, v in pairs)
    return revealed(" ".join(as_text(arguments)[:_SUMMARY_CHARS].split()))


def _result(call: Call, room: int) -> TextResult | TableResult:
    if table := cached_result_table(call):
        return table_view(table)
    output = without_files(call.output) if call.files else call.output
    # Indenting is slow in Python, and it would lengthen a result that is cut anyway.
    text, data = as_text(output), parsed(output)
    text = as_written(data, indent=2) if len(text) <= 25 * PREVIEW_CHARS else text
    return TextResult(text[:room], max(0, len(text) - room), not isinstance(data, str))
