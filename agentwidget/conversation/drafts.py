"""Joins deltas into messages, without trusting item ids further than servers deserve."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct, field

from .parts import Artifact, Text, joined

Kind = Literal["text", "reasoning"]

_FEW_IDS = 8
"""An id that comes back within this many deltas shows that the server's ids are stable."""
_SPACE = re.compile(r"\s*")
_NEAR_THE_ENDS = 16
"""A finished message restates drafts from one of the first or the latest few on."""
_TAGS = ("<name>", "<think>")
_SENTENCE_END = tuple(".!?:。！？>")


def runs_on(before: str, after: str) -> bool:
    """Whether two deltas that may belong to different messages read as one."""
    first = after[:1]
    if before[-1:].isspace() or not (first.isalpha() or first in "#*<|`"):
        return True
    if before.endswith(_SENTENCE_END):
        return first.islower()
    return not (" " in before.strip() and (first.isupper() or after.startswith(_TAGS)))


class Draft(Struct, eq=False):
    """A text that may still grow."""

    kind: Kind
    id: str | None
    agent: str | None
    chunks: list[str] = field(default_factory=list)
    done: bool = False
    _frozen: tuple[int, Text] | None = None

    @property
    def text(self) -> str:
        return self.frozen().text

    def frozen(self) -> Text:
        """The same object for as long as nothing changes."""
        if len(self.chunks) > 2 * _FEW_IDS:  # Or every look would join all the deltas again.
            self.chunks[_FEW_IDS:], self._frozen = ["".join(self.chunks[_FEW_IDS:])], None
        count, known = self._frozen or (0, None)
        if known is None or (count, known.done) != (len(self.chunks), self.done):
            known = Text(self.kind, joined(self.chunks), self.id, self.agent, self.done)
            self._frozen = len(self.chunks), known
        return known

    def rewrite(self, text: str, agent: str | None) -> None:
        self.chunks, self.agent, self._frozen = [text], agent, None


Slot = Draft | Text | str | Artifact
"""A part of a turn that is building up. A call stands there by its key."""


class Drafts:
    """The texts of one kind whose finished message has not arrived yet.

    A draft is open until a tool returns, and sealed from then on: it takes no more deltas, but
    a late finished message may still restate it.
    """

    def __init__(self, kind: Kind, parts: list[Slot]) -> None:
        self._kind = kind
        self._parts = parts
        self.open: dict[str | None, Draft] = {}
        self.before_restart: list[Draft] = []
        """What an earlier attempt said, which a message with the same text replaces."""
        self._sealed: list[Draft] = []
        self._before_call: set[Draft] = set()
        self._loose: Draft | None = None
        """The newest draft, as long as each of its deltas has had a new id."""
        self._loose_ids: dict[str | None, str] = {}
        """Its ids, each with its first delta."""

    def append(self, text: str, id: str | None, agent: str | None) -> None:
        draft = self.open.get(id)
        if draft is None or self._loose or self._before_call:
            draft = self._draft_for(text, id, agent)
        draft.chunks.append(text)

    def finish(self, text: str, id: str | None, agent: str | None) -> None:
        """A whole message takes the place of the drafts that it restates."""
        if self._loose and self._is_early_repeat(id) and not _is_within(self._loose.text, text):
            self._separate()
        drafts, text = self._restated(text, id)
        for draft in drafts:
            self._close(draft)
        if not text:
            return
        part, *replaced = drafts or [self._add(id, agent)]
        part.done = True
        part.rewrite(text, agent or part.agent)
        for old in self.before_restart:
            if old.text == text:
                self.before_restart.remove(old)
                replaced.append(old)
                break
        remove(self._parts, replaced)

    def withdraw(self, id: str | None, *, even_finished: bool) -> None:
        """Drop the open draft that has this id among its deltas'."""
        if draft := self._own(id):
            self._close(draft)
            remove(self._parts, [draft])
        if even_finished:
            texts = [part for part in self._parts if isinstance(part, Draft) and part.done]
            remove(self._parts, [t for t in texts if (t.kind, t.id) == (self._kind, id)][-1:])

    def note_call(self) -> None:
        """Text that resembles a draft from before a call may well be another message."""
        self._before_call.update(self.open.values())

    def seal(self) -> None:
        """Later deltas begin a new message, even under the same id."""
        if not self.open:
            return
        for draft in self.open.values():
            draft.done = True
            self._sealed.append(draft)
        self.open.clear()
        self._before_call.clear()
        self._loose, self._loose_ids = None, {}

    def _draft_for(self, text: str, id: str | None, agent: str | None) -> Draft:
        # LiteLLM's ids are a hash of the delta, so there a repeated word repeats its id.
        is_hash = len(self._loose_ids) > 1 and self._loose_ids.get(id) == text
        if self._loose and self._is_early_repeat(id) and not is_hash:
            self._separate()
        draft, loose = self.open.get(id), self._loose
        if draft and draft in self._before_call:
            self._before_call.remove(draft)
            if _is_finished(draft.text) or not runs_on(draft.text, text):
                self._close(draft)
                self._sealed.append(draft)
                draft.done, draft = True, None
        if draft is None:
            is_last = loose and loose is self._parts[-1] and loose.agent == agent
            if loose and is_last and (len(loose.chunks) > 2 or runs_on(loose.chunks[-1], text)):
                draft = loose
            else:
                draft = self._loose = self.open[id] = self._add(id, agent)
                self._loose_ids = {}
            self._loose_ids.setdefault(id, text)
        return draft

    def _add(self, id: str | None, agent: str | None) -> Draft:
        part = Draft(self._kind, id, agent)
        self._parts.append(part)
        return part

    def _own(self, id: str | None) -> Draft | None:
        return self._loose if id in self._loose_ids else self.open.get(id)

    def _is_early_repeat(self, id: str | None) -> bool:
        count = len(self._loose.chunks) if self._loose else 0
        return id in self._loose_ids and len(self._loose_ids) == count <= _FEW_IDS

    def _close(self, draft: Draft) -> None:
        if self.open.get(draft.id) is draft:
            del self.open[draft.id]
        if draft is self._loose:
            self._loose, self._loose_ids = None, {}

    def _separate(self) -> None:
        """The ids are stable after all, so each delta of the loose draft began a message."""
        loose, ids = self._loose, list(self._loose_ids)
        self._loose, self._loose_ids = None, {}
        if loose and len(ids) > 1:
            later = [
                Draft(self._kind, id, loose.agent, [chunk])
                for id, chunk in zip(ids[1:], loose.chunks[1:], strict=True)
            ]
            loose.rewrite(loose.chunks[0], loose.agent)
            after = self._parts.index(loose) + 1
            self._parts[after:after] = later
            self.open |= {draft.id: draft for draft in later}

    def _restated(self, text: str, id: str | None) -> tuple[list[Draft], str]:
        """The open drafts that a finished message replaces, and the text that takes their place.

        Sealed drafts stay where they are, so what they said is taken off the front of the text.
        """
        if not (self._sealed or self.open):
            return [], text
        own, drafts = self._own(id), [*self._sealed, *self.open.values()]
        for draft in (own, *self.open.values()):
            if draft and draft.text == text:
                return [draft], text
        sealed = len(self._sealed)
        starts = range(len(drafts))
        for first in dict.fromkeys([*starts[:_NEAR_THE_ENDS], *starts[-_NEAR_THE_ENDS:]]):
            ends = _spelled_by(text, drafts, first)
            run, kept = drafts[first : first + len(ends)], max(0, min(sealed - first, len(ends)))
            is_exact = bool(run) and not text[ends[-1] :].strip()
            is_current = len(run) > kept and run[-1] not in self._before_call
            is_anothers = is_exact and own and not _is_within(own.text, text)
            if (is_exact or is_current) and (own is None or own in run or is_anothers):
                del self._sealed[first : first + kept]
                is_one = 0 < kept < len(run) and id and all(draft.id == id for draft in run)
                if is_one and not _is_finished(run[kept - 1].text):  # A parallel call split it.
                    return run, text
                rest = text[ends[kept - 1] :].lstrip("\n") if kept else text
                return run[kept:], rest if rest.strip() or len(run) > kept else ""
        if own and not (id is None and own in self._before_call):
            return [own], text
        for draft in self.open.values():
            # The OpenAI Agents template finishes a message under its tool call's id.
            is_same = id is None or draft.id is None or _is_within(draft.text, text)
            if is_same and draft not in self._before_call:
                return [draft], text
        return [], text


class DraftsByKind(dict[Kind, Drafts]):
    """The current run's `Drafts`, made when first needed, so that a finished turn holds none."""

    __slots__ = ("_parts",)

    def __init__(self, parts: list[Slot]) -> None:
        self._parts = parts

    def __missing__(self, kind: Kind) -> Drafts:
        drafts = self[kind] = Drafts(kind, self._parts)
        return drafts

    def close(self) -> None:
        """Nothing that comes later continues or restates these drafts."""
        while self:
            self.popitem()[1].seal()

    def restart(self, earlier: list[Slot]) -> list[Draft]:
        """Let the new attempt replace what it says again. Returns what was left unfinished."""
        abandoned = [draft for drafts in self.values() for draft in drafts.open.values()]
        self.close()
        for part in earlier:
            if isinstance(part, Draft):
                self[part.kind].before_restart.append(part)
        return abandoned


def _is_finished(text: str) -> bool:
    return text.rstrip(" ").endswith((*_SENTENCE_END, "\n"))


def _spelled_by(text: str, drafts: list[Draft], first: int) -> list[int]:
    """Where each draft from `first` on ends in the text, as long as they spell its beginning."""
    ends: list[int] = []
    for number in range(first, len(drafts)):
        gap = _SPACE.match(text, ends[-1] if ends else 0)
        start, words = gap.end() if gap else 0, drafts[number].text.strip()
        if not text.startswith(words, start):
            break
        ends.append(start + len(words))
    return ends


def _is_within(draft: str, finished: str) -> bool:
    """Whether the finished text is the draft with a little added, such as footnote marks."""
    characters = iter(finished)
    is_close = 2 * len(draft) >= len(finished) or finished.startswith(draft)
    return is_close and all(character in characters for character in draft.strip())


def remove(parts: list[Slot], unwanted: list[Draft]) -> None:
    if unwanted:
        gone = set(unwanted)
        parts[:] = [part for part in parts if part not in gone]
