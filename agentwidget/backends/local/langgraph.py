"""Takes a LangGraph graph."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import functools
import inspect
import sys
import time
import traceback
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable, Iterator
from concurrent.futures import wait
from contextlib import aclosing, closing
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import Reject, Respond
from ...conversation.errors import RunFailed, UsageError
from ...conversation.parts import Call
from ...private_api import ToolNodeCalls
from ...transport.json_access import dig
from ..base import Address, Request
from ..formats.common_fields import tokens_used
from ..formats.graph_checkpoints import Thread
from ..formats.graph_stream import MODES, GraphStreamReader
from ..formats.langchain import LangChainReader, answers_by_interrupt, wire_of
from ..formats.typed_json import TypedJson, untyped
from .function import is_a, kernel_address, unwrapped
from .function_call import pieces_of
from .graph_tools import is_chat_completion, take_files, with_file_tools

_AT_HAND_S = 0.00005
"""An item that comes sooner than this was already in LangGraph's queue."""
_GATHER_S = 0.002
_OWN_TASK = (
    "Make a plain `ToolNode` the node, with no `max_concurrency`, or wrap each call in a `@task`, "
    "or ask in an earlier node. In a subgraph, use the latest LangGraph."
)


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
        self._is_async = _needs_event_loop(graph)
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
        self.guard = _guard_class()(request, self.reader, thread.messages)
        self._graph = _with_a_task_per_call(graph)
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


# Watching its models and tools.


@functools.cache
def _guard_class() -> Any:
    from langchain_core.callbacks import BaseCallbackHandler

    class Guard(BaseCallbackHandler):  # type: ignore[misc]
        """The callback that counts tokens, and holds back what must not start.

        A node's thread cannot be cancelled, so after Stop its next token, tool or node ends it.
        """

        raise_error = run_inline = True

        def __init__(self, request: Request, reader: GraphStreamReader, history: Any) -> None:
            self._is_chat = any(map(is_chat_completion, history))
            self.tokens: deque[ev.TokensUsed] = deque()
            self.ran_a_tool = False
            paused = request.turn.backend_state if request.decided else None
            self.reruns = _RerunWatch(dig(paused and paused.state, "held") or [])
            self._context, self._reader = request.context, reader
            declined = (c for c in request.decided if isinstance(c.decision, Reject | Respond))
            self._declined = {c.id: reader.unanswered.get(c.id) for c in declined}

        def check(self, *_: Any, **__: Any) -> None:
            if self._context.stopped:
                raise asyncio.CancelledError  # An `Exception` would be retried, or told the model.

        on_chain_start = on_chat_model_start = on_llm_new_token = check

        def on_tool_start(self, tool: Any, *_: Any, tool_call_id: str = "", **run: Any) -> None:
            self.check()
            call = self._declined.get(tool_call_id)
            if call and self._reader.unanswered.get(tool_call_id) is call:
                raise RunFailed(
                    f"The graph went on to {call.name}, which you declined, so it was held back. "
                    "Check that the graph still asks about this tool, and heeds the answer."
                )
            task, parent = dig(run, "metadata", "langgraph_checkpoint_ns"), run["parent_run_id"]
            self.reruns.start(
                run["run_id"], parent, task, tool["name"], tool_call_id, run.get("inputs")
            )
            self.ran_a_tool = True

        def on_tool_end(self, message: Any, *, run_id: Any, **_: Any) -> None:
            self.reruns.end(run_id)
            if found := take_files(message, with_pictures=not self._is_chat):
                self._reader.results[message.tool_call_id] = found

        def on_tool_error(self, error: BaseException, *, run_id: Any, **_: Any) -> None:
            self.reruns.end(run_id, error)

        def on_llm_end(self, response: Any, **_: Any) -> None:
            for first, *_others in filter(None, response.generations):
                message = getattr(first, "message", None)
                self._is_chat |= is_chat_completion(message)
                usage = getattr(message, "usage_metadata", None)
                self.tokens.extend(filter(None, [tokens_used(usage)]))

    return Guard


# Keeping a call from running twice.


def _with_a_task_per_call(graph: Any) -> Any:
    """A shallow copy, in which each call of a `ToolNode` has its own interrupts and result.

    LangGraph resumes a node from its start, and hands its answers to whichever `interrupt()` asks
    first. So when calls share a node, one that has returned runs again, and one can get the
    approval that was meant for another.
    """
    from langgraph.prebuilt import ToolNode

    graph = copy.copy(graph)
    graph.nodes = dict(graph.nodes)
    for name, node in graph.nodes.items():
        if type(node.bound) is ToolNode:
            graph.nodes[name] = node.copy({"bound": _split(name, with_file_tools(node.bound))})
        elif is_a(node.bound, "langgraph", "Pregel"):
            inner = _with_a_task_per_call(node.bound)
            graph.nodes[name] = node.copy({"bound": inner, "subgraphs": [inner]})
    return graph


def _split(name: str, node: Any) -> Any:
    from langgraph.func import task

    def run(input: Any, config: Any, **_: Any) -> Any:
        if not _can_wait(config) or len((calls := ToolNodeCalls(node, input)).each) < 2:
            return node.invoke(input, config)
        futures = [task(name=name)(_running(alone))(input) for alone in calls.each]
        wait(futures)
        return calls.combined(_results(futures))

    async def arun(input: Any, config: Any, **_: Any) -> Any:
        # Python 3.10 has no async tasks, and no async interrupts either.
        can_wait = sys.version_info >= (3, 11) and _can_wait(config)
        if not can_wait or len((calls := ToolNodeCalls(node, input)).each) < 2:
            return await node.ainvoke(input, config)
        futures = [task(name=name)(_awaiting(alone))(input) for alone in calls.each]
        await asyncio.gather(*futures, return_exceptions=True)
        return calls.combined(_results(futures))

    split = copy.copy(node)
    split.func, split.afunc = run, arun
    return split


def _results(futures: list[Any]) -> list[Any]:
    """The node pauses with all its calls' interrupts, in their order, unless one has failed."""
    from langgraph.errors import GraphInterrupt

    pauses = [e for future in futures if isinstance(e := future.exception(), GraphInterrupt)]
    results = [future.result() for future in futures if future.exception() not in pauses]
    if pauses:
        raise GraphInterrupt(tuple(each for pause in pauses for each in pause.args[0]))
    return results


def _can_wait(config: Any) -> bool:
    """A node that waits for its tasks holds a worker, so they must not all be taken."""
    is_sent = "__pregel_push" in config["metadata"]["langgraph_triggers"]
    return not (is_sent or config.get("max_concurrency"))


def _running(node: Any) -> Any:
    from langgraph.config import get_config

    return lambda input: node.invoke(input, get_config())


def _awaiting(node: Any) -> Any:
    from langgraph.config import get_config

    async def run(input: Any) -> Any:
        return await node.ainvoke(input, get_config())

    return run


class _RerunWatch:
    """The record that holds calls back where they cannot be given tasks, as in a node's loop.

    `held` is what `unsafe` gave at the pause that this run resumes.
    """

    def __init__(self, held: list[Any]) -> None:
        self._held = held
        self._started: dict[Any, tuple[str, str, str | None, Any, Any]] = {}
        self._returned: list[Any] = []
        self._paused: list[Any] = []

    def start(self, run: Any, parent: Any, task: str, name: str, id: str | None, args: Any) -> None:
        self._started[run] = task, name, id, args, parent
        for *call, has_returned in self._held:
            if call[:2] == [task, name] and call[2:] == ([id, None] if id else [None, args]):
                (self._returned if has_returned else self._paused).append(run)
                raise RunFailed(
                    f"The graph would have run {name} a second time, since LangGraph resumes a "
                    f"node from its start, so it was held back. {_OWN_TASK}"
                    if has_returned
                    else f"{name} and another call paused in one node, where either could get the "
                    f"other's answer, so it was held back. {_OWN_TASK}"
                )

    def end(self, run: Any, error: BaseException | None = None) -> None:
        is_pause = is_a(error, "langgraph", "GraphInterrupt")
        (self._paused if is_pause else self._returned).append(run)

    def unsafe(self, unanswered: list[ev.ToolCalled]) -> list[Any]:
        """The model's calls that a resume must not start, as JSON. Some are run with no id."""
        started = self._started
        paused = [run for run in self._paused if started[run][4] not in started]
        sharing = Counter(started[run][0] for run in paused)
        found = []
        for run in [*self._returned, *(run for run in paused if sharing[started[run][0]] > 1)]:
            task, name, id, args, _ = started[run]
            if id:
                found.append([task, name, id, None, run not in paused])
            elif call := next(
                (c for c in unanswered if (c.name, c.arguments) == (name, args)), None
            ):
                found.append([task, name, None, call.arguments, run not in paused])
        return found


# Telling whether it is async.


def _needs_event_loop(graph: Any) -> bool:
    """Whether a node, a tool or a middleware is only async.

    `astream` will not do for every graph: it refuses middleware that is only sync.
    """
    parts, seen = [graph], set()
    for part in parts:
        if id(part) in seen:
            continue
        seen.add(id(part))
        if is_a(part, "langchain", "AgentMiddleware"):
            names = {
                n for kind in type(part).__mro__[:-1] if not _is_base(kind) for n in vars(kind)
            }
            if any(
                f"a{n}" in names and n not in names for n in ("wrap_model_call", "wrap_tool_call")
            ):
                return True
        elif is_a(part, "langgraph", "Pregel"):
            branches = getattr(getattr(part, "builder", None), "branches", {})
            parts += [node.bound for node in part.nodes.values()]
            parts += [branch.path for each in branches.values() for branch in each.values()]
        elif is_a(part, "langchain_core", "Runnable"):
            fields = vars(part)
            if (fields.get("afunc") or fields.get("coroutine")) and not fields.get("func"):
                return True
            # A tool's class must have the sync method, so one that is only async raises there.
            if "_arun" in (own := vars(type(part))) and _is_unimplemented(own.get("_run")):
                return True
            parts += [*fields.values(), *getattr(part, "tools_by_name", {}).values()]
        elif inspect.ismethod(part):
            parts.append(part.__self__)
        elif inspect.isfunction(part) and part.__globals__.get("__name__", "").startswith("lang"):
            # `create_agent` keeps its middleware nowhere but in closures.
            parts += inspect.getclosurevars(part).nonlocals.values()
        elif type(part) in (list, tuple):
            parts += part
    return False


def _is_base(kind: type) -> bool:
    return kind.__name__ == "AgentMiddleware"


def _is_unimplemented(method: Any) -> bool:
    return inspect.isfunction(method) and method.__code__.co_names == ("NotImplementedError",)
