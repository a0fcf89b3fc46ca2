"""A session whose agent is a saved conversation."""

from __future__ import annotations

import os
from pathlib import Path

from ..backends.formats.message_events import history_of
from ..backends.replay import Recording, takes_of
from ..conversation.errors import UsageError
from ..session.session import Session
from ..storage import conversation_file


def replay_session(path: str | os.PathLike[str], speed: float = 1.0) -> Session:
    """Play a saved conversation with no network. `speed=2` is twice the recorded pace."""
    if isinstance(speed, bool) or not isinstance(speed, int | float) or not speed > 0:
        raise UsageError("speed must be a number above 0: 1 is the recorded pace, 2 twice that.")
    saved = conversation_file.read(Path(path).expanduser())
    if not takes_of(saved.conversation):
        raise UsageError(f"{path} has no answer to play. Ask something, then save it again.")
    return Session(
        Recording(saved.conversation, saved.header.target, speed),
        history=history_of(saved.conversation.state()),
    )
