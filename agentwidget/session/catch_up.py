"""Keeps a partial answer in place until a rejoined run has been read as far again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..conversation import events as ev

_SAYS_SOMETHING = (
    ev.TextDelta,
    ev.TextDone,
    ev.ReasoningDelta,
    ev.ReasoningDone,
    ev.ToolCalled,
    ev.ToolReturned,
)


def said_so_far(log: Sequence[ev.Entry], turn: int) -> int:
    """How many events make up what the turn's latest run shows."""
    count = 0
    for index, _, event in reversed(log):
        if index == turn:
            if isinstance(event, ev.Started | ev.Rewound):
                break
            count += isinstance(event, _SAYS_SOMETHING)
    return count


def caught_up(events: Iterator[ev.Event], behind: int) -> Iterator[ev.Event]:
    """Holds back a rewind and the next `behind` events. If the run breaks first, they are lost
    rather than the longer answer that they would have replaced."""
    held: list[ev.Event] = []
    for event in events:
        if not held and not (behind > 0 and type(event) is ev.Rewound):
            yield event
            continue
        held.append(event)
        behind -= isinstance(event, _SAYS_SOMETHING)
        if behind <= 0:
            yield from held
            held.clear()
    yield from held
