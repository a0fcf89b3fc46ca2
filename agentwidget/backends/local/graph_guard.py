"""Watches a graph's models and tools, and holds back a call that must not start."""

from __future__ import annotations

import asyncio
import functools
from collections import Counter, deque
from typing import Any

from ...conversation import events as ev
from ...conversation.decisions import Reject, Respond
from ...conversation.errors import RunFailed
from ...transport.json_access import dig
from ..base import Request
from ..formats.common_fields import tokens_used
from ..formats.graph_stream import GraphStreamReader
from .function import is_a
from .graph_tools import is_chat_completion, take_files

_OWN_TASK = (
    "Make a plain `ToolNode` the node, with no `max_concurrency`, or wrap each call in a `@task`, "
    "or ask in an earlier node. In a subgraph, use the latest LangGraph."
)


@functools.cache
def guard_class() -> Any:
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
