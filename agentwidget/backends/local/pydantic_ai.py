"""Takes a Pydantic AI agent.

A turn's state has the `messages` that the turn added to the history and, while it waits, its
`pause`. Prompts that the agent writes itself are left out, as they may quote its dependencies.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import inspect
import uuid
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import DECISION_TYPES, Approve, Edit, Reject, Respond
from ...conversation.embedded_files import files_in, named_file
from ...conversation.errors import AgentError, RunFailed, UsageError
from ...conversation.parts import as_text
from ...conversation.state import TurnState
from ..base import Address, Request
from ..file_parts import prompt_content
from ..formats.file_limits import ANY_MODEL
from ..formats.returned_files import Returned
from . import sdk_run
from .function import is_a, kernel_address
from .pydantic_capability import capability
from .pydantic_messages import call_in, content_part, dumped, model_message

_KEY = "pydantic_ai"
_LOWEST = (1, 100)
_ALLOWED = {"approvals": DECISION_TYPES, "calls": ("reject", "respond")}
_EXTERNAL = "This tool runs outside the agent. Respond with its result."
_ADVICE = {
    "UsageLimitExceeded": "Check its tools for a loop, or ask it to go on.",
    "ContentFilterError": "Reword the prompt, or change the filter.",
    "UnexpectedModelBehavior": "Retry, or give the agent or its tool more `retries`.",
    "UserError": "Change how the agent is set up, and retry.",
}


def locate(target: Any) -> Address | None:
    if is_a(target, "pydantic_ai", "AgentRealtime"):
        raise UsageError("A realtime session talks over audio. Pass the Agent itself.")
    if not is_a(target, "pydantic_ai", "AbstractAgent"):
        return None
    import pydantic_ai

    sdk_run.require_version("pydantic-ai-slim", pydantic_ai.__version__, _LOWEST)
    return kernel_address(target, PydanticBackend, "Pydantic AI agent", name=target.name)


class PydanticBackend:
    """A backend that runs a Pydantic AI agent."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self.refuses_file = ANY_MODEL.refusal

    def run(self, request: Request) -> Iterator[ev.Output]:
        return _Run(self._agent, ANY_MODEL.fitted(request)).events()


class _Run(sdk_run.SdkRun):
    """One call of `Agent.run`."""

    def __init__(self, agent: Any, request: Request) -> None:
        self._name = agent.name or "Agent"
        super().__init__(request, self._name)
        self._agent = agent
        self._earlier_in_turn: list[Any] = []
        self._results: Any = None
        self._has_answered = False
        self._ids: dict[int, str] = {}

    async def prepare(self) -> None:
        from pydantic_ai.messages import ModelMessagesTypeAdapter, ModelRequest, SystemPromptPart

        request = self.request
        self._deps = sdk_run.inputs_as(self._agent.deps_type, request)
        history = [m for turn in request.turns_to_send[:-1] for m in self._messages_of(turn)]
        if request.decided:
            saved = sdk_run.saved_in(request.turn, _KEY)
            if "pause" not in saved:
                raise sdk_run.unreadable("it was not made by Pydantic AI")
            try:
                self._earlier_in_turn = saved["messages"]
                history += ModelMessagesTypeAdapter.validate_python(saved["messages"])
                self._results = self._decisions(history, saved["pause"])
            except (ValueError, LookupError, TypeError) as error:
                raise sdk_run.unreadable(type(error).__name__) from error
        # The agent adds its system prompts only to an empty history.
        head = await self._agent.system_prompt_parts(
            deps=self._deps, message_history=history, prompt=request.prompt
        )
        head += [SystemPromptPart(message["content"]) for message in request.system_messages]
        self._history = [ModelRequest(head), *history] if head else history

    def _messages_of(self, turn: TurnState) -> list[Any]:
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        saved = sdk_run.saved_in(turn, _KEY)
        if "messages" in saved and "pause" not in saved:
            try:
                return list(ModelMessagesTypeAdapter.validate_python(saved["messages"]))
            except ValueError:  # Another release wrote it.
                pass
        return list(map(model_message, sdk_run.retold(turn, self.request, content_part)))

    def _decisions(self, history: list[Any], pause: dict[str, Any]) -> Any:
        from pydantic_ai import DeferredToolRequests, ToolApproved, ToolDenied

        decided = self.request.decided
        ids = {call.id for call in decided}
        last = [message for message in history if message.kind == "response"][-1]
        waiting = [part for part in last.tool_calls if part.tool_call_id in ids]
        sdk_run.require_shown(decided, [call_in(part) for part in waiting])
        approvals, answers = {}, {}
        for call in decided:
            match call.decision:
                case Approve():
                    approvals[call.id] = ToolApproved()
                case Edit():
                    approvals[call.id] = ToolApproved(
                        override_args=sdk_run.jsonable(call.arguments)
                    )
                case Reject(reason=reason):
                    approvals[call.id] = ToolDenied(reason) if reason else ToolDenied()
                case Respond(message=message):
                    answers[call.id] = sdk_run.jsonable(message)
        requests = DeferredToolRequests(approvals=waiting, calls=waiting, metadata=pause)
        return requests.build_results(approvals=approvals, calls=answers)

    async def drive(self) -> None:
        from pydantic_ai import DeferredToolRequests, RunUsage, UserError

        self._usage = RunUsage()
        try:
            try:  # Without this type, a call that needs approval is an error.
                result = await self._run([self._agent.output_type, DeferredToolRequests])
            except UserError as error:
                if self.has_begun or "output validators" not in str(error):
                    raise
                result = await self._run(None)
        except Exception as error:
            if failure := self._explained(error):
                raise failure from error
            raise
        finally:
            self.count(self._usage)
        state = {"messages": self._earlier_in_turn + dumped(result.new_messages())}
        if not isinstance(output := result.output, DeferredToolRequests):
            self.say(ev.StateSaved({_KEY: state}))
            if is_a(output, "pydantic_ai", "BinaryContent"):
                self._show(output)
            else:
                self.conclude(output)
            return
        metadata = sdk_run.jsonable(output.metadata)
        self.say(ev.StateSaved({_KEY: state | {"pause": metadata}}))
        for kind, allowed in _ALLOWED.items():
            for part in getattr(output, kind):
                about = _described(metadata.get(part.tool_call_id) or {}, kind)
                self.say(ev.ApprovalRequested(*call_in(part), allowed, about))

    async def _run(self, output_type: Any) -> Any:
        run = self._agent.run(
            None if self.request.decided else prompt_content(self.request.turn, content_part),
            output_type=output_type,
            message_history=self._history,
            deferred_tool_results=self._results,
            deps=self._deps,
            usage=self._usage,
            infer_name=False,  # It would set the agent's name.
            event_stream_handler=self._handle,
            capabilities=[capability(self._around_tool)],
        )
        # Each token suspends the run several times, and in its own task that passes fewer frames.
        return await asyncio.create_task(run)

    async def _around_tool(self, _: Any, *, call: Any, args: Any, handler: Any, **__: Any) -> Any:
        """An agent that a tool runs streams nothing, so its calls are shown when it is done."""
        from pydantic_ai import capture_run_messages

        self.begin_step()
        with capture_run_messages() as messages:
            result = await handler(args)
        if messages:
            self.speak_as(_delegate_of(self._agent, call.tool_name))
        run_id = messages[-1].run_id if messages else None
        for part in (p for message in messages if message.run_id == run_id for p in message.parts):
            if part.part_kind in ("tool-call", "tool-return", "retry-prompt") and part.tool_name:
                part = dataclasses.replace(part, tool_call_id=f"{run_id}/{part.tool_call_id}")
                if part.part_kind == "tool-call":
                    self.say(ev.ToolCalled(*call_in(part)))
                else:
                    self._returned(part)
        found = self.note_result(call.tool_call_id, result)
        return found.content(content_part) if found else result

    async def _handle(self, context: Any, events: AsyncIterable[Any]) -> None:
        """It takes the place of the agent's own handler, so it passes each event on to that."""

        async def read() -> AsyncIterator[Any]:
            async for event in events:
                self._read(event)
                yield event

        self.has_begun = True
        self.count(self._usage)
        if handler := self._agent.event_stream_handler:
            await handler(context, read())
        async for event in events:
            self._read(event)

    def _read(self, event: Any) -> None:
        match event.event_kind:
            case "part_delta":
                delta = event.delta
                self._words(delta.part_delta_kind, getattr(delta, "content_delta", ""), event.index)
            case "part_start":
                self.speak_as(self._name)
                self._has_answered, self._ids[event.index] = True, uuid.uuid4().hex[:12]
                self._words(event.part.part_kind, getattr(event.part, "content", ""), event.index)
                if event.part.part_kind == "builtin-tool-return":
                    self._returned(event.part)
                elif event.part.part_kind == "file":
                    self._show(event.part.content)
            case "part_end":
                self._finished(event.part, self._ids[event.index])
            # A resumed run announces the calls of its pause again.
            case "function_tool_call" if self._has_answered:
                self.speak_as(self._name)
                self.say(ev.ToolCalled(*call_in(event.part)))
            case "function_tool_result" if event.tool_call_id in self.unanswered:
                self._returned(event.part, getattr(event, "content", None))
            case "output_tool_call":  # The output is not made from the words before it.
                self.release()
            case "model_response_rejected":
                self.withdraw()

    def _words(self, kind: str, text: Any, index: int) -> None:
        if text and kind == "text":
            self.say(ev.TextDelta(text, self._ids[index]))
        elif text and kind == "thinking":
            self.say(ev.ReasoningDelta(text, self._ids[index]))

    def _finished(self, part: Any, id: str) -> None:
        if part.part_kind == "text" and part.content:
            for citation in getattr(part, "citations", None) or ():
                for source in citation.sources:
                    url = getattr(source, "url", None)
                    if title := getattr(source, "title", None) or url:
                        self.say(ev.Cited(title, url))
            self.say(ev.TextDone(part.content, id))
        elif part.part_kind == "thinking" and part.content:
            self.say(ev.ReasoningDone(part.content, id))
        elif part.part_kind == "builtin-tool-call":
            self.say(ev.ToolCalled(*call_in(part), hosted=True))

    def _show(self, content: Any) -> None:
        self.show(named_file(None, content.media_type, content.data))

    def _returned(self, part: Any, beside: Any = None) -> None:
        """`beside` is the content of a `ToolReturn`, which the model gets after the result."""
        outcome = getattr(part, "outcome", "retried")  # Older releases have a part for a retry.
        has_failed = outcome not in ("success", "denied")
        output = sdk_run.jsonable(part.content)
        if files := files_in(sdk_run.jsonable(beside)):
            self.results.setdefault(part.tool_call_id, Returned(output, files))
        self.say(ev.ToolReturned(part.tool_call_id, output, has_failed, part.tool_name))

    def _explained(self, error: Exception) -> AgentError | None:
        cause = str(getattr(error, "message", error)).rstrip(".")
        if self.request.decided and not self.has_begun:
            return RunFailed(
                f"The agent could not resume, so nothing ran: {type(error).__name__}: {cause}. Fix "
                "that, and decide again.",
                unsent=True,
            )
        if is_a(error, "pydantic_ai", "ModelHTTPError"):
            return sdk_run.model_failure(error)
        for name, advice in _ADVICE.items():
            if is_a(error, "pydantic_ai", name):
                return RunFailed(f"Pydantic AI ended the run: {cause}. {advice}")
        return None


def _described(metadata: dict[str, Any], kind: str) -> str | None:
    """What the tool said when it deferred. The framework adds entries of its own."""
    said = {name: value for name, value in metadata.items() if not name.startswith("pydantic_ai")}
    lines = [_EXTERNAL] * (kind == "calls") + [f"{n}: {as_text(v)}" for n, v in said.items()]
    return "\n".join(lines) or None


def _delegate_of(agent: Any, tool: str) -> str:
    """The name of the one agent that a tool's function refers to, or else the tool's."""
    tools = [getattr(toolset, "tools", None) for toolset in agent.toolsets]
    functions = [each[tool].function for each in tools if isinstance(each, dict) and tool in each]
    variables: dict[str, Any] = {}
    for function in functions:
        with contextlib.suppress(TypeError, ValueError):  # It is no function, or has an empty cell.
            seen = inspect.getclosurevars(function)
            variables |= {**seen.globals, **seen.nonlocals}
    names = [v.name or n for n, v in variables.items() if is_a(v, "pydantic_ai", "AbstractAgent")]
    return str(names[0]) if len(names) == 1 else tool
