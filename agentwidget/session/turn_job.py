"""The handle on a turn that is running."""

from __future__ import annotations

import queue
from collections.abc import Callable
from functools import partial

from ..conversation import events as ev
from ..conversation.errors import AgentError
from ..conversation.secrets import Secrets
from ..jobs import Job
from ..transport.run_context import RunContext
from .delta_joiner import DeltaJoiner

EventQueue = queue.SimpleQueue[ev.Event | None]
"""Receives each event of a job, and None at its end."""


class TurnJob(Job):
    """A turn's runs from one command until it completes, pauses, fails or is stopped."""

    def __init__(
        self,
        turn: int,
        events: EventQueue | None,
        on_waiting: Callable[[TurnJob, ev.Waiting], None],
        secrets: Secrets,
        *,
        is_rejoin: bool,
    ) -> None:
        super().__init__()
        self.turn = turn
        self.events = events
        self.is_rejoin = is_rejoin
        self.context = RunContext(partial(on_waiting, self), secrets)
        self.joiner = DeltaJoiner(secrets)

    def finish(self, error: AgentError | None = None) -> None:
        self.context.on_waiting = lambda _: None  # It refers back to the job.
        super().finish(error)
