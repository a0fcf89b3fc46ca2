"""Tells whether a LangGraph graph must run on an event loop."""

from __future__ import annotations

import inspect
from typing import Any

from .function import is_a


def needs_event_loop(graph: Any) -> bool:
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
