"""Fields that mean the same in every wire format."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from ..conversation import events as ev
from ..transport.shapes import dig, number_at, text_at

_NO_TRACE = "MLFLOW_NO_OP_SPAN_TRACE_ID"
# How LangGraph and the OpenAI Agents SDK word a tool's exception. Most formats have no flag for it.
_CAUGHT = re.compile(r"Error: |Error (executing|invoking) tool |An error occurred while running")


def arguments_of(value: Any) -> Any:
    """A call's arguments as data. Text that is not JSON stays text."""
    if not isinstance(value, str):
        return {} if value is None else value
    try:
        return json.loads(value or "{}")
    except (ValueError, RecursionError):
        return value


def tool_result(id: str, output: Any, failed: bool = False, name: str | None = None) -> ev.Event:
    was_caught = isinstance(output, str) and _CAUGHT.match(output) is not None
    return ev.ToolReturned(id, output, failed or was_caught, name)


def tokens_used(usage: Any) -> Iterator[ev.Event]:
    sent = number_at(usage, "input_tokens") or number_at(usage, "prompt_tokens") or 0
    received = number_at(usage, "output_tokens") or number_at(usage, "completion_tokens") or 0
    if sent or received:
        yield ev.TokensUsed(sent, received)


def has_riders(frame: dict[str, Any]) -> bool:
    return not frame.keys().isdisjoint(("custom_outputs", "databricks_output", "trace_id"))


def riders(frame: dict[str, Any]) -> Iterator[ev.Event]:
    """Custom outputs and traces, which may ride on any frame or answer."""
    if frame.get("custom_outputs") is not None:
        yield ev.CustomOutputs(frame["custom_outputs"])
    info = dig(frame, "databricks_output", "trace", "info")
    trace_id = (
        text_at(info, "trace_id")
        or text_at(info, "request_id")
        or text_at(frame, "trace_id")
        or text_at(frame, "metadata", "trace_id")
    )
    if trace_id and trace_id != _NO_TRACE:
        experiment = text_at(info, "trace_location", "mlflow_experiment", "experiment_id")
        yield ev.Traced(trace_id, experiment or text_at(info, "experiment_id"))


def error_in(frame: dict[str, Any]) -> Any:
    """The error that a frame or an answer reports, if it does."""
    if error := frame.get("error") or dig(frame, "databricks_output", "error"):
        return error
    is_error = frame.get("type") == "error" or ("error_code" in frame and "message" in frame)
    return frame if is_error else None
