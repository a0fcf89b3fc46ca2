"""The target of a conversation that was opened from a trace only to be read."""

from __future__ import annotations

from collections.abc import Iterable

from ...backends.base import Address, Agent, Request, TraceLocation
from ...conversation.errors import RunFailed
from ...conversation.events import Output


class _Refusal:
    """A backend that says how to go on with an agent."""

    def run(self, request: Request) -> Iterable[Output]:
        raise RunFailed(
            "This conversation was opened with no agent, so nothing was sent. To continue it, "
            "pass one: from_trace(trace_id, agent), or session.fork(target=agent).",
            unsent=True,
        )


_AGENT = Agent(
    backend=_Refusal(),
    name="Traced conversation",
    kind="No agent",
    traces=TraceLocation(),
    refuses_file=lambda _: None,
)
NO_AGENT = Address("traced_agent", lambda _: _AGENT, in_kernel=True)
