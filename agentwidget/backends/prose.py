"""Separates the answer from reasoning and sub-agent labels, in each form that they take."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from ..conversation import events as ev
from ..transport.shapes import dig, items, text_at

_THINK, _END_THINK = "<think>", "</think>"
_LABEL = re.compile(r"\s*<name>([^<\n]{1,100})</name>\s*")
_LABEL_SO_FAR = re.compile(r"<name>[^<\n]{0,100}(<(/(n(a(m(e>?)?)?)?)?)?)?")
_REASONING_TYPES = ("reasoning", "thinking", "redacted_thinking")
_TEXT_TYPES = ("text", "output_text", "input_text", "refusal")


class Prose:
    """Reads one run's text. Markers count only at the head of a message, so that an answer
    which merely mentions `<think>` stays whole."""

    def __init__(self) -> None:
        self._past_head: set[str | None] = set()
        self._held: dict[str | None, str] = {}
        self._thinking: set[str | None] = set()

    def delta(self, content: Any, id: str | None) -> Iterator[ev.Event]:
        if isinstance(content, str):
            if id not in self._past_head:
                yield from self._release_labels(id)
                yield from self._head(self._held.pop(id, "") + content, id)
            elif content:
                yield ev.TextDelta(content, id)
        elif content is not None:
            for part in _parts(content):
                if (thought := _reasoning_of(part)) is not None:
                    yield ev.ReasoningDelta(thought, id)
                elif (text := _text_of(part)) is not None:
                    yield from self.delta(text, id)
                else:
                    yield ev.Unknown(part)

    def message(self, content: Any, id: str | None, agent: str | None = None) -> Iterator[ev.Event]:
        """A finished message."""
        thoughts, texts = [], []
        for part in _parts(content):
            if (thought := _reasoning_of(part)) is not None:
                thoughts.append(thought)
            elif (text := _text_of(part)) is None:
                yield ev.Unknown(part)
            elif label := _LABEL.fullmatch(text):
                self._held.pop(id, None)
                yield ev.HandedOver(label[1])
            else:
                texts.append(text)
                yield from filter(None, map(citation, items(part, "annotations")))
        thought, text = _split_head("".join(texts))
        if reasoning := "\n\n".join(filter(None, [*thoughts, thought])):
            yield ev.ReasoningDone(reasoning, id)
        if texts:
            for key, held in list(self._held.items()):
                if key == id or held in "".join(texts):
                    del self._held[key]
            self._past_head.discard(id)
            self._thinking.discard(id)
        if text:
            yield ev.TextDone(text, id, agent)

    def flush(self) -> Iterator[ev.Event]:
        """Release what was held back, and expect new messages."""
        for id, held in self._held.items():
            if id in self._thinking:
                yield ev.ReasoningDelta(held, id)
            elif label := _LABEL.fullmatch(held):
                yield ev.HandedOver(label[1])
            elif held.strip():
                yield ev.TextDelta(held, id)
        self._held.clear()
        self._past_head.clear()
        self._thinking.clear()

    def _release_labels(self, next_id: str | None) -> Iterator[ev.Event]:
        """A label that was a message of its own is complete once another message begins."""
        for id, held in list(self._held.items()):
            if id != next_id and (label := _LABEL.fullmatch(held)):
                del self._held[id]
                yield ev.HandedOver(label[1])

    def _head(self, text: str, id: str | None) -> Iterator[ev.Event]:
        if id not in self._thinking:
            thought, text = _split_blocks(text)
            if thought:
                yield ev.ReasoningDelta(thought, id)
            start = text.lstrip()
            if _THINK.startswith(start) or "<name>".startswith(start) or _may_be_label(start):
                self._held[id] = text
                return
            if not start.startswith(_THINK):
                self._past_head.add(id)
                yield ev.TextDelta(text.lstrip("\n"), id)
                return
            self._thinking.add(id)
            text = start.removeprefix(_THINK)
        thought, closed, rest = text.partition(_END_THINK)
        cut = thought.rfind("<")
        if not closed and cut >= 0 and _END_THINK.startswith(thought[cut:]):
            thought, self._held[id] = thought[:cut], thought[cut:]
        if thought:
            yield ev.ReasoningDelta(thought, id)
        if closed:
            self._thinking.discard(id)
            yield from self._head(rest, id)


def citation(annotation: Any) -> ev.Cited | None:
    url = text_at(annotation, "url")
    title = text_at(annotation, "title") or text_at(annotation, "filename") or url
    return ev.Cited(title, url) if title else None


def plain_text(content: Any) -> Any:
    """The text of content that is all text parts; any other content as it is."""
    if not isinstance(content, list) or not content:
        return content
    texts = [_text_of(part) if isinstance(part, dict) else None for part in content]
    return content if None in texts else "\n".join(map(str, texts))


def _may_be_label(start: str) -> bool:
    return _LABEL_SO_FAR.fullmatch(start.rstrip()) is not None


def _parts(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [] if content is None else [content]


def _text_of(part: Any) -> str | None:
    if isinstance(part, str):
        return part
    if dig(part, "type") in _TEXT_TYPES:
        return text_at(part, "text") or text_at(part, "refusal") or ""
    return None


def _reasoning_of(part: Any) -> str | None:
    if dig(part, "type") not in _REASONING_TYPES:
        return None
    pieces = [text_at(piece, "text") for piece in items(part, "summary") or items(part, "content")]
    pieces += [text_at(part, key) for key in ("thinking", "reasoning", "text")]
    return "\n\n".join(filter(None, pieces))


def _split_blocks(text: str) -> tuple[str, str]:
    """LangGraph glues a model's reasoning blocks, as JSON, to the front of its text."""
    thoughts: list[str] = []
    position = 0
    while text.startswith('[{"', position):
        try:
            blocks, end = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError):
            break
        reasons = [_reasoning_of(block) for block in blocks]
        texts = [_text_of(b) for b, r in zip(blocks, reasons, strict=True) if r is None]
        if len(texts) == len(blocks) or None in texts:
            break
        thoughts += filter(None, reasons)
        position = end
        if texts:
            return "".join(thoughts), "".join(map(str, texts)) + text[end:]
    return "".join(thoughts), text[position:]


def _split_head(text: str) -> tuple[str, str]:
    thought, text = _split_blocks(text)
    if text.lstrip().startswith(_THINK):
        tagged, _, text = text.lstrip().removeprefix(_THINK).partition(_END_THINK)
        thought += tagged
    return thought, text.lstrip("\n")
