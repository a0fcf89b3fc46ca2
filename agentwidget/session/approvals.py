"""Who may decide what about a waiting call. Nothing is approved by default."""

from __future__ import annotations

__lazy_modules__ = ["difflib"]

import copy
import difflib
from collections.abc import Iterable, Iterator, Set

from ..backends.options import Options
from ..backends.tools.tool import require_valid_edit
from ..conversation import events as ev
from ..conversation.decisions import Approve, Decision, Edit, Reject, Respond
from ..conversation.errors import UsageError
from ..conversation.parts import BY_POLICY, Call
from ..conversation.state import TurnState
from ..conversation.tool_call import ToolCall

AUTOMATIC_RESUMES = 100
"""After this many in a row a person is asked, in case the agent is in a loop."""


def decided(call: Call, decision: Decision, by: str, options: Options) -> ev.Decided:
    """The event for a decision, or an error if the agent would not accept it."""
    if not isinstance(decision, Decision):
        hint = "Add the brackets, as in" if isinstance(decision, type) else "Use"
        raise UsageError(
            f"{decision!r} is not a decision. {hint} Approve(), Edit({{...}}), Reject(...) or "
            "Respond(...)."
        )
    if isinstance(decision, Approve) and call.edit:
        decision = call.edit  # Those are the arguments that the call shows.
    if decision.type not in call.allowed:
        choices = " or ".join(kind.capitalize() for kind in call.allowed)
        raise UsageError(
            f"The agent does not allow {decision.type.capitalize()} for {call.name}. Use {choices}."
        )
    if isinstance(decision, Edit) and not decision.replace:
        _require_known(decision, call)
        if call.edit:
            decision = Edit(call.edit.arguments | decision.arguments, call.edit.replace)
    decision = copy.deepcopy(decision)  # What was decided must not change with the caller's dict.
    arguments = call.arguments_under(decision)
    if isinstance(decision, Edit):
        require_valid_edit(options["tools"], call.name, arguments)
    return ev.Decided(call.key, decision, by, call.name, arguments)


def undone(call: Call) -> ev.Decided:
    return ev.Decided(call.key, None, "", call.name)


def standing(turn: TurnState) -> list[ev.Decided]:
    """The decisions that hold although the turn's last run did not leave.

    Only those that set the run off wait again, and never one by which a policy limits a call.
    """
    run = turn.runs[-1]
    return [
        ev.Decided(call.key, call.decision, call.decided_by or "", call.name, call.arguments)
        for call in turn.calls_with(run.decided)
        if call.decided_at != run.started_at or call.is_limited_by_policy
    ]


def automatic(
    calls: Iterable[Call], options: Options, always_allowed: Set[str], ran: Iterable[Call] = ()
) -> Iterator[ev.Decided | ev.RanBefore | ev.PolicyFailed]:
    """What the policy decides, and failing that, "always allow".

    Neither may run a tool again that `ran` in a turn that is being retried.
    """
    last_runs = {call.name: call for call in ran}
    for call in calls:
        try:
            made = _by_rule(call, options, always_allowed)
        except Exception as error:
            note = f"The policy did not decide: {type(error).__name__}: {error}"
            yield ev.PolicyFailed(call.key, note)
            made = None
        last = last_runs.get(call.name)
        if last and not (made and isinstance(made.decision, Reject | Respond)):
            yield ev.RanBefore(call.key, last.ended_at or last.started_at or 0, last.returned)
        elif made:
            yield made


def _by_rule(call: Call, options: Options, always_allowed: Set[str]) -> ev.Decided | None:
    policy = options["policy"]
    if policy and (decision := policy(shown := ToolCall(call))) is not None:
        shown.require_unchanged(decision)
        name = getattr(policy, "__name__", type(policy).__name__)
        return decided(call, decision, BY_POLICY + name, options)
    if call.name in always_allowed and "approve" in call.allowed:
        return decided(call, Approve(), "always allow", options)
    return None


def _require_known(edit: Edit, call: Call) -> None:
    """Tools ignore unknown arguments, so a misspelt one would run the call unchanged."""
    proposed = call.arguments if isinstance(call.arguments, dict) else {}
    unknown = [name for name in edit.arguments if name not in proposed]
    if unknown and (kept := [name for name in proposed if name not in edit.arguments]):
        raise UsageError(
            f"The call to {call.name} has no argument {unknown[0]!r}, so nothing was sent. Did you "
            f"mean {difflib.get_close_matches(str(unknown[0]), kept, 1, 0)[0]!r}? To add one, give "
            f"them all: Edit(call.arguments | {{{unknown[0]!r}: ...}})."
        )
