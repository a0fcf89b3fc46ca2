"""A session whose agent is a saved conversation."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ...backends.replay import replay_agent
from ...conversation.errors import UsageError
from ...storage import conversation_file
from ..session import Session
from .rerun import history_of


def replay_session(path: str | os.PathLike[str], speed: float = 1.0, **options: Any) -> Session:
    """Play a saved conversation with no network. `speed=2` is twice the recorded pace.

    >>> replay_session("refund.jsonl", speed=2).ask("Refund order 1042").status
    'interrupted'
    """
    if isinstance(speed, bool) or not isinstance(speed, int | float) or not speed > 0:
        raise UsageError("speed must be a number above 0: 1 is the recorded pace, 2 twice that.")
    saved = conversation_file.read(Path(path).expanduser())
    agent = replay_agent(saved.conversation, saved.header.target, speed)
    if not agent.suggestions:
        raise UsageError(f"{path} has no answer to play. Ask something, then save it again.")
    return Session(agent, **{"history": history_of(saved.conversation)} | options)
