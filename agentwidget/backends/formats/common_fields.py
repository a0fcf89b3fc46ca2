"""Fields that mean the same in every wire format."""

from __future__ import annotations

import re
from typing import Any

from ...conversation import events as ev
from ...transport.json_access import decoded, dig, text_at

METADATA_FIELDS = frozenset({"custom_outputs", "databricks_output", "trace_id"})
"""What MLflow and Model Serving may add to any frame or answer."""

_NO_TRACE = "MLFLOW_NO_OP_SPAN_TRACE_ID"
# How LangGraph and the OpenAI Agents SDK word a tool's exception. Most formats have no flag for it.
_CAUGHT = re.compile(r"Error: |Error (executing|invoking) tool |An error occurred while running")


def arguments_of(value: Any) -> Any:
    """A call's arguments as data. Text that is not JSON stays text."""
    return {} if value in (None, "") else decoded(value)


def tool_result(id: str, output: Any, failed: bool = False, name: str | None = None) -> ev.Event:
    was_caught = isinstance(output, str) and _CAUGHT.match(output) is not None
    return ev.ToolReturned(id, output, failed or was_caught, name)


def tokens_used(usage: Any) -> ev.TokensUsed | None:
    if not isinstance(usage, dict):
        return None
    sent = _count(usage.get("input_tokens"), usage.get("prompt_tokens"))
    received = _count(usage.get("output_tokens"), usage.get("completion_tokens"))
    return None if sent is received is None else ev.TokensUsed(sent or 0, received or 0)


def _count(one: Any, other: Any) -> int | None:
    """The greater of the two that are numbers."""
    if type(one) is not int:
        return other if type(other) is int else None
    return max(one, other) if type(other) is int else one


def has_metadata(frame: dict[str, Any]) -> bool:
    return not METADATA_FIELDS.isdisjoint(frame)


def metadata_events(frame: dict[str, Any]) -> list[ev.Output]:
    """The custom outputs and the trace that a frame or an answer carries."""
    if METADATA_FIELDS.isdisjoint(frame) and "metadata" not in frame:
        return []
    custom = frame.get("custom_outputs")
    events: list[ev.Output] = [] if custom is None else [ev.CustomOutputs(custom)]
    info = dig(frame, "databricks_output", "trace", "info")
    trace_id = (
        text_at(info, "trace_id")
        or text_at(info, "request_id")
        or text_at(frame, "trace_id")
        or text_at(frame, "metadata", "trace_id")
    )
    if trace_id and trace_id != _NO_TRACE:
        experiment = text_at(info, "trace_location", "mlflow_experiment", "experiment_id")
        events.append(ev.Traced(trace_id, experiment or text_at(info, "experiment_id")))
        if info:
            events.append(ev.TraceAttached(frame["databricks_output"]["trace"]))
    return events


def error_in(frame: dict[str, Any]) -> Any:
    """The error that a frame or an answer reports, if it does."""
    if error := frame.get("error") or dig(frame.get("databricks_output"), "error"):
        return error
    is_error = frame.get("type") in ("error", "response.error") or frame.get("object") == "error"
    return frame if is_error or ("error_code" in frame and "message" in frame) else None
