"""Takes an agent of the OpenAI Agents SDK.

A turn's state has the `agent` that spoke last, and either the `items` that the turn added to the
history or its `pause`, which is the SDK's `RunState` without the history and the context.
"""

from __future__ import annotations

import contextlib
import inspect
import traceback
from collections.abc import Iterator
from typing import Any, get_args, get_origin, get_type_hints

import msgspec

from ...conversation import events as ev
from ...conversation.decisions import Approve, Reject
from ...conversation.errors import AgentError, RunFailed, UsageError
from ...conversation.parts import as_text
from ...private_api import handoff_target
from ..base import Address, Request
from ..file_parts import prompt_content, responses_part
from ..formats.file_limits import RESPONSES_MODEL
from ..formats.responses_reader import ResponsesReader
from . import sdk_run
from .function import is_a, kernel_address
from .openai_items import (
    approval_for,
    items_from,
    last_prompt,
    normalized,
    with_files,
    without_context,
)
from .text_runs import TextBuffer

_KEY = "openai_agents"
_LOWEST = (0, 20)
_TEXT_DELTA = "response.output_text.delta"
_NOT_FROM_THE_WIRE = (ev.TokensUsed, ev.ApprovalRequested)
"""The SDK's own totals include sub-agents, and it may answer an MCP approval by itself."""
_FOR_VOICE = "talks over audio. Pass an agents.Agent with the same instructions and tools."
_UNDRIVABLE = {
    "RealtimeAgent": _FOR_VOICE,
    "VoicePipeline": _FOR_VOICE,
    "SandboxAgent": "needs a RunConfig with its sandbox. Pass a function that calls Runner.run.",
}


def locate(target: Any) -> Address | None:
    for name, way in _UNDRIVABLE.items():
        if is_a(target, "agents", name):
            raise UsageError(f"A {name} {way}")
    if not is_a(target, "agents", "AgentBase"):  # A project's own `agents.Agent` has no such base.
        return None
    import agents

    sdk_run.require_version("openai-agents", agents.__version__, _LOWEST)
    return kernel_address(target, AgentsBackend, "OpenAI agent", name=target.name)


class AgentsBackend:
    """A backend that runs an agent with the SDK's `Runner`."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent
        self.refuses_file = RESPONSES_MODEL.refusal

    def run(self, request: Request) -> Iterator[ev.Output]:
        return _Run(self._agent, RESPONSES_MODEL.fitted(request)).events()


class _Run(sdk_run.SdkRun):
    """One call of `Runner.run_streamed`."""

    def __init__(self, root: Any, request: Request) -> None:
        super().__init__(request, root.name)
        self._team = _team_of(root)
        self._start = self._speaker = root
        self._reader = ResponsesReader()
        self._has_responded = True
        """Whether the next event begins a response. A custom model may send only their ends."""
        self._deltas = TextBuffer(self._read_delta)
        self._shown = {call.id for call in request.turn.tool_calls}
        self._prompt = {"role": "user", "content": prompt_content(request.turn, responses_part)}

    async def prepare(self) -> None:
        request = self.request
        self._context = sdk_run.inputs_as(_context_type(list(self._team.values())), request)
        history = request.system_messages
        for turn in request.turns_to_send[:-1]:
            saved = sdk_run.saved_in(turn, _KEY)
            items = saved.get("items")
            if not isinstance(items, list):
                items = items_from(sdk_run.retold(turn, request, responses_part))
            history += items
            self._start = self._team.get(str(saved.get("agent")), self._start)
        self._history = msgspec.to_builtins(history)  # A copy, which a handoff's filter may change.
        self._input = await self._resumed() if request.decided else [*self._history, self._prompt]

    async def _resumed(self) -> Any:
        from agents import RunState

        saved = sdk_run.saved_in(self.request.turn, _KEY)
        if "pause" not in saved:
            raise sdk_run.unreadable("it was not made by the OpenAI Agents SDK")
        try:
            pause = msgspec.to_builtins(saved["pause"])
            if saved["follows_history"]:
                pause["original_input"][:0] = self._history
            self._start = self._team[saved["start"]]
            state = await RunState.from_json(self._start, pause, context_override=self._context)
            waiting = [(item, approval_for(item)) for item in state.get_interruptions()]
        except Exception as error:
            raise sdk_run.unreadable(f"{type(error).__name__}: {error}") from error
        decided = self.request.decided
        sdk_run.require_shown(decided, [(a.id, a.name, a.arguments) for _, a in waiting])
        for item, asked in waiting:
            shown = (asked.id, asked.name, asked.arguments)
            call = next(c for c in decided if (c.id, c.name, c.proposed_arguments) == shown)
            if isinstance(call.decision, Approve):
                state.approve(item)
            else:
                state.reject(item, rejection_message=getattr(call.decision, "reason", None))
        return state

    async def drive(self) -> None:
        import agents

        begin_step, note_result = self.begin_step, self.note_result

        class Hooks(agents.RunHooks):  # type: ignore[misc]
            """The hook that is told before each tool starts, and what it returns."""

            async def on_tool_start(self, *_: Any) -> None:
                begin_step()

            async def on_tool_end(self, context: Any, _agent: Any, _tool: Any, result: Any) -> None:
                note_result(getattr(context, "tool_call_id", ""), result)

        # Tracing is left as the user has set it, so nothing is exported that would not be anyway.
        config = agents.RunConfig(call_model_input_filter=self._before_model_call)
        self._result = result = agents.Runner.run_streamed(
            self._start, self._input, context=self._context, hooks=Hooks(), run_config=config
        )
        usage = result.context_wrapper.usage
        self.counted = (usage.input_tokens, usage.output_tokens)
        try:
            async for event in result.stream_events():
                self._read(event)
        except Exception as error:
            if failure := self._explained(error):
                raise failure from error
            raise
        finally:
            self._deltas.flush()
            self.count(result.context_wrapper.usage)
            self._pass_on(self._reader.flush())
        self._finish(result)

    def _read(self, event: Any) -> None:
        data = event.data if event.type == "raw_response_event" else None
        if data is not None and data.type == _TEXT_DELTA and type(data.delta) is str:
            self._deltas.add(data.delta, data.item_id)
            return
        self._deltas.flush()
        if data is not None:
            self._read_frame(data.model_dump(mode="json", exclude_none=True, warnings=False))
            return
        self.count(self._result.context_wrapper.usage)
        if event.type == "agent_updated_stream_event":
            self._speaker = event.new_agent
            if self.has_begun:
                self._save()
        elif event.item.type in ("tool_call_output_item", "handoff_output_item"):
            self._pass_on(self._reader.item(sdk_run.jsonable(event.item.to_input_item())))

    def _read_delta(self, text: str, id: Any) -> None:
        self._read_frame({"type": _TEXT_DELTA, "item_id": id, "delta": text})

    def _read_frame(self, frame: dict[str, Any]) -> None:
        if frame.get("type") == "response.created" or self._has_responded:
            self._reader = ResponsesReader()  # Chat Completions gives every item one id.
            self.speak_as(self._speaker.name)
        self._has_responded = frame.get("type") == "response.completed"
        self._pass_on(self._reader.frame(frame))

    def _pass_on(self, events: Any) -> None:
        for event in events:
            if not isinstance(event, _NOT_FROM_THE_WIRE):
                self.say(event)

    def _before_model_call(self, call: Any) -> Any:
        """An agent that runs as a tool streams nothing, but its model's input shows its calls."""
        self.begin_step()
        if call.agent is not self._result.current_agent:
            self.speak_as(call.agent.name)
            items = call.model_data.input
            for item in items[last_prompt(items) :]:
                kind, id = item.get("type"), item.get("call_id")
                is_new_result = kind == "function_call_output" and id in self.unanswered
                if is_new_result or (kind == "function_call" and id not in self._shown):
                    self._shown.add(id)
                    self._pass_on(ResponsesReader().item(sdk_run.jsonable(item)))
        if self.results:
            is_chat = not isinstance(model := call.agent.model, str | None) and not is_a(
                model, "agents", "OpenAIResponsesModel"
            )
            call.model_data.input = with_files(call.model_data.input, self.results, is_chat=is_chat)
        return call.model_data

    def _finish(self, result: Any) -> None:
        waiting = [(item.agent.name, approval_for(item)) for item in result.interruptions]
        if not waiting:
            self.conclude(result.final_output)
        for call in self.request.decided:
            if call.id in self.unanswered - {asked.id for _, asked in waiting}:
                word = "Rejected" if isinstance(call.decision, Reject) else "Approved"
                self.say(ev.ToolReturned(call.id, f"{word}. No result was reported."))
        if not waiting:
            added = [i.to_input_item() for i in result.new_items if i.type != "tool_approval_item"]
            self._save(items=sdk_run.jsonable(with_files([self._prompt, *added], self.results)))
            if self._reader.failure:
                raise self._reader.failure
            return
        pause = sdk_run.jsonable(
            without_context(result.to_state().to_json(context_serializer=lambda _: {}))
        )
        given, known = pause["original_input"], len(self._history)
        if follows := list(map(normalized, given[:known])) == list(map(normalized, self._history)):
            del given[:known]
        self._save(pause=pause, follows_history=follows, start=self._start.name)
        for name, asked in waiting:
            if asked.id not in self.unanswered:
                self.speak_as(name)
            self.say(asked)

    def _save(self, **state: Any) -> None:
        self.say(ev.StateSaved({_KEY: {"agent": self._speaker.name, **state}}))

    def _explained(self, error: Any) -> AgentError | None:
        if is_a(error, "agents", "ModelBehaviorError") and not self.has_begun:  # A tool is gone.
            return sdk_run.unreadable(error)
        if is_a(error, "openai", "APIStatusError"):
            return sdk_run.model_failure(error)
        if isinstance(error, NotImplementedError) and _place_of(error) == "stream_response":
            return RunFailed(
                f"The model of {self._speaker.name} cannot stream. Give it a "
                "`stream_response`, which need yield only a `ResponseCompletedEvent`."
            )
        if is_a(error, "agents", "MaxTurnsExceeded"):
            return RunFailed(
                f"The agent reached the SDK's limit of {self._result.max_turns} model calls in one "
                "turn. Check its tools for a loop, or ask it to go on."
            )
        if not type(error).__name__.endswith("GuardrailTripwireTriggered"):
            return None
        if is_a(error, "agents", "InputGuardrailTripwireTriggered"):
            self._save(items=[])  # Later turns must not carry the prompt past the guardrail.
        self.withdraw()
        found = getattr(error, "guardrail_result", error)
        info = found.output.output_info
        why = "" if info is None else f": {as_text(sdk_run.jsonable(info)).rstrip('.')}"
        return RunFailed(
            f"The guardrail {found.guardrail.get_name()} stopped the run{why}. Reword the prompt, "
            "or change the guardrail."
        )


def _place_of(error: Exception) -> str:
    return traceback.extract_tb(error.__traceback__)[-1].name


def _team_of(root: Any) -> dict[str, Any]:
    """The agents that handoffs lead to, by name."""
    team: dict[str, Any] = {}
    found = [root]
    for agent in found:
        if agent.name not in team:
            team[agent.name] = agent
            found += filter(None, map(handoff_target, agent.handoffs))
    return team


def _context_type(team: list[Any]) -> Any:
    """The `T` of `Agent[T]`, or else of a function's `RunContextWrapper[T]`."""
    from agents import RunContextWrapper

    hints = [getattr(agent, "__orig_class__", None) for agent in team]
    users = [inspect.unwrap(each) for a in team for each in (a.instructions, *a.tools)]
    for function in filter(inspect.isroutine, users):
        with contextlib.suppress(NameError, TypeError):
            for hint in get_type_hints(function).values():
                if RunContextWrapper in getattr(get_origin(hint), "__mro__", ()):
                    hints.append(hint)
    return next((kind for hint in hints for kind in get_args(hint) if kind is not Any), None)
