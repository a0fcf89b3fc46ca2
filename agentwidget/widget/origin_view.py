"""What the page says of the turns that a fork, or a conversation from a trace, begins with."""

from __future__ import annotations

import bisect

from ..session.snapshot import Snapshot
from .protocol import Origin

_TEXT_ONLY = " This server can be given them only as text, and not as tool calls of its own."


def origin_view(now: Snapshot, original: int | None, *, can_pick: bool) -> Origin | None:
    turns, is_fork = now.conversation.turns, now.header.parent is not None
    count = bisect.bisect(turns, False, key=lambda turn: not turn.is_given)
    if not (is_fork or (count and turns[count - 1].source == "inherited")):
        return None
    if is_fork:
        text = "Forked here, with the turns above." if count else "Forked before the first turn."
    else:
        text = "The turns above are from traces. What follows is a new session."
    text += _TEXT_ONLY if count and now.agent and now.agent.takes_text_history else ""
    return Origin(count, text, original, can_pick and not now.conversation.is_begun)
