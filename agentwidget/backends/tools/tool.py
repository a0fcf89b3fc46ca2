"""`Tool`: a function that a model may call."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.backends.tools.docstrings", "agentwidget.backends.tools.signature"]

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

from ...conversation.errors import UsageError
from .docstrings import read_docstring
from .signature import InvalidArguments, Signature

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Tool:
    """A typed function, sync or async, that a model may call. It runs in this kernel.

    >>> def lookup(order_id: int) -> str:
    ...     "Find an order."
    >>> AgentChat("databricks-claude-sonnet-4-5", tools=[Tool(lookup, approval=False)])

    A bare function in `tools=` stands for `Tool(function)`.

    A parameter may be a str, int, float, bool, date, `Literal`, enum, list, dict, dataclass,
    `TypedDict` or Pydantic 2 model, and the function gets a value of that type. A default makes it
    optional. Its description comes from a Google, NumPy or Sphinx docstring, or from
    `Annotated[int, "In euros."]`, and its constraints from `msgspec.Meta` or Pydantic's `Field`.
    The model can neither see nor set an argument that `functools.partial` binds.

    A result that is not text goes to the model as JSON, or failing that as its `str`. The model
    gets the first 100,000 characters, and `call.output` has them all. A table, a figure or an image
    in the result, also within a list or a dict, is added to `turn.artifacts`. A table goes as its
    records; past 5 MB of CSV, the model gets its first lines and `call.output` its name. A picture
    goes as a picture with a name, and if the model refuses it, a retry sends only the name.

    Args:
        approval: False runs it without asking.
        name: What the model calls it. By default, the function's name.
        description: What the model is told of it. By default, the docstring.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        approval: bool = True,
        name: str | None = None,
        description: str | None = None,
    ) -> None:
        if not callable(function):
            raise UsageError(
                f"A tool is a function, not a {type(function).__name__}. Pass the function "
                "itself, without calling it and without a framework's decorator."
            )
        if not isinstance(approval, bool):
            raise UsageError("approval must be True or False. To decide by rule, pass policy=.")
        inner = function.func if isinstance(function, functools.partial) else function
        self.function, self.approval = function, approval
        self.name = name or str(getattr(inner, "__name__", type(inner).__name__))
        if not _NAME.fullmatch(self.name):
            raise UsageError(
                f"A model cannot call a tool named {self.name!r}. Give it up to 64 letters, "
                'digits, "_" and "-": Tool(function, name="...").'
            )
        summary, meanings = read_docstring(inspect.getdoc(inner) or "")
        self.description = summary if description is None else description
        self.signature = Signature(function, self.name, meanings)

    @property
    def definition(self) -> dict[str, Any]:
        """What the model is sent: the name, the description and the JSON schema."""
        return {
            "name": self.name,
            "description": self.description or self.name,  # Some providers refuse an empty one.
            "parameters": self.signature.schema,
        }

    def __repr__(self) -> str:
        return f"Tool({self.name}, approval={self.approval})"


Tools = Iterable[Tool | Callable[..., Any]]


def tools_by_name(given: Tools | None) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for each in given or ():
        tool = each if isinstance(each, Tool) else Tool(each)
        if tool.name in tools:
            raise UsageError(
                f'Two tools are named {tool.name}. Rename one: Tool(function, name="...").'
            )
        tools[tool.name] = tool
    return tools


def require_valid_edit(tools: Tools | None, name: str, arguments: Any) -> None:
    """Raises if the tool is one of these, and cannot be called with the edited arguments."""
    if tool := tools_by_name(tools).get(name):
        try:
            tool.signature.bind(arguments)
        except InvalidArguments as error:
            raise UsageError(
                f"That edit does not fit {name}, so nothing ran: {error}. Correct it."
            ) from None
