"""Chat, inside a notebook, with any agent deployed on Databricks.

>>> from agentwidget import AgentChat
>>> AgentChat("demo")
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import errors, events
from .backends.base import Request
from .backends.tools.tool import Tool
from .conversation.decisions import Approve, Decision, Edit, Reject, Respond
from .conversation.errors import AgentError
from .conversation.tool_call import ToolCall
from .session.session import Session
from .session.turn import Turn

if TYPE_CHECKING:
    from .batch.ask import ask_many
    from .batch.check import check
    from .batch.evaluation import evaluation_rows
    from .batch.predict import predict_fn
    from .cli.doctor import doctor
    from .library.kept import conversations
    from .widget.chat import AgentChat
    from .widget.compare import Compare

__all__ = [
    "AgentChat",
    "AgentError",
    "Approve",
    "Compare",
    "Decision",
    "Edit",
    "Reject",
    "Request",
    "Respond",
    "Session",
    "Tool",
    "ToolCall",
    "Turn",
    "ask_many",
    "check",
    "conversations",
    "doctor",
    "errors",
    "evaluation_rows",
    "events",
    "predict_fn",
]

# A script that only uses Session should not pay for importing ipywidgets or narwhals.
_ON_FIRST_USE = {
    "AgentChat": ".widget.chat",
    "Compare": ".widget.compare",
    "ask_many": ".batch.ask",
    "check": ".batch.check",
    "conversations": ".library.kept",
    "doctor": ".cli.doctor",
    "evaluation_rows": ".batch.evaluation",
    "predict_fn": ".batch.predict",
}


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> Any:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'agentwidget' has no attribute {name!r}")
        return getattr(importlib.import_module(_ON_FIRST_USE[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
