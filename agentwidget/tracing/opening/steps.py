"""A run's tool calls and their times, from the spans of its models and its tools."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ...backends.formats.common_fields import arguments_of
from ...backends.formats.content import plain_text
from ...conversation.parts import Call, Part, Text
from ...transport.json_access import decoded, dig, text_at
from ..waterfall import Span
from .payloads import answer_in, conversation_of, given_in, last_turn_of


def outside(
    tree: Sequence[tuple[Span, int]], is_closed: Callable[[Span], bool]
) -> Iterator[tuple[int, Span]]:
    """The spans that are within no closed one, with their positions."""
    closed_at = None
    for at, (span, depth) in enumerate(tree):
        if closed_at is None or depth <= closed_at:
            closed_at = depth if is_closed(span) else None
            yield at, span


def steps_among(tree: Sequence[tuple[Span, int]]) -> list[Span]:
    """The models and tools, by time. What goes on within one of them is its own affair."""
    steps = (span for _, span in outside(tree, _is_step) if _is_step(span))
    return sorted(steps, key=lambda span: span.start)


def _is_step(span: Span) -> bool:
    """Whether it is a tool's or a model's. The Agents SDK's empty wrapper of a model's is not."""
    return span.kind == "tool" or (span.kind == "model" and span.inputs not in (None, "null"))


def shown_to(model: Span) -> list[Any]:
    given = given_in(decoded(model.inputs), is_agent=True)
    return given.messages if given else []


def with_steps(said: Sequence[Part], steps: Sequence[Span], *, resumes: bool) -> list[Part]:
    """What the agent said, with the calls that only its spans show, and with each call's times."""
    tools = [span for span in steps if span.kind == "tool"]
    if any(isinstance(part, Call) for part in said):
        return _timed(said, tools)
    models = [span for span in steps if span.kind == "model"]
    made, last = _made_by(models, resumes=resumes)
    parts = _timed([part for _, part in made], tools)
    timed = [*zip((at for at, _ in made), parts, strict=True)]
    timed += [(tool.start, _call_of(tool)) for tool in tools]
    work = [part for _, part in sorted(timed, key=lambda pair: pair[0])]
    # The model's own answer has its reasoning too.
    if not said or (_texts(last) and _texts(said) == _texts(last)):
        return [*work, *last]
    on_the_way = _texts(work)
    return [*work, *(p for p in said if not (isinstance(p, Text) and p.text in on_the_way))]


def _made_by(
    models: Sequence[Span], *, resumes: bool
) -> tuple[list[tuple[float, Part]], Sequence[Part]]:
    """The answers that call tools, with the results that later requests hold; and the last one."""
    made: list[tuple[float, Part]] = []
    waiting: dict[str, int] = {}
    last: Sequence[Part] = ()
    for model in models:
        is_first = resumes and model is models[0]
        turns = conversation_of(last_turn_of(shown_to(model))).turns if waiting or is_first else ()
        for call in reversed([call for turn in turns for call in turn.tool_calls if call.returned]):
            if (at := waiting.pop(call.id, None)) is not None:
                made[at] = made[at][0], call
            elif is_first:
                made.insert(0, (0, call))
        last = answer_in(decoded(model.outputs)).parts
        if ids := {part.id for part in last if isinstance(part, Call)}:
            # A framework's autologging and its client's may each record the one answer.
            for part in () if ids <= waiting.keys() else last:
                waiting |= {part.id: len(made)} if isinstance(part, Call) else {}
                made.append((model.end or model.start, part))
            last = ()
    return made, last


def _timed(parts: Sequence[Part], tools: list[Span]) -> list[Part]:
    """The parts with each call's times. Its span leaves `tools`, by arguments or else by name."""
    timed = list(parts)
    by_name: dict[str, list[tuple[Span, Call]]] = {}
    for tool in tools:
        by_name.setdefault(tool.name, []).append((tool, _call_of(tool)))
    for is_exact in (True, False):
        for at, call in enumerate(timed):
            if not isinstance(call, Call) or call.started_at:
                continue
            left = by_name.get(call.name, [])
            fits = (p for p in left if not is_exact or p[1].arguments == call.arguments)
            if pair := next(fits, None):
                left.remove(pair)
                timed[at] = _joined(call, pair[1])
    tools[:] = [tool for left in by_name.values() for tool, _ in left]
    return timed


def _joined(call: Call, ran: Call) -> Call:
    """The call with its span's times and result. The Agents SDK's waiting call has no output."""
    call = replace(call, started_at=ran.started_at, ended_at=ran.ended_at)
    if call.returned or ran.output is None:
        return replace(call, failed=call.failed or (call.returned and ran.failed))
    return replace(call, output=ran.output, returned=True, failed=ran.failed)


def _call_of(tool: Span) -> Call:
    arguments, output = arguments_of(decoded(tool.inputs)), decoded(tool.outputs)
    id = text_at(output, "tool_call_id")  # LangChain records the message that holds the result.
    output = tool.error if tool.failed else plain_text(dig(output, "content")) if id else output
    return Call(
        key="",
        id=id or f"call_{tool.id}",
        name=tool.name,
        arguments=arguments,
        proposed_arguments=arguments,
        output=output,
        returned=tool.status in ("ok", "error"),
        failed=tool.failed,
        started_at=tool.start,
        ended_at=tool.end,
    )


def _texts(parts: Sequence[Part]) -> list[str]:
    return [part.text for part in parts if isinstance(part, Text) and part.kind == "text"]
