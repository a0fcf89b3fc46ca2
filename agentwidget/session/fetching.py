"""Fetches what a server has kept: the rest of a result, or earlier conversations. It waits."""

from __future__ import annotations

from ..backends.base import HeldConversation
from ..conversation import limits
from ..conversation.errors import UsageError
from ..transport.run_context import RunContext
from .controller import Controller


def fetch_result(controller: Controller, turn: int, key: str) -> None:
    """Fetch the rest of a call's result. It is logged, so it is fetched once, and saved."""
    call = controller.turn(turn).calls.get(key)
    if call is None or call.result_handle is None:
        return
    agent = controller.connect()
    if agent.fetch_result is None:
        raise UsageError(
            f"{agent.name} ({agent.kind}) cannot fetch the rest of this result. Open the "
            "conversation with the agent that gave it."
        )
    context = RunContext(secrets=controller.secrets)
    context.room = limits.TURN_BYTES
    limits.weigh(revised := agent.fetch_result(call, context))
    controller.record(turn, revised)


def held_conversations(controller: Controller) -> list[HeldConversation]:
    """The user's latest conversations with this agent, if its server lists them."""
    listing = controller.connect().conversations
    return listing(RunContext(secrets=controller.secrets)) if listing else []


def reopen(controller: Controller, session_id: str) -> None:
    """Make a session that has no turns into one of those conversations."""
    agent = controller.connect()
    if not (agent.names_conversations and agent.recall):
        raise UsageError(f"{agent.name} lists no conversations. Pass session_id= instead.")
    if controller.snapshot().header.session_id != session_id:  # The page may ask twice.
        controller.take_up(agent.recall(session_id, RunContext(secrets=controller.secrets)))
