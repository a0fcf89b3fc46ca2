"""How a check decides a waiting call: from what became of the same call in the recording."""

from __future__ import annotations

from typing import Literal

from ..conversation.decisions import Approve, Decision, Edit, Respond
from ..conversation.parts import Call

Decisions = Literal["simulated", "recorded"]


class Undecidable(Exception):
    """The recording gives no safe decision for a call. The message says why, and what would."""


def decision_for(call: Call, recorded: Call, decisions: Decisions) -> Decision:
    """The decision for a call, given the very same one that the `recorded` agent went on from.

    Only "recorded" decisions let a tool run.
    """
    made = recorded.decision
    if call.is_question:  # An answer such as "yes" may be all that guards a tool.
        if made is None:
            raise Undecidable("The recording has no answer to the agent's question.")
        if decisions == "simulated":
            raise Undecidable(
                "The agent asks a question, and an answer may set a tool off. Pass "
                'decisions="recorded" to give the recorded one.'
            )
        return made
    is_run = isinstance(made, Approve | Edit)
    is_reusable = made is not None and made.type in call.allowed
    if made and is_reusable and (decisions == "recorded" or not is_run):
        return Edit(recorded.arguments, replace=True) if isinstance(made, Edit) else made
    if recorded.returned and "respond" in call.allowed:
        return Respond("null" if recorded.output is None else recorded.output)
    lack = (
        f"The agent does not let a recorded result stand in for {call.name}"
        if recorded.returned
        else f"The recording has no result for {call.name}"
    )
    way = 'decisions="recorded" to run it again' if is_reusable else "a policy= to decide it"
    raise Undecidable(f"{lack}, and it did not run. Pass {way}.")
