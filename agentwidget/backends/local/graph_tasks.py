"""Gives each call of a graph's `ToolNode` a task of its own, so that none runs twice."""

from __future__ import annotations

import asyncio
import copy
import sys
from concurrent.futures import wait
from typing import Any

from ...private_api import ToolNodeCalls
from .function import is_a
from .graph_tools import with_file_tools


def with_a_task_per_call(graph: Any) -> Any:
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
            inner = with_a_task_per_call(node.bound)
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
