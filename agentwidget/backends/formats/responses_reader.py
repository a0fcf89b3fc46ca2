"""Reads Responses events and answers, as models and MLflow agents send them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.embedded_files import file_in, files_in, mention
from ...conversation.file import File
from ...conversation.logins import CONSENT_ITEM
from ...transport.failures import run_failure
from ...transport.json_access import dig, has_content, items, number_at, text_at
from .common_fields import METADATA_FIELDS, error_in, has_metadata, metadata_events, tokens_used
from .content import annotations_of, citation, text_of
from .echo import Echo, responses_echo
from .endings import task_paused
from .frame_reader import Path, Pattern
from .reader import Reader
from .responses_items import RESULT_ITEM_FIELDS, ToolItems, is_call, is_result
from .responses_progress import ItemProgress, kind_of

_ENDINGS = {
    **dict.fromkeys(("response.completed", "responses.completed", "response.done"), "completed"),
    "response.failed": "failed",
    "response.incomplete": "incomplete",
}
_FAILED = ("failed", "incomplete", "cancelled")
_TEXT = ("output_text", "refusal", "audio.transcript")
_REASONING = ("reasoning_summary_text", "reasoning_text", "reasoning")
_PARTS = ("content_part", "reasoning_summary_part", "reasoning_part")
_NO_CONTENT = re.compile(
    r"keepalive|ping|response\.(created|queued|in_progress|audio\.done|compaction\.compacting"
    r"|mcp_list_tools\.\w+)"
)
_CALL_PROGRESS = re.compile(r"response\.\w+_call(_\w+)?\.\w+")
"""A call's state, or a piece of its input or output. The finished item says it all again."""

_TEXT_DELTAS = {f"response.{subject}.delta" for subject in _TEXT}
_REASONING_DELTAS = {f"response.{subject}.delta" for subject in _REASONING}

_EVENT_FIELDS = METADATA_FIELDS | {
    *("type", "item_id", "delta", "content_index", "output_index", "obfuscation"),
    *("sequence_number", "response_id"),
    *("id", "item", "part", "text", "refusal", "summary_index", "status", "response"),
    *("annotation", "annotation_index", "error", "model"),
}
# The fields that are read, then those that only repeat the request or describe the server.
_RESPONSE_FIELDS = METADATA_FIELDS | {
    *("output", "output_text", "usage", "status", "error", "incomplete_details", "metadata"),
    *("id", "object", "created_at", "completed_at", "model", "service_tier", "system_fingerprint"),
    *("instructions", "prompt", "tools", "tool_choice", "parallel_tool_calls", "max_tool_calls"),
    *("temperature", "top_p", "top_logprobs", "frequency_penalty", "presence_penalty"),
    *("reasoning", "text", "image", "truncation", "max_output_tokens", "background", "store"),
    *("conversation", "previous_response_id", "user", "safety_identifier", "access_programs"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("billing", "tool_usage", "attempt_number"),
}
_ITEM_FIELDS = METADATA_FIELDS | {
    *("type", "id", "status", "role", "content", "phase"),
    *("summary", "encrypted_content", "format", "signature", "provider_data"),
}
_RESULT_FIELDS = RESULT_ITEM_FIELDS | _EVENT_FIELDS


class ResponsesReader(Reader):
    """The reader of the `responses` protocol."""

    varying = ("sequence_number", "obfuscation")

    def __init__(self) -> None:
        super().__init__()
        self._tools = ToolItems(self._calls)
        self._progress = ItemProgress()
        self._said: set[object] = set()
        """The parts whose text has been passed on, and the kinds that have had any lately."""
        self._closing: dict[str, Any] = {}
        """The response in the latest closing event."""
        self._summary: tuple[str | None, Any] = (None, None)
        self._items: list[Any] = []
        self._pause: dict[str, Any] | None = None
        """A request to continue that nothing has followed. A proxy may answer one itself."""

    def text(self, text: str) -> Iterable[ev.Output]:
        """A delta that has no event around it."""
        self._said.add("text")
        return self._splitter.delta(text, None)

    def file(self, file: File) -> list[ev.Event]:
        """A file that has no item around it."""
        return [*self._splitter.flush(), *self._splitter.files.produced(file)]

    def answer(self, body: dict[str, Any]) -> Iterator[ev.Output]:
        output = items(body, "output")
        for item in list(self._progress.not_done(output)):
            yield from self._finished({"item": item}, item)
        for part in (part for item in output for part in items(item, "content")):
            sources = map(citation, items(part, "annotations"))
            yield from (source for source in sources if isinstance(source, ev.Cited))
        yield from map(ev.Unknown, self._progress.changed_calls(output))
        if not output and (text := text_at(body, "output_text")):
            yield from self._splitter.message(text, None)
        yield from self._unfinished()
        if usage := tokens_used(body.get("usage")):
            yield usage
        yield from self._envelope(body, body.keys() if error_in(body) is body else _RESPONSE_FIELDS)
        self._note_error(body)
        if (status := body.get("status")) in (*_FAILED, "queued", "in_progress"):
            self._note_stop_reason(reason := text_at(body, "incomplete_details", "reason") or "")
            cause = f"the answer is {status}: {reason or 'no reason was given'}"
            self.failure = self.failure or run_failure(cause)

    def is_answer(self, body: Any) -> bool:
        return isinstance(body, dict) and (
            body.get("status") in ("completed", *_FAILED)
            or isinstance(body.get("output"), list)
            or bool(error_in(body))
        )

    def flush(self) -> Iterator[ev.Output]:
        yield from self._splitter.flush()
        yield from self._unfinished()
        yield from self._calls.settle()
        # A call that waits comes first, and its decision takes the task further.
        if self._pause and "mcp_approval_request" not in map(kind_of, self._items):
            self.failure = self.failure or task_paused(self._pause)

    def echo(self) -> Echo:
        """Servers put encrypted reasoning in the finished item, the closing response or both."""
        echo = responses_echo(self._items)
        return echo if echo.items else responses_echo(items(self._closing, "output"))

    def item(self, item: Any, id: str | None = None) -> Iterator[ev.Output]:
        """A finished item. `id` is the one that its deltas went under, if it has changed since."""
        kind, self._pattern = kind_of(item), None
        self._items.append(item)
        if kind == "reasoning" or (kind == "message" and _is_said(item)):
            yield from self._calls.settle()
            content = [item] if kind == "reasoning" else item["content"]
            yield from self._splitter.message(content, id or text_at(item, "id"))
            yield from self._envelope(item, _ITEM_FIELDS)
        elif kind == "image_generation_call" and (made := files_in(item.get("result"))):
            yield from self._tools.call(kind, item | {"result": mention(made[0])})
            yield from self.file(made[0])
            yield from metadata_events(item)
        elif is_call(kind):
            yield from self._tools.call(kind, item)
            yield from metadata_events(item)
        elif is_result(kind):
            yield from self._splitter.flush()
            yield from self._tools.result(kind, item)
            yield from self._envelope(item, _RESULT_FIELDS)
        elif kind == CONSENT_ITEM:
            yield from self._tools.consent(item)
            yield from metadata_events(item)
        elif kind == "task_continue_request":
            yield from metadata_events(item)
        else:
            yield from self._splitter.other(item)

    def _read(self, frame: Any) -> Iterable[ev.Output]:
        if not isinstance(frame, dict):
            return self._odd_frame(frame)
        return self._event(frame, text_at(frame, "type") or "")

    def _text_path(self, frame: Any) -> Path | None:
        kind = text_at(frame, "type")
        return ("delta",) if kind in _TEXT_DELTAS or kind in _REASONING_DELTAS else None

    def _continue(self, pattern: Pattern, text: str, frame: Any) -> Iterable[ev.Output]:
        if frame["type"] in _TEXT_DELTAS:
            return self._splitter.delta(text, pattern.id)
        return (ev.ReasoningDelta(text, pattern.id),)

    def _event(self, frame: dict[str, Any], kind: str) -> Iterator[ev.Output]:
        has_failed = self._note_error(frame)
        subject, _, step = kind.removeprefix("response.").rpartition(".")
        known: Any = _EVENT_FIELDS
        if self.is_closed and self._repeats_closing(frame, kind):
            yield from metadata_events(frame)
            return
        if subject or kind in ("response.created", "function_call_output"):
            self.is_closed = False
        if subject == "output_item" and step == "done":
            yield from self._finished(frame, frame.get("item"))
        elif subject in _TEXT + _REASONING and step in ("delta", "done"):
            yield from self._words(frame, "text" if subject in _TEXT else "reasoning", step)
        elif subject in _PARTS and step in ("added", "done"):
            yield from self._part(frame, step)
        elif subject == "output_item" and isinstance(frame.get("item"), dict):
            if text_at(frame, "item", "type") == "message":
                # An id that comes twice is stable, so the new message is not joined to these.
                yield from (ev.TextDelta("", each.id) for each in self._progress.speaking()[-1:])
            self._progress.open(frame, frame["item"])
            if not is_call(text_at(frame, "item", "type") or ""):
                self._said -= {"text", "reasoning"}
        elif subject == "output_text.annotation":
            yield citation(frame.get("annotation"))
        elif kind in _ENDINGS:
            # Not always the end of the run: the OpenAI Agents template has one for each model call.
            response = frame["response"] if isinstance(frame.get("response"), dict) else {}
            status = response.get("status") if response.get("status") in _FAILED else _ENDINGS[kind]
            yield from self.answer(response | {"status": status})
            yield from self._splitter.flush()
            self._said.clear()
            self._closing = response
            self.is_closed = True
        elif not (_NO_CONTENT.fullmatch(kind) or (not kind and has_metadata(frame))):
            known = frame.keys()
            yield from () if has_failed else self._other(frame, kind)
        yield from self._envelope(frame, known)

    def _repeats_closing(self, frame: dict[str, Any], kind: str) -> bool:
        if kind == "response.output_item.done":
            return frame.get("item") in items(self._closing, "output")
        return kind in _ENDINGS and frame.get("response") == self._closing

    def _other(self, frame: dict[str, Any], kind: str) -> Iterator[ev.Output]:
        if kind == "function_call_output":
            yield from self.item(frame)
        elif kind in (CONSENT_ITEM, "response.oauth_consent_requested"):
            yield from self._tools.consent(frame)
        elif kind == "response.resumed":
            self._progress.end()
            yield from self.flush()
            yield ev.Restarted()
            if moved_to := text_at(frame, "conversation_id"):
                yield ev.Moved(moved_to)
        elif not _CALL_PROGRESS.fullmatch(kind):
            yield from self._splitter.other(frame)
        elif opened := self._progress.find(frame):
            if whole := text_at(frame, "arguments"):
                opened.deltas = [whole]
            elif delta := text_at(frame, "delta"):
                opened.deltas.append(delta)
        elif "name" in frame:  # It may be all that is said of a call.
            yield ev.Unknown(frame)

    def _words(self, frame: dict[str, Any], kind: str, step: str) -> Iterator[ev.Output]:
        id, content = text_at(frame, "item_id"), frame.get("delta")
        if opened := self._progress.find(frame):
            id, opened.has_words = opened.id or id, True
        position = (number_at(frame, "summary_index"), number_at(frame, "content_index"))
        marks = {kind, (kind, id, position)}
        if step == "done" and self._said.isdisjoint(marks):  # The part had no deltas.
            content = text_at(frame, "text") or text_at(frame, "refusal")
        elif step == "done" and kind == "text":
            content = self._splitter.unsaid(text_at(frame, "text") or "")
        if content:
            self._said |= marks
            self._pause = None
        if kind == "text":
            yield from self._calls.settle()
            yield from self._splitter.delta(content, id)
        elif isinstance(content, str) and content:
            is_next_summary = id == self._summary[0] and self._summary[1] not in (None, position[0])
            self._summary, self._splitter.has_reasoned = (id, position[0]), True
            yield ev.ReasoningDelta("\n\n" * is_next_summary + content, id)
        elif has_content(content):
            yield ev.Unknown(frame)

    def _part(self, frame: dict[str, Any], step: str) -> Iterator[ev.Output]:
        part = frame.get("part")
        is_reasoning = dig(part, "type") in ("summary_text", "reasoning_text")
        text = text_at(part, "text") if is_reasoning else text_of(part)
        if step == "added":
            self._said -= {"text", "reasoning"}
        elif text is None and (file := file_in(part)):
            yield from self._splitter.files.produced(file)
        elif text is None:
            yield from self._leftovers(frame, frame.keys() - {"part"})
        else:
            kind = "reasoning" if is_reasoning else "text"
            yield from self._words(frame | {"text": text}, kind, "done")
            yield from annotations_of(part)

    def _finished(self, frame: dict[str, Any], item: Any) -> Iterator[ev.Output]:
        opened = self._progress.close(frame, item)
        if opened and opened.deltas and isinstance(item, dict) and not item.get("arguments", True):
            item = item | {"arguments": "".join(opened.deltas)}
        self._pause = item if kind_of(item) == "task_continue_request" else None
        return self.item(item, opened.id if opened else None)

    def _unfinished(self) -> Iterator[ev.Output]:
        """The items that were announced but never finished, as far as they came."""
        for opened in self._progress.end():
            item, kind = opened.item, text_at(opened.item, "type") or ""
            if opened.deltas:
                item = item | {"arguments": "".join(opened.deltas)}
            if kind == "mcp_approval_request":  # Its arguments may not be the ones that would run.
                yield ev.Unknown(item)
            elif not opened.has_words and (kind != "message" or item.get("content")):
                yield from self.item({"status": "in_progress"} | item)


def _is_said(message: Any) -> bool:
    """False for an echo of the request, and for a message with nothing in it."""
    return dig(message, "role") in ("assistant", None) and dig(message, "content") is not None
