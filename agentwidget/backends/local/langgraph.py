"""Takes a LangGraph graph."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import inspect
import time
import traceback
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing, closing
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import Reject
from ...conversation.errors import RunFailed, UsageError
from ...conversation.parts import Call
from ..base import Address, Request
from ..formats.graph_checkpoints import Thread
from ..formats.graph_stream import MODES, GraphStreamReader
from ..formats.langchain import LangChainReader, answers_by_interrupt, wire_of
from ..formats.typed_json import TypedJson, untyped
from .function import is_a, kernel_address, unwrapped
from .function_call import pieces_of
from .graph_async import needs_event_loop
from .graph_guard import guard_class
from .graph_tasks import with_a_task_per_call

_AT_HAND_S = 0.00005
"""An item that comes sooner than this was already in LangGraph's queue."""
_GATHER_S = 0.002


def locate(target: object) -> Address | None:
    graph = unwrapped(target)
    if is_a(graph, "langgraph", "StateGraph"):
        raise UsageError("This graph is not compiled. Pass `graph.compile()` instead.")
    if not is_a(graph, "langgraph", "Pregel"):
        return None
    if "durability" not in inspect.signature(graph.stream).parameters:
        raise UsageError("This LangGraph is too old. Run `%pip install 'langgraph>=1.2'`.")
    builder = getattr(graph, "builder", None)
    keys = list(builder.schemas[builder.input_schema]) if builder else []
    if "messages" not in keys:
        raise UsageError(
            f"This graph takes no `messages` (its input has {', '.join(keys) or 'no keys'}), so "
            "there is nowhere to put a prompt. Base its state on `MessagesState`, or pass a "
            "function that calls it: `lambda messages: graph.invoke({'question': "
            "messages[-1]['content']})['answer']`."
        )
    return kernel_address(graph, GraphBackend, "LangGraph graph", name=graph.get_name())


class GraphBackend:
    """A backend that runs a copy of a graph, on a checkpointer that is filled from the log."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._is_async = needs_event_loop(graph)
        self._kept: dict[str, Any] = {}
        """The state's objects that have no JSON form. The log holds their tokens."""

    def run(self, request: Request) -> Iterator[ev.Output]:
        run = _GraphRun(self._graph, request, TypedJson(self._kept))
        yield ev.Sending()
        reader, thread = run.reader, run.thread
        for call in request.decided:
            if wire_of(call, "breakpoint"):
                reader.unanswered.pop(call.id, None)
                if isinstance(call.decision, Reject):
                    reason = call.decision.reason or "Stopped at a breakpoint."
                    for id in (call.id, *reader.unanswered):
                        yield ev.ToolReturned(id, f"Not run. {reason}", failed=True)
                    return
                yield ev.ToolReturned(call.id, "Continued")
        try:
            yield from pieces_of(run.async_events if self._is_async else run.events, request)
        except RunFailed as error:
            yield from (*reader.flush(), *run.guard.tokens)
            if run.refused_its_answer(error.__cause__):
                raise RunFailed(
                    f"The graph refused the decision: {error.__cause__}", unsent=True
                ) from error.__cause__
            if reader.has_stepped:
                yield thread.saved(is_finished=False)
            raise
        yield from (*reader.flush(), *run.guard.tokens)
        yield from run.last_step() if reader.is_at_breakpoint else ()
        held = run.guard.reruns.unsafe(list(reader.unanswered.values())) if reader.is_paused else []
        yield thread.saved(is_finished=not reader.is_paused, is_paused=reader.is_paused, held=held)
        yield from run.cards() if reader.is_paused else reader.direct_result()


class _GraphRun:
    """One run of a graph. Making it runs none of the graph, so its errors are `unsent`."""

    def __init__(self, graph: Any, request: Request, codec: TypedJson) -> None:
        from langchain_core.runnables.config import var_child_runnable_config

        var_child_runnable_config.set(None)  # Asked from another graph's tool, it is no subgraph.
        self._request, self._codec = request, codec
        try:
            self.thread = thread = Thread(request, codec)
        except Exception as error:
            raise RunFailed(
                f"The graph's saved state cannot be read ({error!r}), so nothing was run. Open "
                "the conversation from a file that is whole, or start a new one.",
                unsent=True,
            ) from error
        self.reader = GraphStreamReader(
            request, graph.get_name(), codec, thread.start, thread.start_values
        )
        self.guard = guard_class()(request, self.reader, thread.messages)
        self._graph = with_a_task_per_call(graph)
        self._graph.checkpointer = thread.saver
        config = {"configurable": {"thread_id": request.session_id}, "callbacks": [self.guard]}
        self._arguments = {
            "input": self._resume() if request.decided else self._prompt(),
            "config": config,
            "context": _context(graph, request),
            "stream_mode": MODES,
            "subgraphs": True,
            "durability": "sync",  # Or a reducer could change a value before it is saved.
        }

    def events(self) -> Iterator[ev.Event]:
        try:
            with closing(self._graph.stream(**self._arguments)) as stream:
                is_streaming, asked_at = False, 0.0
                for namespace, mode, data in stream:
                    had_to_wait = time.perf_counter() - asked_at > _AT_HAND_S
                    yield from self._read(namespace, mode, data)
                    if had_to_wait and is_streaming and mode == "messages":
                        time.sleep(_GATHER_S)  # Waking for every token costs more than the token.
                    is_streaming, asked_at = mode == "messages", time.perf_counter()
        except asyncio.CancelledError:
            self._request.context.check()
            raise

    async def async_events(self) -> AsyncIterator[ev.Event]:
        async with aclosing(self._graph.astream(**self._arguments)) as stream:
            async for item in stream:
                for event in self._read(*item):
                    yield event

    def cards(self) -> Iterator[ev.Event]:
        state = self._graph.get_state(self.thread.config())
        return self.reader.pause([{each.id for each in task.interrupts} for task in state.tasks])

    def last_step(self) -> Iterator[ev.Event]:
        """An older LangGraph does not stream the checkpoint before an `interrupt_after`."""
        states = [self._graph.get_state(self.thread.config(), subgraphs=True)]
        for state in states:
            states += [task.state for task in state.tasks if hasattr(task.state, "tasks")]
            path = state.config["configurable"].get("checkpoint_ns", "")
            data = {"values": state.values, "next": list(state.next), "metadata": state.metadata}
            yield from self._read(tuple(filter(None, path.split("|"))), "checkpoints", data)

    def refused_its_answer(self, error: BaseException | None) -> bool:
        """Whether the one `interrupt()` that was answered found that against its schema."""
        frames = traceback.walk_tb(error.__traceback__) if error else ()
        places = [(frame.f_globals.get("__name__"), frame.f_code.co_name) for frame, _ in frames]
        is_alone = len(self._request.decided) == 1 and not self.reader.has_stepped
        return is_alone and not self.guard.ran_a_tool and ("langgraph.types", "interrupt") in places

    def _read(self, namespace: tuple[str, ...], mode: str, data: Any) -> Iterable[ev.Event]:
        if mode != "checkpoints":
            return self.reader.read(namespace, mode, data)
        self.thread.note("|".join(namespace), data["values"])
        tokens = [self.guard.tokens.popleft() for _ in range(len(self.guard.tokens))]
        return [*self.reader.read(namespace, mode, data), *tokens]

    def _prompt(self) -> dict[str, Any]:
        from langchain_core.messages import convert_to_messages

        messages = convert_to_messages(self.thread.new_messages())
        has_no_reducer = is_a(self._graph.channels["messages"], "langgraph", "LastValue")
        return {"messages": [*self.thread.messages, *messages] if has_no_reducer else messages}

    def _resume(self) -> Any:
        from langgraph.types import Command

        calls = self._request.decided
        if not (self.thread.loaded and self._is_waiting_for(calls)):
            raise RunFailed(
                "This graph is not paused at these calls, so nothing was run. Decide them with "
                "the agent that made them, or start a new conversation.",
                unsent=True,
            )
        if any(wire_of(call, "breakpoint") for call in calls):
            return None
        return Command(resume=copy.deepcopy(answers_by_interrupt(calls)))

    def _is_waiting_for(self, calls: list[Call]) -> bool:
        """Whether the checkpoint holds the very calls that were shown, at nodes of this graph."""
        root, asked = self.thread.loaded[0], []
        if not self._graph.get_state(self.thread.config()).tasks:
            return False
        for _, channel, value in root.pending_writes:
            for each in value if channel == "__interrupt__" else ():
                cards = LangChainReader("", ()).interrupt(each.id, self._plain(each.value))
                asked += [(each.id, card.name, card.arguments) for card in cards]
        made = {
            call["id"]: (call["name"], call["args"])
            for checkpoint in self.thread.loaded
            for message in checkpoint.checkpoint["channel_values"].get("messages") or ()
            for call in getattr(message, "tool_calls", ())
        }
        for call in calls:
            shown = call.name, call.proposed_arguments
            is_asked = wire_of(call, "breakpoint") or (wire_of(call, "interrupt"), *shown) in asked
            if not is_asked or self._plain(made.get(call.id, shown)) != list(shown):
                return False
        return True

    def _plain(self, value: Any) -> Any:
        return untyped(self._codec.dump(value))


def _context(graph: Any, request: Request) -> Any:
    """With no `custom_inputs`, the schema's defaults; failing that None, as in LangGraph."""
    given, schema = copy.deepcopy(request.options["custom_inputs"]) or {}, graph.context_schema
    if not (dataclasses.is_dataclass(schema) or hasattr(schema, "model_fields")):
        return given
    try:
        return graph.context_schema(**given)
    except (TypeError, ValueError) as error:
        if not given:
            return None
        raise UsageError(
            f"custom_inputs does not fit the graph's context_schema, so nothing was run: {error}",
            unsent=True,
        ) from error
