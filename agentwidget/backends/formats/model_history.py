"""The conversation so far, for a model whose tools run in the kernel."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from msgspec.structs import replace

from ...conversation.file import File
from ...conversation.parts import Call
from ...conversation.state import TurnState
from ..base import Request
from ..file_parts import PartWriter, chat_part, goes_as_text, left_out, responses_part
from . import history
from .history import Message
from .steps import Step, steps_of
from .tool_results import RESULT_CHARS, pictures_message, with_pictures


def chat_steps(request: Request, model: str) -> list[Message]:
    messages, used = request.system_messages, set[str]()
    for step in _conversation(request, model, chat_part):
        if not isinstance(step, Step):
            messages.append(step)
            continue
        echo, calls = step.echo, [(call, history.call_id(call, used)) for call in step.calls]
        message: Message = {"role": "assistant", **echo.fields}
        text = [{"type": "text", "text": step.text, **echo.text_fields}] if step.text else []
        if echo.blocks or (text and echo.text_fields):
            message["content"] = [*echo.blocks, *text]
        elif text:  # Claude refuses an empty one.
            message["content"] = step.text
        if calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": _function(call)}
                | echo.call_fields.get(call.id, {})
                for call, id in calls
            ]
        messages.append(message)
        messages += [{"role": "tool", "tool_call_id": id, "content": _result(c)} for c, id in calls]
        messages += pictures_message([f for call in step.calls for f in call.files], chat_part)
    return messages


def responses_steps(request: Request, model: str) -> list[Message]:
    items, used = request.system_messages, set[str]()
    for step in _conversation(request, model, responses_part):
        items += _items(step, request, used) if isinstance(step, Step) else [step]
    return items + [history.approval_response(c) for c in request.decided if history.is_mcp(c)]


def _items(step: Step, request: Request, used: set[str]) -> Iterator[Message]:
    own = [(call, history.call_id(call, used)) for call in step.calls if not history.is_mcp(call)]
    calls = [{"type": "function_call", "call_id": id, **_function(call)} for call, id in own]
    made = {call.id: item for (call, _), item in zip(own, calls, strict=True)}
    echoed = [str(i.get("call_id")) for i in step.echo.items if i.get("type") == "function_call"]
    if step.echo.items and echoed == list(made):
        yield from (item | made.get(str(item.get("call_id")), {}) for item in step.echo.items)
    else:
        yield from [{"role": "assistant", "content": step.text}] if step.text else ()
        yield from calls
    for call, id in own:
        output = with_pictures(_result(call), call.files, responses_part)
        yield {"type": "function_call_output", "call_id": id, "output": output}
    for call in filter(history.is_mcp, step.calls):
        for item in history.call_items(call, history.call_id(call, used), request):
            is_stored = item["type"] == "function_call"
            yield {key: value for key, value in item.items() if not (is_stored and key == "id")}


def _conversation(request: Request, model: str, write_part: PartWriter) -> list[Message | Step]:
    """The prompts, and the answers to each."""
    said: list[Message | Step] = []
    asked_at = 0
    for before, turn in itertools.pairwise([None, *request.turns_to_send]):
        assert turn is not None
        if not (before and _goes_on(before, turn)):
            asked_at = len(said)
        elif isinstance(said[-1], Step) and not said[-1].calls:
            said.pop()  # The answer that broke off.
        if prompt := history.prompt_of(turn, write_part):
            said[asked_at : asked_at + 1] = prompt
        said += steps_of(_without_refused(turn), model)
    return said


def _without_refused(turn: TurnState) -> TurnState:
    """A model that failed after a tool's picture may be one that takes none."""
    last = turn.parts[-1] if turn.parts else None
    if turn.status != "failed" or not isinstance(last, Call):
        return turn
    parts = [
        replace(part, files=tuple(map(_unless_picture, part.files)))
        if isinstance(part, Call)
        else part
        for part in turn.parts
    ]
    return replace(turn, parts=tuple(parts))


def _unless_picture(file: File) -> File:
    return file if goes_as_text(file) else left_out(file, "the request with it failed")


def _goes_on(before: TurnState, turn: TurnState) -> bool:
    """A retry goes on from the tools' results. Asked again, the model would call them again."""
    is_unfinished = before.status in ("failed", "stopped")
    has_results = any(call.returned and not call.hosted for call in before.tool_calls)
    is_retry = turn.retries is not None and turn.content == before.content
    return is_retry and is_unfinished and has_results


def _function(call: Call) -> Message:
    """A name that the model made up may be one that its server refuses."""
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.name)[:64]
    return {"name": name, "arguments": history.arguments_text(call)}


def _result(call: Call) -> str:
    if not (call.returned or call.may_have_run):
        return "This call was not run."
    text = history.output_text(call)
    if (rest := len(text) - RESULT_CHARS) > 0:
        return f"{text[:RESULT_CHARS]}\n[{rest} more characters were cut off.]"
    return text
