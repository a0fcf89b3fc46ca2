"""The migration from format version 1, for conversations, journals and batch checkpoints.

Version 1 held a prompt as one text, and named a decided call by its position among the turn's
texts and calls. That position depends on how version 1 joined deltas, so its rules are kept
here exactly, faults included. They must never change.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import msgspec

from ..conversation import events as ev
from ..conversation.content import text_content
from ..conversation.conversation import Conversation
from ..conversation.parts import joined
from .event_codec import event_of


class Migration:
    """One conversation's migration. It adds version 1 events, in order, to an empty one."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._positions: dict[int | None, _Positions] = defaultdict(_Positions)

    def apply(self, turn: int | None, at: float, fields: dict[str, Any]) -> None:
        positions = self._positions[turn]
        if fields.get("type") == "asked":
            content = text_content(msgspec.convert(fields["prompt"], str))
            fields = fields | {"content": msgspec.to_builtins(content)}
        elif fields.get("type") == "decided":
            fields = fields | {"key": positions.keys[fields["part"]]}
        positions.follow(self._conversation.apply((turn, at, event_of(fields)))[2])


class _Positions:
    """One turn's parts as version 1 counted them: a call's key, or None for a text."""

    def __init__(self) -> None:
        self.keys: list[str | None] = []
        self._known: set[str] = set()
        self._run_start = 0
        self._texts, self._thoughts = _Drafts(), _Drafts()

    def follow(self, event: ev.Event) -> None:
        drafts = self._texts if isinstance(event, ev.TextDelta | ev.TextDone) else self._thoughts
        match event:
            case ev.TextDelta() | ev.ReasoningDelta():
                self.keys += [None] * drafts.append(event.text, event.id)
            case ev.TextDone() | ev.ReasoningDone():
                self.keys += [None] * drafts.finish(event.text, event.id)
            case ev.HandedOver():
                self.keys.append(None)
            case ev.ToolCalled() | ev.ApprovalRequested() | ev.ToolReturned():
                if event.key not in self._known:
                    self._known.add(event.key)
                    self.keys.append(event.key)
                if isinstance(event, ev.ToolReturned):
                    self._texts.seal()
                    self._thoughts.seal()
            case ev.Started() | ev.Restarted() | ev.Rewound() | ev.Ended():
                self._texts, self._thoughts = _Drafts(), _Drafts()
                if isinstance(event, ev.Started):
                    self._run_start = len(self.keys)
                elif isinstance(event, ev.Rewound):
                    del self.keys[self._run_start :]


class _Drafts:
    """Unfinished texts. `append` and `finish` say whether they began a new part."""

    def __init__(self) -> None:
        self._open: dict[str | None, list[str]] = {}
        self._sealed: list[str] = []

    def append(self, text: str, id: str | None) -> bool:
        is_new = id not in self._open
        self._open.setdefault(id, []).append(text)
        return is_new

    def finish(self, text: str, id: str | None) -> bool:
        drafts = {key: joined(chunks) for key, chunks in self._open.items()}
        if text not in drafts.values():
            unmatched = []
            for sealed in self._sealed:
                if text and text.startswith(sealed):
                    text = text[len(sealed) :].lstrip("\n")
                else:
                    unmatched.append(sealed)
            self._sealed = unmatched
        if not text:
            return False
        for key in [id] if id in drafts else drafts:
            if key == id or None in (key, id) or text.lstrip().startswith(drafts[key].strip()):
                del self._open[key]
                return False
        return True

    def seal(self) -> None:
        self._sealed += map(joined, self._open.values())
        self._open.clear()
