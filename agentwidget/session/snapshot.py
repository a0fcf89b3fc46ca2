"""A session at one moment, and what it may do next."""

from __future__ import annotations

from msgspec import Struct

from ..backends.base import Agent
from ..backends.options import Options
from ..conversation.errors import AgentError
from ..conversation.state import ConversationState
from ..storage.conversation_file import Header
from ..workspace.visitor import visitor_name


class Snapshot(Struct, frozen=True):
    """Everything that a client may read of a session. It never changes.

    Attributes:
        agent: None until it has been found.
        connect_error: Why the agent, or the turns that it holds, could not be fetched.
        problem: Why the journal cannot be written.
    """

    header: Header
    options: Options
    conversation: ConversationState
    agent: Agent | None
    is_connecting: bool
    connect_error: AgentError | None
    problem: AgentError | None
    always_allowed: frozenset[str]

    @property
    def actor(self) -> str | None:
        user = self.agent.user if self.agent else None
        return self.conversation.actor or self.options["actor"] or visitor_name() or user

    def can_replace(self, index: int) -> bool:
        """A turn that called tools stays in the history, or the agent would call them again."""
        owns_history = self.agent and not self.agent.keeps_history and self.options["send_history"]
        return all(
            not (later.tool_calls or later.detached)
            and (owns_history or (later.runs and not later.was_sent))
            for later in self.conversation.turns[index:]
        )
