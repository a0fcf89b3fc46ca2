"""What a turn is made of: texts and tool calls, in the order they appeared."""

from __future__ import annotations

import json
import reprlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from .decisions import Decision
from .errors import UsageError
from .events import ApprovalRequested
from .tables import parsed, table_of


@dataclass(eq=False, slots=True)
class Text:
    """One message of the answer, or one piece of reasoning."""

    kind: Literal["text", "reasoning"]
    id: str | None = None
    agent: str | None = None
    chunks: list[str] = field(default_factory=list, repr=False)
    done: bool = False
    revision: int = field(default=0, repr=False)
    """Counts every change other than appending a chunk and finishing."""

    @property
    def text(self) -> str:
        return joined(self.chunks)


def joined(chunks: list[str]) -> str:
    text = "".join(chunks)
    if text.isascii():
        return text
    # A server written in JavaScript can split an emoji between two deltas.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


@dataclass(eq=False, slots=True, repr=False)
class ToolCall:
    """A call that the agent made or wants to make.

    >>> call = session.pending[0]
    >>> call.name, call.arguments
    ('refund_order', {'order_id': 1042, 'amount': 89.0, 'reason': 'Customer request'})

    Attributes:
        arguments: What the tool gets: the proposed arguments, with any edit applied.
        output: The result; None until `returned`.
        decision: What was decided, if the call needed approval; see also `decided_by`.
    """

    key: str
    id: str
    name: str
    arguments: Any
    proposed_arguments: Any
    agent: str | None = None
    hosted: bool = False
    output: Any = None
    returned: bool = False
    failed: bool = False
    decision: Decision | None = None
    decided_by: str | None = None
    decided_at: datetime | None = None
    approval: ApprovalRequested | None = None
    ticket: str | None = None
    """Names this one request for a decision, until the decision has been sent."""
    note: str | None = None
    started_at: float | None = None
    ended_at: float | None = None
    revision: int = 0

    @property
    def allowed(self) -> tuple[str, ...]:
        """The kinds of decision that the agent accepts for this call."""
        return self.approval.allowed if self.approval else ()

    @property
    def description(self) -> str | None:
        """What the agent says about the call, or the text of its question."""
        return self.approval.description if self.approval else None

    @property
    def is_question(self) -> bool:
        """Whether the agent paused to ask something, rather than to run a tool."""
        return self.approval is not None and self.approval.is_question

    def to_pandas(self) -> Any:
        """A tabular result as a pandas DataFrame."""
        table = table_of(parsed(self.output))
        if table is None:
            raise UsageError(f"The result of {self.name} is not a table. Use `.output` instead.")
        import pandas

        return pandas.DataFrame(table[1], columns=table[0])

    def __repr__(self) -> str:
        decision = f", decision={self.decision!r}" if self.decision else ""
        output = f", output={_brief.repr(self.output)}" if self.returned else ""
        return f"ToolCall({self.name!r}, {_brief.repr(self.arguments)}{decision}{output})"


Part = Text | ToolCall

_brief = reprlib.Repr()
_brief.maxstring, _brief.maxdict = 120, 12


def as_text(value: Any, indent: int | None = None) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, indent=indent)
