"""Reads Responses events and answers, as MLflow agents really send them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..conversation import events as ev
from ..transport.shapes import dig, items, text_at
from .fields import arguments_of, error_in, has_riders, riders, tokens_used, tool_result
from .prose import Prose, citation, plain_text

_REASONING_DELTAS = (
    "response.reasoning_summary_text.delta",
    "response.reasoning_text.delta",
    "response.reasoning.delta",
)
_ENDINGS = ("response.completed", "responses.completed", "response.failed", "response.incomplete")
_FAILED = ("failed", "incomplete", "cancelled")
_SAID_AGAIN_LATER = {
    "response.created",
    "response.queued",
    "response.in_progress",
    "response.output_item.added",
    "response.content_part.added",
    "response.content_part.done",
    "response.output_text.done",
    "response.function_call_arguments.delta",
    "response.function_call_arguments.done",
    "response.reasoning_summary_part.added",
    "response.reasoning_summary_part.done",
    "response.reasoning_summary_text.done",
    "response.reasoning_text.done",
}
_PLAIN_DELTA_KEYS = frozenset(
    {"type", "item_id", "delta", "content_index", "output_index", "logprobs"}
    | {"sequence_number", "response_id"}
)


class ResponsesReader:
    def __init__(self) -> None:
        self.error: Any = None
        self._prose = Prose()
        self._items_done = 0

    def frame(self, frame: Any) -> Iterator[ev.Event]:
        if not isinstance(frame, dict):
            return iter([ev.Unknown(frame)])
        if frame.get("type") == "response.output_text.delta" and frame.keys() <= _PLAIN_DELTA_KEYS:
            id = frame.get("item_id")
            return self._prose.delta(frame.get("delta"), id if type(id) is str else None)
        return self._other(frame)

    def _other(self, frame: dict[str, Any]) -> Iterator[ev.Event]:
        kind, id = text_at(frame, "type"), text_at(frame, "item_id")
        error = error_in(frame)
        self.error = self.error or error
        if kind == "response.output_text.delta":
            yield from self._prose.delta(frame.get("delta"), id)
        elif kind == "response.output_item.done":
            self._items_done += 1
            yield from self.item(frame.get("item"))
        elif kind == "function_call_output":
            yield from self.item(frame)
        elif kind in _REASONING_DELTAS:
            yield ev.ReasoningDelta(text_at(frame, "delta") or "", id)
        elif kind == "response.output_text.annotation.added":
            yield citation(frame.get("annotation")) or ev.Unknown(frame)
        elif kind in _ENDINGS:
            yield from self._model_call_ended(kind, frame.get("response"))
        elif kind == "response.resumed":
            yield from self.flush()
            yield ev.Restarted()
            if moved_to := text_at(frame, "conversation_id"):
                yield ev.Moved(moved_to)
        elif kind not in _SAID_AGAIN_LATER and not error and (kind or not has_riders(frame)):
            yield ev.Unknown(frame)
        yield from riders(frame)

    def _model_call_ended(self, kind: str | None, response: Any) -> Iterator[ev.Event]:
        """Not the end of the run: the OpenAI Agents template sends one for each model call."""
        if isinstance(response, dict):
            yield from self.answer(response if not self._items_done else response | {"output": []})
        if kind in ("response.failed", "response.incomplete"):
            self.error = self.error or kind.replace(".", " ")
        self._items_done = 0

    def answer(self, body: Any) -> Iterator[ev.Event]:
        """A whole response."""
        if not isinstance(body, dict):
            self.error = "its answer is not a Responses object"
            return
        for item in items(body, "output"):
            yield from self.item(item)
        yield from tokens_used(body.get("usage"))
        yield from riders(body)
        self.error = self.error or error_in(body)
        if body.get("status") in _FAILED:
            reason = text_at(body, "incomplete_details", "reason") or "no reason was given"
            self.error = self.error or f"the answer is {body['status']}: {reason}"

    def is_answer(self, body: Any) -> bool:
        if not isinstance(body, dict):
            return False
        is_over = body.get("status") in ("completed", *_FAILED)
        return is_over or isinstance(body.get("output"), list) or bool(error_in(body))

    def flush(self) -> Iterator[ev.Event]:
        return self._prose.flush()

    def item(self, item: Any) -> Iterator[ev.Event]:
        kind, id = text_at(item, "type"), text_at(item, "id")
        call_id, name = text_at(item, "call_id") or id or "", text_at(item, "name") or "tool"
        arguments = arguments_of(dig(item, "arguments"))
        if kind in ("message", None) and dig(item, "role") in ("assistant", None):
            if dig(item, "content") is None:
                yield ev.Unknown(item)
            else:
                yield from self._prose.message(item["content"], id)
        elif kind == "reasoning":
            yield from self._prose.message([item], id)
        elif kind == "function_call":
            yield ev.ToolCalled(call_id, name, arguments)
        elif kind == "function_call_output":
            yield from self.flush()
            yield tool_result(call_id, plain_text(item.get("output")))
        elif kind == "mcp_approval_request":
            server = text_at(item, "server_label")
            about = f"On the MCP server {server}." if server else None
            yield ev.ApprovalRequested(
                id or "", name, arguments, ("approve", "reject"), about, wire=item
            )
        elif kind == "mcp_call":
            call_id, error = text_at(item, "approval_request_id") or call_id, item.get("error")
            yield ev.ToolCalled(call_id, name, arguments)
            yield ev.ToolReturned(call_id, error or item.get("output"), bool(error))
        else:
            yield ev.Unknown(item)
