"""What becomes of a model's call: it is refused, it waits for a decision, or its tool runs."""

from __future__ import annotations

import inspect
import logging
import traceback
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import DECISION_TYPES, Reject, Respond
from ...conversation.errors import UsageError
from ...conversation.parts import Call
from ...transport.run_context import RunContext
from ..base import Request
from ..formats.returned_files import returned
from ..local.async_bridge import awaited
from ..tools.results import plain_result
from ..tools.signature import InvalidArguments
from ..tools.tool import Tool

_log = logging.getLogger("agentwidget")
_CUT_OFF = "An earlier call of this tool was cut off, and it may have run."


def announced(
    call: ev.ToolCalled, tools: Mapping[str, Tool], request: Request
) -> ev.ToolCalled | ev.ApprovalRequested:
    """The call, or a request to approve it. Nobody is asked about a call that cannot run."""
    tool = tools.get(call.name)
    about = _CUT_OFF if tool and _was_cut_off(tool, request) else None
    if tool is None or not (tool.approval or about) or refusal(call, tools):
        return call
    return ev.ApprovalRequested(call.id, call.name, call.arguments, DECISION_TYPES, about)


def refusal(call: ev.ToolCalled | Call, tools: Mapping[str, Tool]) -> ev.ToolReturned | None:
    """The error for the model, if the call cannot run."""
    if call.name not in tools:
        cause = (
            f"There is no tool named {call.name!r}. The tools are: {', '.join(tools) or 'none'}."
        )
    else:
        try:
            tools[call.name].signature.bind(call.arguments)
            return None
        except InvalidArguments as error:
            cause = f"The arguments are invalid, so {call.name} did not run: {error}."
    return ev.ToolReturned(call.id, f"Error: {cause}", failed=True)


def declined(call: Call) -> ev.ToolReturned | None:
    """The result that a decision gives in the tool's place."""
    match call.decision:
        case Reject(reason):
            said = f" Their reason: {reason}" if reason else ""
            return ev.ToolReturned(
                call.id, f"The user rejected this call, so it did not run.{said}"
            )
        case Respond(message):
            return ev.ToolReturned(call.id, message)
    return None


def require_tool(call: Call, tools: Mapping[str, Tool]) -> None:
    if call.name not in tools:
        raise UsageError(
            f"This session has no tool named {call.name}, so nothing ran. Open the conversation "
            f"again with tools=[{call.name}], or reject the call.",
            unsent=True,
        )


def run_tool(call: ev.ToolCalled | Call, tool: Tool, context: RunContext) -> Iterator[ev.Output]:
    yield ev.Sending()  # It syncs the journal, so that a crash cannot hide that the tool began.
    context.check()
    try:
        value = tool.signature.bind(call.arguments)()
        if inspect.isawaitable(value) or inspect.isasyncgen(value):
            (value,) = awaited(_outcome(value), context)
        result = returned(list(value) if inspect.isgenerator(value) else value)
    except (Exception, SystemExit) as error:
        context.check()
        _log.info("The tool %s raised: %s", tool.name, context.secrets.hide(traceback.format_exc()))
        cause = plain_result(f"Error: {type(error).__name__}: {error}")
        yield ev.ToolReturned(call.id, cause, failed=True)
    else:
        yield from result.events(ev.ToolReturned(call.id, None))


async def _outcome(work: Any) -> AsyncIterator[Any]:
    yield [each async for each in work] if inspect.isasyncgen(work) else await work


def _was_cut_off(tool: Tool, request: Request) -> bool:
    """Whether a run of it has no result, as after Stop or a crash, and none was approved since."""
    is_in_doubt = False
    for turn in (*request.earlier, request.turn):
        ran = [call for call in turn.tool_calls if call.name == tool.name and call.may_have_run]
        if any(not call.returned and call.key not in request.run.decided for call in ran):
            is_in_doubt = True
        elif any(call.decision for call in ran):
            is_in_doubt = False
    return is_in_doubt
