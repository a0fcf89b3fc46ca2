"""Who may decide what about a waiting call. Nothing is approved by default."""

from __future__ import annotations

import copy
import difflib
import getpass
from collections.abc import Iterator

from ..backends.options import Policy
from ..conversation import events as ev
from ..conversation.decisions import Approve, Decision, Edit
from ..conversation.errors import UsageError
from ..conversation.fold import decided_arguments
from ..conversation.parts import ToolCall
from ..conversation.turn import Turn

AUTOMATIC_RESUMES = 100
"""After this many in a row a person is asked, in case the agent is in a loop."""


def decided(call: ToolCall, decision: Decision, by: str) -> ev.Decided:
    """The event for a decision, or an error if the agent would not accept it."""
    if not isinstance(decision, Decision):
        hint = "Add the brackets, as in" if isinstance(decision, type) else "Use"
        raise UsageError(
            f"{decision!r} is not a decision. {hint} Approve(), Edit({{...}}), Reject(...) or "
            "Respond(...)."
        )
    if decision.type not in call.allowed:
        choices = " or ".join(kind.capitalize() for kind in call.allowed)
        raise UsageError(
            f"The agent does not allow {decision.type.capitalize()} for {call.name}. Use {choices}."
        )
    if isinstance(decision, Approve) and call.arguments != call.proposed_arguments:
        call.arguments = copy.deepcopy(call.proposed_arguments)
        raise UsageError(
            f"The arguments of {call.name} were changed in place, which the agent would never see. "
            "Nothing was sent, and they are as proposed again. Use Edit({...})."
        )
    if isinstance(decision, Edit) and not decision.replace:
        _require_known(decision, call)
    decision = copy.deepcopy(decision)  # What was decided must not change with the caller's dict.
    arguments = decided_arguments(call, decision)
    return ev.Decided(call.key, decision, by, call.name, arguments)


def _require_known(edit: Edit, call: ToolCall) -> None:
    """Tools ignore unknown arguments, so a misspelt one would run the call unchanged."""
    proposed = call.proposed_arguments if isinstance(call.proposed_arguments, dict) else {}
    unknown = [name for name in edit.arguments if name not in proposed]
    if unknown and (kept := [name for name in proposed if name not in edit.arguments]):
        raise UsageError(
            f"The call to {call.name} has no argument {unknown[0]!r}, so nothing was sent. Did you "
            f"mean {difflib.get_close_matches(str(unknown[0]), kept, 1, 0)[0]!r}? To add one, give "
            f"them all: Edit(call.arguments | {{{unknown[0]!r}: ...}})."
        )


def automatic(turn: Turn, policy: Policy | None, always_allowed: set[str]) -> Iterator[ev.Decided]:
    """What the policy decides, and failing that, "always allow"."""
    for call in turn.open_calls:
        if policy:
            try:
                # A copy, so that a policy cannot change the arguments other than by an Edit.
                if (decision := policy(own := copy.deepcopy(call))) is not None:
                    name = getattr(policy, "__name__", type(policy).__name__)
                    yield decided(own, decision, f"policy {name}")
                    continue
            except Exception as error:
                call.note = f"The policy did not decide: {type(error).__name__}: {error}"
                call.revision += 1
                continue
        if call.name in always_allowed and "approve" in call.allowed:
            yield decided(call, Approve(), "always allow")


def person(actor: str | None, via: str) -> str:
    try:
        name = actor or getpass.getuser()
    except (KeyError, OSError):  # A container's user id may have no name.
        name = "user"
    return f"{name} ({via})"
