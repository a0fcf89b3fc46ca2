"""What the policy and the `input` function did for one row, and whether they still would."""

from __future__ import annotations

import contextlib
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct

from ..backends.options import Options
from ..conversation import events as ev
from ..conversation.conversation import Conversation
from ..conversation.decisions import Approve, Decision, Edit, Reject, Respond
from ..conversation.errors import UsageError
from ..conversation.parts import Call
from ..conversation.plain_json import plain_json
from ..conversation.secrets import Secrets
from ..conversation.state import TurnState
from ..session import approvals
from .fingerprint import digest
from .results import Result

_BY_KIND: dict[str, Decision] = {
    "approve": Approve(),
    "edit": Approve(),  # A result has only the edited arguments.
    "reject": Reject(),
    "respond": Respond(""),
}
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 100


class GatedCall(Struct, frozen=True, omit_defaults=True):
    """A call that waited, as the agent proposed it, and the policy's decision if it made one.

    Attributes:
        is_partial: Whether an earlier release kept only the kind of a rejection or a response.
    """

    request: ev.ApprovalRequested
    decision: Decision | None = None
    agent: str | None = None
    is_partial: bool = False


class Provenance(Struct, frozen=True, omit_defaults=True):
    """What one row's answer rests on.

    Attributes:
        input: A digest of what that function returned.
        agent: A digest of the row's agent, if the rows have agents of their own.
    """

    gated: tuple[GatedCall, ...] = ()
    input: str | None = None
    agent: str | None = None


def input_digest(prompts: Sequence[str], options: Options) -> str | None:
    if to_input := options["input"]:
        with contextlib.suppress(Exception):  # The row fails with this error when it is asked.
            return " ".join(digest(plain_json(to_input(prompt), "input")) for prompt in prompts)
    return None


def gated_calls(turns: Sequence[TurnState]) -> tuple[GatedCall, ...]:
    """The calls that the policy was shown, or would have been if there were one."""
    last = turns[-1]
    was_shown = len(last.runs) <= approvals.AUTOMATIC_RESUMES and last.runs[-1].sent
    calls = (call for turn in turns for call in turn.tool_calls)
    return _gated(call for call in calls if call.decision or (call.is_open and was_shown))


def decided_calls(log: Sequence[ev.Entry]) -> tuple[GatedCall, ...]:
    """Those of an unfinished row. The calls that still wait are for today's policy to decide."""
    if not any(type(event) is ev.Decided for _, _, event in log):
        return ()
    conversation = Conversation()
    for entry in log:
        conversation.apply(entry)
    calls = (call for turn in conversation.state().turns for call in turn.tool_calls)
    return _gated(call for call in calls if call.decision)


def recovered_calls(result: Result, checkpointed: Sequence[GatedCall]) -> tuple[GatedCall, ...]:
    """Those of an earlier release's row: from its last checkpoint, and the rest from its result."""
    exact = [call for call in checkpointed if call.decision]
    found = []
    for call in result.tool_calls or ():
        waits = result.status == "interrupted" and call["output"] is None
        if call["decision"] and exact:
            found.append(exact.pop(0))
        elif call["decision"] or waits:
            request = ev.ApprovalRequested("", call["name"], call["arguments"], tuple(_BY_KIND))
            found.append(GatedCall(request, _BY_KIND.get(call["decision"]), is_partial=True))
    return tuple(found)


def require_current(
    prompts: Sequence[str],
    kept: Provenance,
    options: Options,
    secrets: Secrets,
    holder: str,
    another: str,
    agent: str | None = None,
) -> None:
    """Refuse a row that would go differently today. Asking it again could repeat its tools."""
    if change := _change(prompts, kept, options, secrets, agent):
        (option, detail), question = change, secrets.hide(prompts[0])
        raise UsageError(
            f"{holder} holds the row {_brief.repr(question)} for a different {option}: {detail}. "
            f"The row was neither returned nor asked again. Pass the earlier {option}, leave the "
            f"row out, or use {another}, which runs its tools again."
        )


def _change(
    prompts: Sequence[str], kept: Provenance, options: Options, secrets: Secrets, agent: str | None
) -> tuple[str, str] | None:
    if kept.agent != agent:
        return "agent", "it has been deployed again, or is asked as another user"
    if kept.input != input_digest(prompts, options):
        return "input", "the function now gives something else for it"
    for gated in secrets.reveal(kept.gated):
        request, arguments = gated.request, gated.request.arguments
        call = Call(
            *(request.key, request.id, request.name, arguments, arguments, gated.agent),
            approval=request,
            is_open=True,
        )
        outcome = next(approvals.automatic([call], options, set()), None)
        today = outcome.decision if isinstance(outcome, ev.Decided) else None
        if _effect(call, today, gated) != _effect(call, gated.decision, gated):
            note = f" ({outcome.note})" if isinstance(outcome, ev.PolicyFailed) else ""
            before, now = (_named(secrets.hide(each), gated) for each in (gated.decision, today))
            return "policy", f"{call.name} got {before}, and now gets {now}{secrets.hide(note)}"
    return None


def _effect(call: Call, decision: Decision | None, gated: GatedCall) -> Any:
    """What the agent is sent."""
    if isinstance(decision, Approve | Edit):
        return "run", digest(call.arguments_under(decision))
    return type(decision) if gated.is_partial else decision


def _named(decision: Decision | None, gated: GatedCall) -> str:
    if decision is None:
        return "no decision"
    return type(decision).__name__ if gated.is_partial else _brief.repr(decision)


def _gated(calls: Iterable[Call]) -> tuple[GatedCall, ...]:
    return tuple(
        GatedCall(
            ev.ApprovalRequested(
                *(call.id, call.name, call.proposed_arguments, call.allowed, call.description),
                is_question=call.is_question,
                key=call.key,
            ),
            call.decision,
            call.agent,
        )
        for call in calls
    )
