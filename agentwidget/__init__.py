"""Chat, inside a notebook, with any agent deployed on Databricks.

>>> from agentwidget import AgentChat
>>> AgentChat("demo")
"""

from typing import TYPE_CHECKING, Any

from .conversation.decisions import Approve, Edit, Reject, Respond
from .conversation.errors import AgentError
from .conversation.parts import ToolCall
from .conversation.turn import Turn
from .session.session import Session

if TYPE_CHECKING:
    from .widget.chat import AgentChat

__all__ = [
    "AgentChat",
    "AgentError",
    "Approve",
    "Edit",
    "Reject",
    "Respond",
    "Session",
    "ToolCall",
    "Turn",
]


def __getattr__(name: str) -> Any:
    # A script that only uses Session should not pay for importing ipywidgets.
    if name == "AgentChat":
        from .widget.chat import AgentChat

        return AgentChat
    raise AttributeError(f"module 'agentwidget' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
