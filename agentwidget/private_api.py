"""Every use of a dependency's private members. A test of each fails if it changes."""

from __future__ import annotations

import contextlib
import copy
import importlib
import sys
import threading
import traceback
from collections.abc import Callable
from types import MethodType
from typing import Any


def custom_headers(config: Any) -> dict[str, str]:
    """The `custom_headers` of a `WorkspaceClient`, which the SDK adds to its own calls."""
    return dict(getattr(config, "_custom_headers", {}))


def init_auth(config: Any) -> None:
    """Drop the SDK's cached token. The method is private in the SDK of Runtime 15.4."""
    (getattr(config, "init_auth", None) or config._init_auth)()  # noqa: SLF001


def transport_for(client: Any, url: Any) -> Any:
    """The transport that an httpx client takes to a URL, after the proxy settings."""
    return client._transport_for_url(url)  # noqa: SLF001


def notebook_context() -> Any:
    """What a Databricks runtime knows of the notebook, as the SDK and MLflow read it; or None."""
    try:
        return importlib.import_module("dbruntime.databricks_repl_context").get_context()
    except Exception:  # Elsewhere there is no such module, and a job may have no context.
        return None


def wrap_body_reader(response: Any, wrap: Callable[[Any], Any]) -> bool:
    """Replace the h11 reader of an httpx response's body. False if it is not where we look."""
    with contextlib.suppress(AttributeError):
        parser = response.stream._httpcore_stream._stream._connection._h11_state  # noqa: SLF001
        parser._reader = wrap(parser._reader)  # noqa: SLF001
        return True
    return False


def model_context(loaded: Any) -> Any:
    """The artifacts and settings that `mlflow.pyfunc.load_model` gives a model with each call."""
    return getattr(getattr(loaded, "_model_impl", None), "context", None)


def is_mlflow_probe() -> bool:
    """Whether `mlflow.genai.evaluate` is only trying out the caller. Its stack is the one sign."""
    return any(
        frame.f_code.co_name == "check_model_prediction"
        and frame.f_globals.get("__name__", "").startswith("mlflow.")
        for frame, _ in traceback.walk_stack(None)
    )


def running_module(thread: threading.Thread) -> str | None:
    """The module whose code another thread is in right now."""
    frame = sys._current_frames().get(thread.ident or 0)  # noqa: SLF001
    return frame.f_globals.get("__name__") if frame else None


def handoff_target(handoff: Any) -> Any:
    """The agent behind an entry of an OpenAI agent's `handoffs`; None for a hand-built one."""
    if hasattr(handoff, "handoffs"):
        return handoff
    reference = getattr(handoff, "_agent_ref", None)
    return reference and reference()


def node_with_tools(node: Any, tools: dict[str, Any]) -> Any:
    """A copy of a LangGraph `ToolNode` that runs these tools, by name, in place of its own."""
    node = _copied_node(node)
    node._tools_by_name = tools  # noqa: SLF001
    return node


def _copied_node(node: Any) -> Any:
    node = copy.copy(node)
    node.func = MethodType(node.func.__func__, node)
    node.afunc = MethodType(node.afunc.__func__, node)
    return node


class ToolNodeCalls:
    """The calls in the input of a LangGraph `ToolNode`.

    Attributes:
        each: For each call, a copy of the node that runs no other.
    """

    def __init__(self, node: Any, input: Any) -> None:
        self._node = node
        calls, self._shape = node._parse_input(input)  # noqa: SLF001
        self.each = [self._alone(call) for call in calls]

    def combined(self, outputs: list[Any]) -> Any:
        """What the node would have returned, from what its copies did."""
        outputs = [output for (output,) in outputs]
        return self._node._combine_tool_outputs(outputs, self._shape)  # noqa: SLF001

    def _alone(self, call: Any) -> Any:
        alone = _copied_node(self._node)
        alone._parse_input = lambda _: ([call], self._shape)  # noqa: SLF001
        alone._combine_tool_outputs = lambda outputs, _: outputs  # noqa: SLF001
        return alone
