"""Lays out a run as spans: its trace's, or else the client's own timings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import Struct

from ..conversation.secrets import Secrets
from ..render.truncate import Clip, optional_clip, shortened
from ..transport.json_access import decoded, dig, items, text_at
from .trace_data import span_id, tokens_of

MOST_SPANS = 5_000
_LONGEST_NAME = 120
_LONGEST_VALUE = 100_000

SpanStatus = Literal["ok", "error", "paused", "running"]
Kind = Literal["model", "tool", "retrieval", "other"]
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("LLM", "CHAT_MODEL"), "model"),
    **dict.fromkeys(("RETRIEVER", "RERANKER", "EMBEDDING"), "retrieval"),
    "TOOL": "tool",
}


class SpanRow(Struct):
    """A span as a bar. Times are seconds from the beginning of the first.

    `is_cause` marks a span that failed though none within it did.
    """

    id: str
    parent: str | None
    depth: int
    name: str
    type: str
    start: float
    end: float
    status: SpanStatus
    tokens: tuple[int, int] | None
    kind: Kind
    is_cause: bool


class Waterfall(Struct):
    """One run's spans in tree order."""

    run: int
    source: Literal["trace", "client"]
    note: str | None
    duration: float
    left_out: int
    spans: list[SpanRow]


class Timeline(Struct):
    """A turn's waterfalls. `is_arriving` says that more spans are expected soon."""

    runs: list[Waterfall]
    is_arriving: bool


class SpanDetails(Struct):
    """What went into a span and came out of it."""

    inputs: Clip | None
    outputs: Clip | None
    error: Clip | None


@dataclass(slots=True)
class Span:
    """A step of a run. Times are epoch seconds. `inputs` and `outputs` may be JSON text."""

    id: str
    parent: str | None
    name: str
    type: str
    start: float
    end: float | None
    failed: bool = False
    tokens: tuple[int, int] | None = None
    inputs: Any = None
    outputs: Any = None
    error: str | None = None
    interrupt: str | None = None
    """How LangGraph worded the pause that ended it. MLflow records that as a failure."""
    stored: Any = None

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.type, "other")

    @property
    def status(self) -> SpanStatus:
        if self.failed or self.interrupt:
            return "error" if self.failed else "paused"
        return "running" if self.end is None else "ok"

    def details(self, secrets: Secrets) -> SpanDetails:
        shown = secrets.hide((decoded(self.inputs), decoded(self.outputs), self.error))
        return SpanDetails(*(optional_clip(value, _LONGEST_VALUE) for value in shown))


def lay_out(
    spans: Sequence[Span], room: int, run: int, source: Literal["trace", "client"], note: str | None
) -> Waterfall:
    """The waterfall of the first `room` spans."""
    origin = min((span.start for span in spans), default=0.0)
    last = max((span.end or span.start for span in spans), default=0.0)
    ordered = list(in_tree_order(spans))
    above_failures: set[str | None] = set()
    for span, depth in reversed(ordered):
        if depth and (span.failed or span.id in above_failures):
            above_failures.add(span.parent)
    rows = [
        SpanRow(
            id=span.id,
            parent=span.parent if depth else None,
            depth=depth,
            name=shortened(span.name, _LONGEST_NAME),
            type=shortened(span.type, _LONGEST_NAME),
            start=round(span.start - origin, 6),
            end=round(max(span.end or last, span.start) - origin, 6),
            status=span.status,
            tokens=span.tokens,
            kind=span.kind,
            is_cause=span.failed and span.id not in above_failures,
        )
        for span, depth in ordered[:room]
    ]
    return Waterfall(run, source, note, round(last - origin, 6), len(spans) - len(rows), rows)


def in_tree_order(spans: Sequence[Span]) -> Iterator[tuple[Span, int]]:
    """Each span with its depth. One whose parent is missing, or below it, becomes a root."""
    ordered = sorted(spans, key=lambda span: span.start)
    ids = {span.id for span in spans}
    children: dict[str | None, list[Span]] = defaultdict(list)
    for span in ordered:
        children[span.parent if span.parent in ids else None].append(span)
    seen: set[int] = set()
    for root in (*children[None], *ordered):
        stack = [(root, 0)]
        while stack:
            span, depth = stack.pop()
            if id(span) not in seen:
                seen.add(id(span))
                yield span, depth
                stack += [(child, depth + 1) for child in reversed(children.pop(span.id, []))]


def trace_spans(stored: Iterable[Any]) -> list[Span]:
    """Reads spans in MLflow 3's form, or in MLflow 2's, which older endpoints still return."""
    return [
        _trace_span(span, position, start)
        for position, span in enumerate(stored)
        if (start := seconds(dig(span, "start_time_unix_nano") or dig(span, "start_time")))
    ]


def _trace_span(span: dict[str, Any], position: int, start: float) -> Span:
    attributes = span.get("attributes")
    status = text_at(span, "status", "code") or text_at(span, "status_code") or ""
    raised = (dig(e, "attributes") for e in items(span, "events") if dig(e, "name") == "exception")
    exception = next(raised, None)
    error = text_at(span, "status", "message") or text_at(span, "status_message")
    error = error or text_at(exception, "exception.message") or None
    # LangGraph raises to pause, and to hand over to an outer graph.
    kind = text_at(exception, "exception.type") or ""
    is_pause = kind.endswith("GraphInterrupt")
    return Span(
        id=span_id(span.get("span_id") or dig(span, "context", "span_id")) or str(position),
        parent=span_id(span.get("parent_span_id") or span.get("parent_id")),
        name=text_at(span, "name") or "span",
        type=str(decoded(dig(attributes, "mlflow.spanType")) or "UNKNOWN"),
        start=start,
        end=seconds(span.get("end_time_unix_nano") or span.get("end_time")),
        failed=status.endswith("ERROR") and not (is_pause or kind.endswith("ParentCommand")),
        tokens=tokens_of(dig(attributes, "mlflow.chat.tokenUsage")),
        inputs=dig(attributes, "mlflow.spanInputs"),
        outputs=dig(attributes, "mlflow.spanOutputs"),
        error=None if is_pause else error,
        interrupt=(error or kind) if is_pause else None,
        stored=span,
    )


def seconds(nanoseconds: Any) -> float | None:
    number = decoded(nanoseconds)
    return number / 1e9 if type(number) is int and 0 < number < 2**64 else None
