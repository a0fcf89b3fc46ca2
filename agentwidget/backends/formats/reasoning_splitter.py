"""Separates the answer from reasoning and sub-agent labels, in each form that they take."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from msgspec import Struct, field

from ...conversation import events as ev
from ...conversation.drafts import runs_on
from ...conversation.embedded_files import DistinctFiles, file_in
from .content import annotations_of, parts_of, reasoning_of, text_of

_THINK, _END_THINK = "<think>", "</think>"
_LABEL = re.compile(r"\s*<name>([^<\n]{1,100})</name>\s*")
_LABEL_SO_FAR = re.compile(r"<name>[^<\n]{0,100}(<(/(n(a(m(e>?)?)?)?)?)?)?")
# Code that is still open counts as code: a fence to the end, and a span to the end of its line.
_CODE_OR_TAG = re.compile(
    r"(`{3,}|~{3,}).*?(?:\1|\Z)|(`+)[^\n]*?(?:\2|$)|^ {4}[^\n]*|(?P<tag></?think>)",
    re.DOTALL | re.MULTILINE,
)
_MOST_MENTIONS = 20
"""Each `</think>` in code costs a scan of the message, so the search gives up after these."""


class _Message(Struct):
    """A message that is arriving in deltas."""

    id: str | None
    """The id of its latest delta."""
    stage: Literal["head", "thinking", "answer", "finished"] = "head"
    held: str = ""
    """Text that may be the start of a tag."""
    spaces: list[str] = field(default_factory=list)
    """White space that has come after `held`. It decides nothing, so it is not looked at yet."""
    answer: list[str] = field(default_factory=list)
    answer_id: str | None = None
    scans_left: int = _MOST_MENTIONS
    id_changes: int = 0
    only_delta: str | None = None
    """The text of the latest delta, if no other had its id."""

    def release(self) -> str:
        held, self.held, self.spaces = "".join([self.held, *self.spaces]), "", []
        return held


class ReasoningSplitter:
    """The reader of one run's message content, which gives its texts, reasoning and files.

    `<think>` and `<name>` count only at the head of a message, so an answer that mentions them
    stays whole. Some chat templates put `<think>` in the prompt, so a lone `</think>` counts too.

    Attributes:
        has_reasoned: Whether reasoning has come in a field of its own. A lone `</think>` in the
            middle of a line is then only mentioned.
        files: Those of the answer so far.
    """

    def __init__(self) -> None:
        self.has_reasoned = False
        self._messages: dict[str | None, _Message] = {}
        self._latest: _Message | None = None
        self.files = DistinctFiles()

    def delta(self, content: Any, id: str | None) -> Iterable[ev.Event]:
        message = self._latest
        is_plain = type(content) is str and content and ">" not in content
        if is_plain and message and message.stage == "answer" and message.id == id:
            message.answer.append(content)  # Nearly every delta takes this path.
            message.only_delta = None
            return (ev.TextDelta(content, id),)
        return self._parts(content, id)

    def message(self, content: Any, id: str | None, agent: str | None = None) -> Iterator[ev.Event]:
        """A finished message."""
        thoughts, texts, others = [], [], []
        for part in parts_of(content):
            if (thought := reasoning_of(part)) is not None:
                thoughts.append(thought)
            elif (text := text_of(part)) is None:
                others.append(part)
            elif label := _LABEL.fullmatch(text):
                self._finish(id, text)
                yield ev.HandedOver(label[1])
            else:
                texts.append(text)
                yield from annotations_of(part)
        thought, text = _split_whole("".join(texts), self.has_reasoned)
        if reasoning := "\n\n".join(filter(None, [*thoughts, thought])):
            yield ev.ReasoningDone(reasoning, id)
        if texts:
            self._finish(id, "".join(texts))
        if text:
            yield ev.TextDone(text, id, agent)
        for part in others:
            yield from self.other(part)

    def other(self, part: Any) -> Iterable[ev.Event]:
        """A part that is neither text nor reasoning."""
        return self.files.produced(file) if (file := file_in(part)) else [ev.Unknown(part)]

    def unsaid(self, whole: str) -> str:
        """What the latest message's whole text has beyond its deltas."""
        message = self._latest
        said = "".join(message.answer) if message and message.stage == "answer" else ""
        return whole[len(said) :] if said and whole.startswith(said) else ""

    def flush(self) -> Iterator[ev.Event]:
        """Release what was held back, and expect new messages."""
        for message in self._messages.values():
            if (held := message.release()) and message.stage == "thinking":
                yield ev.ReasoningDelta(held, message.id)
            elif label := _LABEL.fullmatch(held):
                yield ev.HandedOver(label[1])
            elif held.strip():
                yield ev.TextDelta(held, message.id)
        self._messages.clear()
        self._latest = None

    def _parts(self, content: Any, id: str | None) -> Iterator[ev.Event]:
        for part in parts_of(content):
            if (thought := reasoning_of(part)) is not None:
                yield from [ev.ReasoningDelta(thought, id)] if thought else ()
            elif (text := text_of(part)) is None:
                yield from self.other(part)
            else:
                yield from self._text(text, id) if text else ()
                yield from annotations_of(part)

    def _text(self, text: str, id: str | None) -> Iterator[ev.Event]:
        latest = self._latest
        if latest and latest.id != id and (label := _LABEL.fullmatch(latest.held)):
            latest.release()
            latest.stage = "finished"  # The label was a message of its own.
            yield ev.HandedOver(label[1])
        message = self._latest = self._message_for(text, id)
        if message.stage == "answer":
            yield from self._answer(message, text)
        elif message.stage == "head" and message.held and text.isspace():
            message.spaces.append(text)
        else:
            yield from self._head(message, message.release() + text)

    def _message_for(self, text: str, id: str | None) -> _Message:
        """Some servers give every delta a new id, so a new id need not begin a message."""
        message = self._messages.get(id)
        if message and message.stage != "finished":
            message.id, message.only_delta = id, None
            return message
        message = self._latest
        if (
            message
            and message.stage != "finished"
            and message.only_delta is not None
            and (message.id_changes > 1 or message.held or runs_on(message.only_delta, text))
        ):
            message.id_changes += 1
        else:
            message = _Message(id)
        self._messages[id], message.id, message.only_delta = message, id, text
        return message

    def _finish(self, id: str | None, text: str) -> None:
        message = self._messages.get(id) or self._latest
        if message and (message.id == id or message.held in text):
            message.release()
            message.stage = "finished"

    def _head(self, message: _Message, text: str) -> Iterator[ev.Event]:
        while True:
            if message.stage == "head":
                thought, text = _split_blocks(text)
                if thought:
                    yield ev.ReasoningDelta(thought, message.id)
                start = text.lstrip()
                if (_THINK.startswith(start) and start != _THINK) or _may_be_label(start):
                    message.held = text
                    return
                if not start.startswith(_THINK):
                    message.stage = "answer"
                    yield from self._answer(message, text.lstrip("\n"))
                    return
                message.stage, message.scans_left, text = "thinking", 0, start.removeprefix(_THINK)
            thought, closed, text = text.partition(_END_THINK)
            cut = thought.rfind("<")
            if not closed and cut >= 0 and _END_THINK.startswith(thought[cut:]):
                thought, message.held = thought[:cut], thought[cut:]
            if thought:
                yield ev.ReasoningDelta(thought, message.id)
            if not closed:
                return
            message.stage = "head"

    def _answer(self, message: _Message, text: str) -> Iterator[ev.Event]:
        before = "".join(message.answer[-len(_END_THINK) :])[1 - len(_END_THINK) :]
        if message.scans_left and _END_THINK in before + text:
            message.scans_left -= 1
            if split := _split_at_lone_tag("".join(message.answer) + text, self.has_reasoned):
                if message.answer:
                    yield ev.TextWithdrawn(message.answer_id)
                if split[0]:
                    yield ev.ReasoningDelta(split[0], message.id)
                message.stage, message.answer, message.scans_left = "head", [], 0
                yield from self._head(message, split[1])
                return
        if not message.answer:
            message.answer_id = message.id
        message.answer.append(text)
        yield ev.TextDelta(text, message.id)


def _may_be_label(start: str) -> bool:
    return "<name>".startswith(start) or _LABEL_SO_FAR.fullmatch(start.rstrip()) is not None


def _split_blocks(text: str) -> tuple[str, str]:
    """LangGraph glues a model's reasoning blocks, as JSON, to the front of its text."""
    thoughts: list[str] = []
    position = 0
    while text.startswith('[{"', position):
        try:
            blocks, end = json.JSONDecoder().raw_decode(text, position)
        except (ValueError, RecursionError):
            break
        reasons = [reasoning_of(block) for block in blocks]
        texts = [text_of(b) for b, r in zip(blocks, reasons, strict=True) if r is None]
        if len(texts) == len(blocks) or None in texts:
            break
        thoughts += filter(None, reasons)
        position = end
        if texts:
            return "".join(thoughts), "".join(map(str, texts)) + text[end:]
    return "".join(thoughts), text[position:]


def _split_at_lone_tag(text: str, has_reasoned: bool) -> tuple[str, str] | None:
    """What stands before and after a `</think>` that is outside code and has no opening tag."""
    matches = _CODE_OR_TAG.finditer(text) if _END_THINK in text else ()
    first = next((match for match in matches if match["tag"]), None)
    if first is None or first[0] != _END_THINK:
        return None
    before = text[: first.start()]
    is_mention = has_reasoned and before[-1:] not in ("", "\n")
    return None if is_mention else (before, text[first.end() :])


def _split_whole(text: str, has_reasoned: bool) -> tuple[str, str]:
    """A finished message's reasoning and answer."""
    thought, text = _split_blocks(text)
    if not text.lstrip().startswith(_THINK) and (split := _split_at_lone_tag(text, has_reasoned)):
        thought, text = thought + split[0], split[1]
    while text.lstrip().startswith(_THINK):
        tagged, _, text = text.lstrip().removeprefix(_THINK).partition(_END_THINK)
        thought += tagged
    return thought, text.lstrip("\n")
