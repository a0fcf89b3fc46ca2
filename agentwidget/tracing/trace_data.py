"""Reads traces in the forms that MLflow's routes and versions give them. No I/O."""

from __future__ import annotations

import base64
import contextlib
import json
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..transport.json_access import decoded, dig, items, number_at, text_at

SESSION_KEY = "mlflow.trace.session"
_SUMMARY_S = 6.0
_INFO_FIELDS = (
    *("trace_location", "request_time", "state", "request_preview", "response_preview"),
    *("client_request_id", "trace_metadata", "tags", "assessments"),
)
_SPAN_FIELDS = (
    *("trace_id", "span_id", "parent_span_id", "name"),
    *("start_time_unix_nano", "end_time_unix_nano"),
)


@dataclass(frozen=True)
class TraceInfo:
    """A trace's summary. Times are epoch seconds on the agent's clock; `end` is None if open."""

    id: str
    experiment: str | None
    start: float
    end: float | None
    session: str | None
    inputs: str
    """The beginning of the root span's inputs, as JSON, and MLflow's preview of them."""
    tokens: tuple[int, int] | None
    raw: dict[str, Any]

    @classmethod
    def read(cls, data: Any, id: str | None = None) -> TraceInfo | None:
        if not isinstance(data, dict) or not (id := id or text_at(data, "trace_id")):
            return None
        start = length = 0.0
        with contextlib.suppress(KeyError, TypeError, ValueError, AttributeError):
            start = datetime.fromisoformat(data["request_time"].replace("Z", "+00:00")).timestamp()
            length = float(data.get("execution_duration", "0").removesuffix("s"))
            length = length or data["execution_duration_ms"] / 1000
        metadata = dig(data, "trace_metadata")
        inputs = (text_at(metadata, "mlflow.traceInputs"), text_at(data, "request_preview"))
        return cls(
            id=id,
            experiment=text_at(data, "trace_location", "mlflow_experiment", "experiment_id"),
            start=start,
            end=None if data.get("state") == "IN_PROGRESS" else start + length,
            session=text_at(metadata, SESSION_KEY),
            inputs="\n".join(filter(None, inputs)),
            tokens=tokens_of(dig(metadata, "mlflow.trace.tokenUsage")),
            raw=data,
        )

    @property
    def span_count(self) -> int | None:
        """How many spans it has in all, if the agent's own summary says so."""
        sizes = decoded(dig(self.raw, "trace_metadata", "mlflow.trace.sizeStats"))
        return number_at(sizes, "num_spans")

    @property
    def has_spans_in_store(self) -> bool:
        """Whether its spans go to MLflow's database one by one, rather than to a file at once."""
        return text_at(self.raw, "tags", "mlflow.trace.spansLocation") == "TRACKING_STORE"

    @property
    def is_final(self) -> bool:
        """Whether no later summary will come. MLflow makes its own until it has the agent's."""
        if self.end is None:
            return False
        is_awaited = self.has_spans_in_store and self.span_count is None
        return not is_awaited or time.time() > self.end + _SUMMARY_S


@dataclass(frozen=True)
class TraceData:
    """A whole trace. `spans` are as MLflow's `Span.to_dict` gives them, with JSON attributes."""

    info: TraceInfo
    spans: list[Any]

    @classmethod
    def inline(cls, trace: Any) -> TraceData | None:
        """A trace that came with the answer, as Model Serving's do."""
        info = TraceInfo.read(dig(trace, "info"), text_at(trace, "info", "request_id"))
        spans = items(trace, "data", "spans")
        return cls(info, spans) if info and spans else None

    @property
    def is_whole(self) -> bool:
        """Whether every span is there. MLflow stores the spans and the summary in any order."""
        if (count := self.info.span_count) is not None:
            return len(self.spans) >= count
        return self.info.is_final

    def to_dict(self) -> dict[str, Any]:
        """What MLflow's `Trace.from_dict` takes."""
        info = dict(self.info.raw)
        if "request_id" not in info:  # Which marks the traces of MLflow 2.
            info = {name: value for name, value in info.items() if name in _INFO_FIELDS}
            info["trace_id"] = self.info.id
            if self.info.end is not None:
                info["execution_duration_ms"] = round((self.info.end - self.info.start) * 1000)
        return {"info": info, "data": {"spans": self.spans}}


def tokens_of(attribute: Any) -> tuple[int, int] | None:
    usage = decoded(attribute)
    sent, received = (dig(usage, name) or 0 for name in ("input_tokens", "output_tokens"))
    is_count = isinstance(sent, int) and isinstance(received, int) and sent + received > 0
    return (sent, received) if is_count else None


def from_otlp(span: Any, trace_id: str) -> dict[str, Any]:
    """A span from Unity Catalog, in the form that the other stores give."""
    attributes = {name: json.dumps(value) for name, value in _pairs(span, "attributes").items()}
    events = [
        {
            "name": dig(event, "name"),
            "time_unix_nano": dig(event, "time_unix_nano"),
            "attributes": _pairs(event, "attributes"),
        }
        for event in items(span, "events")
    ]
    return {
        **{name: dig(span, name) for name in _SPAN_FIELDS},
        "status": {
            "code": text_at(span, "status", "code") or "STATUS_CODE_UNSET",
            "message": text_at(span, "status", "message") or "",
        },
        "attributes": attributes | {"mlflow.traceRequestId": json.dumps(trace_id)},
        "events": events,
    }


def span_id(encoded: Any) -> str | None:
    """The id in hexadecimal, as MLflow shows it. Most routes give eight bytes in base64."""
    if not isinstance(encoded, str) or not encoded:
        return None
    if len(encoded) == 12 and encoded.endswith("="):
        with contextlib.suppress(ValueError):
            return base64.b64decode(encoded).hex()
    return encoded.removeprefix("0x")[:64]


def _pairs(holder: Any, key: str) -> dict[str, Any]:
    return {str(dig(pair, "key")): _plain(dig(pair, "value")) for pair in items(holder, key)}


def _plain(value: Any) -> Any:
    match value:
        case {"kvlist_value": pairs}:
            return _pairs(pairs, "values")
        case {"array_value": array}:
            return [_plain(item) for item in items(array, "values")]
        case {"int_value": number}:  # Protobuf's JSON writes 64-bit numbers as text.
            return decoded(number)
    return next(iter(value.values()), None) if isinstance(value, dict) else None
