"""Notes what a turn shows, as Genie says all of it again each time that it is asked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ...conversation import events as ev
from ...conversation.parts import Call, Part, Text


class Shown:
    """A filter that lets each text, call and result through once. `parts` are there already.

    Attributes:
        calls: The latest call under each id.
        returned: The ids of those that have their result.
    """

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.calls: dict[str, ev.ToolCalled] = {}
        self.returned: set[str] = set()
        self._said: set[tuple[str, str]] = set()
        self._begun: dict[str | None, str] = {}
        self._left: dict[str | None, str] = {}
        """The texts that an earlier reading ended with, which may have been cut short."""
        for part in parts:
            if isinstance(part, Call):
                self.calls[part.id] = ev.ToolCalled(part.id, part.name, part.proposed_arguments)
                (self.returned.add if part.returned else self.returned.discard)(part.id)
            elif isinstance(part, Text):
                self._said.add((part.kind, part.text))
                if part.kind == "text" and part.id:
                    self._left[part.id] = part.text

    def reasoning(self, text: str | None) -> Iterator[ev.Event]:
        if text and ("reasoning", text) not in self._said:
            self._said.add(("reasoning", text))
            yield ev.ReasoningDone(text)

    def text(
        self, text: str | None, id: str | None = None, *, done: bool = True
    ) -> Iterator[ev.Event]:
        """`text` is all of the message so far."""
        if not text or ("text", text) in self._said:
            return
        if self._left.pop(id, None):
            yield ev.TextWithdrawn(id, rewritten=True)
        begun = self._begun.get(id, "")
        if done:
            self._said.add(("text", text))
            yield ev.TextDone(text, id)
        elif id and text.startswith(begun) and text != begun:
            self._begun[id] = text
            yield ev.TextDelta(text[len(begun) :], id)

    def call(self, call: ev.ToolCalled) -> Iterator[ev.Event]:
        if call.id not in self.calls:
            self.calls[call.id] = call
            yield call

    def result(self, result: ev.ToolReturned) -> Iterator[ev.Event]:
        if result.id not in self.returned:
            self.returned.add(result.id)
            yield result

    def forget(self, id: str) -> None:
        """The id may name a new call from now on."""
        del self.calls[id]
        self.returned.discard(id)
