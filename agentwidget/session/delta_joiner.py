"""Keeps each secret within one delta, so that hiding it never has to look across events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ..conversation import events as ev
from ..conversation.secrets import Secrets

_BESIDE_THE_TEXT = ev.Unknown | ev.TokensUsed | ev.CustomOutputs | ev.Traced | ev.Cited | ev.Signal
_TOKEN_CHARS = 16
"""A delta with more text than this is many joined, and too much to keep waiting."""


class DeltaJoiner:
    """A run's deltas that may end in half a secret. They wait for the next, and no text changes."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held: list[ev.TextDelta | ev.ReasoningDelta] = []
        self._id: object = object()

    def joined(self, events: Iterable[ev.Output]) -> Iterator[ev.Output]:
        for event in events:
            if isinstance(event, (ev.TextDelta, ev.ReasoningDelta)):
                is_id_stable, self._id = event.id == self._id, event.id
                if self._held or self._secrets.begun_by(event.text):
                    yield from self._add(event)
                    if is_id_stable and len(event.text) > _TOKEN_CHARS:
                        yield from self._settled_part()
                    continue
            elif not isinstance(event, _BESIDE_THE_TEXT):
                yield from self.flush()
            yield event

    def flush(self, *, is_cut: bool = False) -> list[ev.TextDelta | ev.ReasoningDelta]:
        """If the run `is_cut` far into a secret, that beginning is hidden for good."""
        held, self._held = self._held, []
        if is_cut and (shown := self._secrets.hide_cut(text := _text(held))) != text:
            return [replace(held[0], text=shown)]
        return held

    def _add(self, delta: ev.TextDelta | ev.ReasoningDelta) -> Iterator[ev.Output]:
        if self._held and type(self._held[0]) is not type(delta):
            yield from self.flush()
        held = self._held
        held.append(delta)
        text = _text(held)
        if len(held) > 1 and (end := max((e for _, e in self._secrets.spans_in(text)), default=0)):
            yield replace(held[0], text=text[:end])
            held[:] = [replace(delta, text=text[end:])] if text[end:] else []
            text = text[end:]
        settled = len(text) - self._secrets.begun_by(text)
        while held and (settled := settled - len(held[0].text)) >= 0:
            yield held.pop(0)

    def _settled_part(self) -> Iterator[ev.Output]:
        """Cutting a delta in two repeats its id, so that must be known to be stable."""
        text = _text(self._held)
        cut = len(text) - self._secrets.begun_by(text)
        for start, end in sorted(self._secrets.spans_in(text), reverse=True):
            cut = start if start < cut < end else cut
        if cut:
            first = self._held[0]
            self._held[0] = replace(first, text=first.text[cut:])
            yield replace(first, text=first.text[:cut])


def _text(deltas: Iterable[ev.TextDelta | ev.ReasoningDelta]) -> str:
    return "".join(delta.text for delta in deltas)
