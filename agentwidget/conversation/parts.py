"""What a turn is made of: texts, tool calls and files, as immutable data."""

from __future__ import annotations

import json
import re
from typing import Any, Literal

from msgspec import Struct

from .decisions import Approve, Decision, Edit
from .events import ApprovalRequested, RanBefore
from .file import File

BY_POLICY = "policy "
"""How `decided_by` begins for a policy's decision. The policy's name follows."""


class Text(Struct, frozen=True, gc=False):
    """One message of the answer, or one piece of reasoning. `id` is the server's."""

    kind: Literal["text", "reasoning"]
    text: str
    id: str | None
    agent: str | None
    done: bool


class Call(Struct, frozen=True, gc=False):
    """A tool call at one moment. Users see it through a `ToolCall`.

    Attributes:
        key: Its one name in the conversation, on the page and in files. `id` is the server's.
        arguments: What the tool gets: the proposed arguments, with any edit applied.
        is_open: Whether it needs a decision, or has one that has not been sent.
        draft: A decision that was undone or could not be sent.
        edit: The last edit, which stays in `arguments` whenever the call waits again.
        revision: How often its decision has changed, by which a stale view is told.
        note: Why a policy did not decide it.
        featured: Whether its result is part of the answer.
        result_handle: What fetches the whole result, if the server has more than `output`.
        files: The pictures and other files in its result.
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
    approval: ApprovalRequested | None = None
    is_open: bool = False
    decision: Decision | None = None
    decided_by: str | None = None
    decided_at: float | None = None
    draft: Decision | None = None
    edit: Edit | None = None
    revision: int = 0
    ran_before: RanBefore | None = None
    note: str | None = None
    started_at: float | None = None
    ended_at: float | None = None
    featured: bool = False
    result_handle: str | None = None
    files: tuple[File, ...] = ()

    @property
    def allowed(self) -> tuple[str, ...]:
        return self.approval.allowed if self.approval else ()

    @property
    def description(self) -> str | None:
        return self.approval.description if self.approval else None

    @property
    def is_question(self) -> bool:
        return self.approval is not None and self.approval.is_question

    @property
    def is_by_policy(self) -> bool:
        return (self.decided_by or "").startswith(BY_POLICY)

    @property
    def is_limited_by_policy(self) -> bool:
        return self.is_by_policy and not isinstance(self.decision, Approve)

    @property
    def may_have_run(self) -> bool:
        """False if it was declined, or still needs a decision or the sending of one."""
        if self.approval is None:
            return True
        is_decided_elsewhere = self.decision is None and self.draft is not None
        is_approved = isinstance(self.decision, Approve | Edit)
        return not self.is_open and (is_approved or is_decided_elsewhere)

    def arguments_under(self, decision: Decision | None) -> Any:
        """The arguments that the tool gets under a decision."""
        proposed = self.proposed_arguments
        return edited(proposed, decision) if isinstance(decision, Edit) else proposed


class Artifact(Struct, frozen=True, gc=False):
    """A file that is part of the answer."""

    file: File
    agent: str | None


Part = Text | Call | Artifact


def edited(arguments: Any, edit: Edit) -> Any:
    is_whole = edit.replace or not isinstance(arguments, dict)
    return edit.arguments if is_whole else arguments | edit.arguments


def joined(chunks: list[str]) -> str:
    text = "".join(chunks)
    if text.isascii():
        return text
    # A server written in JavaScript can split an emoji between two deltas.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def as_text(value: Any, indent: int | None = None) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, indent=indent)


def fenced(text: str, language: str = "") -> str:
    """The text as a Markdown code block."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("```+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
