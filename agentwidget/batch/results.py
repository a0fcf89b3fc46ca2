"""What a batch adds to each row."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ..conversation.file import File
from ..conversation.parts import as_text
from ..conversation.state import TurnState

EMPTY = "The question is empty, so it was not sent."
NOT_ASKED = "The batch ended before this question was sent."
INTERRUPTED = "The batch was interrupted."
CUT_OFF = "Stopped. The agent may already have had this question."


class Result(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A row's outcome. The fields are the columns, in order.

    Attributes:
        turns: The outcome of each prompt, if the row is a conversation.
    """

    answer: str | None = None
    status: Literal["completed", "interrupted", "failed", "stopped", "skipped"]
    error: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    trace_id: str | None = None
    time_to_first_token: float | None = None
    duration: float | None = None
    turns: tuple[Result, ...] = ()
    artifacts: tuple[File, ...] = ()


COLUMNS: tuple[str, ...] = Result.__struct_fields__[:-2]
"""Those that every batch has."""
CALL_FIELDS = ("name", "arguments", "output", "decision")
TIMINGS = ("time_to_first_token", "duration")
STOPPED = Result(status="stopped", error=CUT_OFF)


def skipped(why: str) -> Result:
    return Result(status="skipped", error=why)


def result_of(turn: TurnState) -> Result:
    assert turn.status != "running"
    traces = (run.trace_id for run in reversed(turn.runs))
    return Result(
        answer=turn.text if turn.status == "completed" else turn.text or None,
        status=turn.status,
        error=turn.error or (turn.notice if turn.status == "stopped" else _waiting(turn)),
        tool_calls=[
            {
                "name": call.name,
                "arguments": call.arguments,
                "output": call.output,
                "decision": call.decision.type if call.decision else None,
            }
            for call in turn.tool_calls
        ],
        trace_id=next(filter(None, traces), None),
        time_to_first_token=turn.time_to_first_token,
        duration=turn.duration,
        artifacts=tuple(turn.artifacts),
    )


def conversation_result(turns: Sequence[TurnState], prompts: int) -> Result:
    """That of the last turn, with the calls, the files and the time of them all."""
    each = list(map(result_of, turns))
    last, count = each[-1], len(each)
    if last.status != "completed":
        last = replace(last, error=f"Prompt {count} of {prompts}: {last.error}")
    elif count < prompts:
        error = f"The batch ended before prompt {count + 1} of {prompts} was sent."
        last = replace(last, status="stopped", error=error)
    unsent = [skipped("The conversation ended before this prompt was sent.")] * (prompts - count)
    return replace(
        last,
        tool_calls=[call for result in each for call in result.tool_calls or ()],
        time_to_first_token=each[0].time_to_first_token,
        duration=sum(result.duration or 0 for result in each) or None,
        turns=(*(replace(result, artifacts=()) for result in each), *unsent),
        artifacts=tuple(file for result in each for file in result.artifacts),
    )


def table_cell(result: Result, name: str) -> Any:
    """A column has one type, and each tool has arguments of its own, so those become text."""
    value = getattr(result, name)
    if name == "tool_calls":
        return value and [
            {field: table_text(call[field]) for field in CALL_FIELDS} for call in value
        ]
    return value if name in TIMINGS else table_text(value)


def table_text(value: Any) -> str | None:
    """Arrow refuses a lone surrogate."""
    return None if value is None else as_text(value).encode("utf-8", "backslashreplace").decode()


def _waiting(turn: TurnState) -> str | None:
    calls = [call for call in turn.open_calls if call.decision is None]
    if not calls:
        return None
    names = ", ".join(repr(c.description) if c.is_question else c.name for c in calls)
    advice = next((call.note for call in calls if call.note), "Pass a policy= that decides it.")
    return f"The agent waits for a decision on {names}. {advice}"
