"""Joins deltas into messages, without trusting item ids further than servers deserve."""

from __future__ import annotations

from typing import Literal

from .parts import Part, Text


class Drafts:
    """The texts of one kind whose finished message has not arrived yet."""

    def __init__(self, kind: Literal["text", "reasoning"], parts: list[Part]) -> None:
        self._kind = kind
        self._parts = parts
        self._open: dict[str | None, Text] = {}
        self._sealed: list[Text] = []
        self._before_restart: list[Text] = []

    def append(self, text: str, id: str | None, agent: str | None) -> None:
        draft = self._open.get(id)
        if draft is None:
            draft = self._open[id] = self._add(id, agent)
        draft.chunks.append(text)

    def finish(self, text: str, id: str | None, agent: str | None) -> None:
        text = self._without_sealed(text)
        if not text:
            return
        part = self._take_draft(text, id) or self._add(id, agent)
        part.done = True
        if part.text != text or (agent and part.agent != agent):
            part.chunks, part.agent = [text], agent or part.agent
            part.revision += 1
        if repeated := next((old for old in self._before_restart if old.text == text), None):
            self._before_restart.remove(repeated)
            void(repeated)

    def seal(self) -> None:
        """Later deltas begin a new message, even under the same id."""
        for draft in self._open.values():
            draft.done = True
            self._sealed.append(draft)
        self._open.clear()

    def restart(self, first_part: int) -> list[Text]:
        """Let the new attempt replace what it says again. Returns what was left unfinished."""
        abandoned = list(self._open.values())
        self.forget()
        self._before_restart = [
            p for p in self._parts[first_part:] if isinstance(p, Text) and p.kind == self._kind
        ]
        return abandoned

    def forget(self) -> None:
        self.seal()
        self._sealed.clear()
        self._before_restart.clear()

    def _add(self, id: str | None, agent: str | None) -> Text:
        part = Text(self._kind, id, agent)
        self._parts.append(part)
        return part

    def _without_sealed(self, text: str) -> str:
        """A finished message may arrive late, or repeat text from before a tool ran."""
        if any(text == draft.text for draft in self._open.values()):
            return text
        for draft in list(self._sealed):
            if text and text.startswith(draft.text):
                text = text[len(draft.text) :].lstrip("\n")
                self._sealed.remove(draft)
        return text

    def _take_draft(self, text: str, id: str | None) -> Text | None:
        if id in self._open:
            return self._open.pop(id)
        for key, draft in self._open.items():
            # The OpenAI Agents template finishes a message under its tool call's id.
            if key is None or id is None or text.lstrip().startswith(draft.text.strip()):
                return self._open.pop(key)
        return None


def void(part: Text) -> None:
    # Emptied rather than removed: decisions in the log name calls by their position.
    part.chunks, part.done = [], True
    part.revision += 1
