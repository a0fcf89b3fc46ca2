"""A run as spans by the client's own clock, for when it has no trace."""

from __future__ import annotations

import time
from collections.abc import Iterable

from ..conversation import events as ev
from ..conversation.parts import Call
from ..conversation.state import TurnState
from .waterfall import Span


def client_spans(
    turn: TurnState, number: int, entries: Iterable[tuple[float, ev.Event]]
) -> list[Span]:
    """What the client saw of a run, given its events: waiting, reasoning, answering and calls."""
    run = turn.runs[number]
    is_last = run is turn.runs[-1]
    is_running = is_last and turn.status == "running"
    sent = [
        {"name": call.name, "arguments": call.arguments} for call in turn.calls_with(run.decided)
    ]
    root = Span(
        id="run",
        parent=None,
        name="Resume" if run.decided else "Prompt",
        type="AGENT",
        start=run.started_at,
        end=None if is_running else run.ended_at,
        failed=is_last and turn.status == "failed",
        inputs=sent or turn.prompt,
        error=turn.error if is_last else None,
    )
    calls = {call.id: _call_span(call, run.started_at) for call in turn.calls_with(run.carried)}
    spans, quiet_since = [root, *calls.values()], run.started_at
    words: Span | None = None
    for at, event in entries:
        match event:
            case ev.TextDelta() | ev.TextDone() | ev.ReasoningDelta() | ev.ReasoningDone():
                name = "Answer" if isinstance(event, ev.TextDelta | ev.TextDone) else "Reasoning"
                if words is None or words.name != name:
                    spans += _waiting(quiet_since, at)
                    spans.append(words := Span("", "run", name, "LLM", at, at, outputs=[]))
                words.end = at
                if isinstance(event, ev.TextDone | ev.ReasoningDone):
                    words.outputs, words = [event.text], None
                else:
                    words.outputs.append(event.text)
            case ev.ToolCalled() | ev.ApprovalRequested():
                if event.id not in calls:
                    spans += _waiting(quiet_since, at)
                    calls[event.id] = _call_span(event, at)
                    spans.append(calls[event.id])
                words = None
            case ev.ToolReturned() if call := calls.pop(event.id, None):
                call.end, call.outputs, call.failed = at, event.output, event.failed
                words = None
            case ev.TokensUsed():
                before = root.tokens or (0, 0)
                root.tokens = (before[0] + event.input, before[1] + event.output)
                continue
            case _:
                continue
        quiet_since = at
    if is_running:
        spans.append(Span("", "run", "Waiting", "WAIT", quiet_since, time.time()))
    elif len(spans) == 1:
        spans += _waiting(quiet_since, root.end or quiet_since)
    for call in calls.values():  # Left waiting for a decision, or cut off.
        call.end = root.end
    for position, span in enumerate(spans[1:], 1):
        span.id = str(position)
        if span.type == "LLM":
            span.outputs = "".join(span.outputs)
    answers = (span.outputs for span in spans if (span.name, span.type) == ("Answer", "LLM"))
    root.outputs = "\n\n".join(answers) or None
    return spans


def _call_span(call: Call | ev.ToolCalled | ev.ApprovalRequested, at: float) -> Span:
    return Span("", "run", call.name, "TOOL", at, None, inputs=call.arguments)


def _waiting(since: float, until: float) -> list[Span]:
    is_noticeable = until - since >= 0.005
    return [Span("", "run", "Waiting", "WAIT", since, until)] if is_noticeable else []
