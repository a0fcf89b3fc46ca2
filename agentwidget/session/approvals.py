"""Who may decide what about a waiting call. Nothing is approved by default."""

from __future__ import annotations

import copy
import difflib
from collections.abc import Iterable, Iterator, Set

from ..backends.options import Policy
from ..conversation import events as ev
from ..conversation.decisions import Approve, Decision, Edit
from ..conversation.errors import UsageError
from ..conversation.parts import BY_POLICY, Call
from ..conversation.tool_call import ToolCall

AUTOMATIC_RESUMES = 100
"""After this many in a row a person is asked, in case the agent is in a loop."""


def decided(call: Call, decision: Decision, by: str) -> ev.Decided:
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
    if isinstance(decision, Edit) and not decision.replace:
        _require_known(decision, call)
    decision = copy.deepcopy(decision)  # What was decided must not change with the caller's dict.
    return ev.Decided(call.key, decision, by, call.name, call.arguments_under(decision))


def undone(call: Call) -> ev.Decided:
    return ev.Decided(call.key, None, "", call.name)


def automatic(
    calls: Iterable[Call], policy: Policy | None, always_allowed: Set[str]
) -> Iterator[ev.Decided | ev.PolicyFailed]:
    """What the policy decides, and failing that, "always allow"."""
    for call in calls:
        try:
            if policy and (decision := policy(shown := ToolCall(call))) is not None:
                shown.require_unchanged(decision)
                name = getattr(policy, "__name__", type(policy).__name__)
                yield decided(call, decision, BY_POLICY + name)
            elif call.name in always_allowed and "approve" in call.allowed:
                yield decided(call, Approve(), "always allow")
        except Exception as error:
            note = f"The policy did not decide: {type(error).__name__}: {error}"
            yield ev.PolicyFailed(call.key, note)


def _require_known(edit: Edit, call: Call) -> None:
    """Tools ignore unknown arguments, so a misspelt one would run the call unchanged."""
    proposed = call.proposed_arguments if isinstance(call.proposed_arguments, dict) else {}
    unknown = [name for name in edit.arguments if name not in proposed]
    if unknown and (kept := [name for name in proposed if name not in edit.arguments]):
        raise UsageError(
            f"The call to {call.name} has no argument {unknown[0]!r}, so nothing was sent. Did you "
            f"mean {difflib.get_close_matches(str(unknown[0]), kept, 1, 0)[0]!r}? To add one, give "
            f"them all: Edit(call.arguments | {{{unknown[0]!r}: ...}})."
        )
