"""Reads one trace as a run: its prompt, the history that it was sent, and what came of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...conversation import events as ev
from ...conversation.parts import Part
from ...conversation.state import TurnState
from ...transport.json_access import decoded, dig, items, text_at
from ..trace_data import TraceData, TraceInfo
from ..waterfall import Span, in_tree_order, seconds, trace_spans
from .pauses import PYDANTIC_STREAM, gates_in
from .payloads import answer_in, conversation_of, given_in, levels_of, transcript_in
from .steps import outside, shown_to, steps_among, with_steps

_THREADS = (
    *(("custom_inputs", "thread_id"), ("custom_inputs", "session_id")),
    *(("context", "conversation_id"), ("thread_id",), ("session_id",), ("conversation_id",)),
)
_USERS = (("context", "user_id"), ("custom_inputs", "user_id"), ("actor",), ("user_id",))
_MOST_TRIED = 20

_Tree = Sequence[tuple[Span, int]]


@dataclass(frozen=True)
class TracedRun:
    """A run as its trace shows it.

    Attributes:
        first_chunk: When it began to stream, if it did.
        inputs: The request, and `messages` those in it.
        turns: The turns that it was sent. The last is its own, as far as that had come.
        resumes: Whether it carries on a turn, rather than begins one.
        answer: What it gave back. `parts` has that too, with the calls that only spans show.
        is_cumulative: Whether `parts` also has what the turn's earlier runs said.
        threads: The ids that the request gives its conversation, and `users` its user.
    """

    info: TraceInfo
    start: float
    first_chunk: float | None
    end: float
    inputs: Any
    messages: Sequence[Any]
    instructions: Sequence[ev.Instructed]
    turns: Sequence[TurnState]
    resumes: bool
    answer: TurnState
    parts: Sequence[Part]
    is_cumulative: bool
    gates: Sequence[ev.ApprovalRequested]
    ending: ev.Ended
    threads: Sequence[str]
    users: Sequence[str]

    @property
    def prompts(self) -> list[str]:
        return [turn.prompt for turn in self.turns]


def run_in(data: TraceData) -> TracedRun | None:
    """The run of the outermost span that was given a prompt; None if there is none."""
    tree = list(in_tree_order(trace_spans(data.spans)))
    for at in itertools.islice(_candidates(tree), _MOST_TRIED):
        span, depth = tree[at]
        end = next((n for n in range(at + 1, len(tree)) if tree[n][1] <= depth), len(tree))
        if run := _read(data.info, tree[0][0], span, tree[at + 1 : end]):
            return run
    return None


def _candidates(tree: _Tree) -> Iterator[int]:
    """The positions of the spans that may have a prompt: no tool's or retriever's query is one."""
    return (at for at, span in outside(tree, _is_lookup) if span.inputs and not _is_lookup(span))


def _is_lookup(span: Span) -> bool:
    return span.kind in ("tool", "retrieval")


def _read(info: TraceInfo, root: Span, span: Span, within: _Tree) -> TracedRun | None:
    spans, steps = [span, *(each for each, _ in within)], steps_among(within)
    models = [step for step in steps if step.kind == "model"]
    is_agent = span.type == "AGENT" or span.kind == "model" or bool(models)
    inputs = decoded(span.inputs)
    # Of Pydantic AI's streams MLflow keeps only a repr, so there the model's span has the answer.
    outputs = None if span.name.startswith(PYDANTIC_STREAM) else decoded(span.outputs)
    if (given := given_in(inputs, is_agent=is_agent)) is None:
        return None
    answer = answer_in(outputs, is_stream=bool(_chunks(span)))
    has_failed = root.failed or span.failed or info.raw.get("state") == "ERROR"
    if given.is_guess and not (answer.parts or is_agent or has_failed):
        return None
    sent = conversation_of(given.messages)
    resumes = given.resumes or not sent.turns or bool(sent.turns[-1].parts)
    transcript = transcript_in(outputs)
    if has_failed and not answer.parts:  # Only what it had streamed is left.
        chunks = next(filter(None, (_chunks(each) for each in spans if each.failed)), [])
        answer = answer_in(chunks, is_stream=True)
    parts = with_steps(answer.parts, steps, resumes=resumes)
    # A plain function's model may be shown examples, which would pass for earlier turns.
    has_memory = models and (span.type == "AGENT" or not sent.turns)
    remembered = transcript or (shown_to(models[0]) if has_memory else [])
    gates = [] if has_failed else gates_in(parts, spans)
    error = next((each.error for each in (root, *spans) if each.failed and each.error), None)
    if has_failed or answer.error:
        ending = ev.Ended("failed", error or answer.error or "The trace failed.", reached=True)
    else:
        status: ev.Status = "stopped" if info.end is None else "completed"
        ending = ev.Ended("interrupted" if gates else status, reached=True)
    return TracedRun(
        info=info,
        start=root.start,
        first_chunk=min(_chunk_times(spans), default=None),
        end=root.end or info.end or root.start,
        inputs=inputs,
        messages=given.messages,
        instructions=sent.instructions,
        turns=_fullest(sent.turns, remembered),
        resumes=resumes,
        answer=answer,
        parts=parts,
        is_cumulative=bool(transcript),
        gates=gates,
        ending=ending,
        threads=[*_named(inputs, _THREADS), *_pydantic_threads(outputs, models)],
        users=[
            *_named(info.raw, [("trace_metadata", "mlflow.trace.user")]),
            *_named(inputs, _USERS),
        ],
    )


def _fullest(sent: Sequence[TurnState], remembered: Sequence[Any]) -> Sequence[TurnState]:
    """The turns that were sent, or those in the state of an agent that keeps the history."""
    known = conversation_of(remembered).turns if len(sent) <= 1 else ()
    return known if known and (not sent or known[-1].prompt == sent[-1].prompt) else sent


def _chunks(span: Span) -> list[Any]:
    chunks = (dig(e, "attributes", "mlflow.chunk.value") for e in items(span.stored, "events"))
    return [decoded(chunk) for chunk in chunks if chunk is not None]


def _chunk_times(spans: Sequence[Span]) -> Iterator[float]:
    for event in (event for span in spans for event in items(span.stored, "events")[:1]):
        is_chunk = (text_at(event, "name") or "").startswith(("mlflow.chunk.", "new_token"))
        if is_chunk and (at := seconds(event.get("time_unix_nano"))):
            yield at


def _named(inputs: Any, paths: Sequence[tuple[str, ...]]) -> list[str]:
    return [id for fields in levels_of(inputs) for path in paths if (id := text_at(fields, *path))]


def _pydantic_threads(outputs: Any, models: Sequence[Span]) -> list[str]:
    messages = items(outputs, "_state", "message_history")
    if not messages and models and "conversation_id" in str(models[0].inputs):
        messages = items(decoded(models[0].inputs), "messages")
    return [id for each in reversed(messages) if (id := text_at(each, "conversation_id"))][:1]
