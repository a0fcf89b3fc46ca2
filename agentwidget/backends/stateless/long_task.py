"""Continues a Supervisor's long task each time that it pauses for lack of time."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import AgentError, RunFailed
from ..base import Request
from ..formats.endings import TaskPaused
from .turn_so_far import TurnSoFar

CONTINUATIONS = 20
"""How many times one run may continue its task."""

Body = dict[str, Any]


def with_continuations(
    request: Request,
    body_of: Callable[[Request], Body],
    post: Callable[[Request, Body], Generator[ev.Output, None, None]],
) -> Iterator[ev.Output]:
    """A run's events. Each further request has the turn so far, and then answers the pause."""
    so_far, answer = TurnSoFar(request), None
    note = so_far.events.append
    for number in range(1 + CONTINUATIONS):
        try:
            body = body_of(so_far.request())
            if answer:
                body["input"] += answer
                request.context.report(f"Continuing the task ({number} of {CONTINUATIONS})")
            yield ev.Sending()
            with closing(post(request, body)) as events:
                for event in events:
                    note(event)
                    yield event
            return
        except TaskPaused as pause:
            id = pause.item.get("id")
            answer = [pause.item, {"type": "task_continue_response", "continue_request_id": id}]
        except AgentError as error:
            if answer:  # As "unsent", decisions that have taken effect would be offered again.
                error.unsent = False
            raise
    raise RunFailed(
        f"The agent's task was continued {CONTINUATIONS} times and is still not done. Its work so "
        "far is kept: ask it to go on, or to sum up."
    )
