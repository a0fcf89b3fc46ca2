"""`ToolCall`: a call as users and policies see it."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.conversation.tables"]

import copy
import reprlib
import warnings
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

from msgspec.structs import replace

from .decisions import Approve, Decision, Edit
from .errors import AgentError, UsageError
from .parts import Call, edited
from .query_result import QueryResult
from .secrets import Secrets
from .tables import file_table, result_table

_UNTYPED = "The columns' types are not known, so they are text."

_brief = reprlib.Repr()
_brief.maxstring, _brief.maxdict = 120, 12


class ToolCall:
    """A call that the agent made or wants to make. It stays current as the turn goes on.

    >>> call = session.pending[0]
    >>> call.name, call.arguments
    ('refund_order', {'order_id': 1042, 'amount': 89.0, 'reason': 'Customer request'})

    Attributes:
        key: The call's one name in its conversation. `id` is the server's, and may be reused.
        agent: The sub-agent that made it.
    """

    def __init__(
        self,
        call: Call,
        latest: Callable[[str], Call | None] = lambda _: None,
        secrets: Secrets | None = None,
        fetch_result: Callable[[str], None] | None = None,
    ) -> None:
        self.key, self.id, self.name, self.agent = call.key, call.id, call.name, call.agent
        self._known, self._latest, self._fetch_result = call, latest, fetch_result
        self._reveal = (secrets or Secrets()).reveal
        self._lent: tuple[Any, Any] | None = None
        self._shown = self._edited = call.arguments
        """The arguments as this object last showed them, and as they were edited through it."""

    @property
    def arguments(self) -> Any:
        """What the tool gets: the proposed arguments, with any edit applied."""
        self._shown = self._call.arguments
        own = self._reveal(self._shown)
        if self._lent is None or repr(self._lent[0]) != repr(own):
            self._lent = own, copy.deepcopy(own)  # A change in place must not reach the record.
        return self._lent[1]

    @property
    def proposed_arguments(self) -> Any:
        """What the agent asked for, before any edit."""
        return copy.deepcopy(self._reveal(self._call.proposed_arguments))

    @property
    def output(self) -> Any:
        """The result; None until `returned`."""
        return self._call.output

    @property
    def returned(self) -> bool:
        """Whether the result has come."""
        return self._call.returned

    @property
    def failed(self) -> bool:
        """Whether the result is an error."""
        return self._call.failed

    @property
    def allowed(self) -> tuple[str, ...]:
        """The kinds of decision that the agent accepts for this call."""
        return self._call.allowed

    @property
    def description(self) -> str | None:
        """What the agent says about the call, or the text of its question."""
        return self._call.description

    @property
    def is_question(self) -> bool:
        """Whether the agent paused to ask something, rather than to run a tool."""
        return self._call.is_question

    @property
    def decision(self) -> Decision | None:
        """What was decided, if the call needed approval."""
        return copy.deepcopy(self._reveal(self._call.decision))

    @property
    def decided_by(self) -> str | None:
        """Who or which policy decided."""
        return self._call.decided_by

    @property
    def decided_at(self) -> datetime | None:
        """When it was decided."""
        at = self._call.decided_at
        return None if at is None else datetime.fromtimestamp(at, timezone.utc)

    @property
    def note(self) -> str | None:
        """Why the call was left to a person."""
        if (before := self._call.ran_before) is None:
            return self._call.note
        at = datetime.fromtimestamp(before.ran_at, timezone.utc)
        ran = "last ran" if before.returned else "may have run"
        return f"{self.name} {ran} at {at:%Y-%m-%d %H:%M:%S} UTC, in a turn that this one retries."

    def to_pandas(self) -> Any:
        """A tabular result as a pandas DataFrame.

        It reads the first table among the call's files, or else records, columns and rows, a SQL
        result, CSV or a Markdown table. Rows that are still at the server are fetched first, and a
        warning says so if any are missing.

        JSON keeps its own types, and CSV and Markdown get theirs as in `File.to_pandas`. In SQL:

        - Integers and BOOLEAN are int64 and bool, or Int64 and boolean if they have nulls.
        - FLOAT and DOUBLE are float64. DECIMAL, DATE and BINARY are Decimal, date and bytes.
        - TIMESTAMP is datetime64 in UTC, and TIMESTAMP_NTZ is datetime64 with no zone.
        - ARRAY, MAP and STRUCT are lists and dicts, whose members have their types.
        - Any other type, or a value that Python cannot hold, is text.
        """
        problem = self._complete_result()
        query = QueryResult.within(self.output)
        if problem and not query:
            raise problem
        lacks_types = None
        if query and query.sql_types is None:
            lacks_types = _UNTYPED
            query = replace(query, sql_types=["STRING"] * len(query.columns))
        files = (file_table(file) for file in self._call.files)
        table = query.table if query else next(filter(None, files), None)
        table = table or result_table(self.output)
        if table is None:
            raise UsageError(f"The result of {self.name} is not a table. Use `.output` instead.")
        lacks = [table.shortfall, lacks_types]
        if any(lacks):
            warnings.warn(" ".join(filter(None, [*lacks, str(problem or "")])), stacklevel=2)
        return table.to_pandas()

    def require_unchanged(self, decision: Decision) -> None:
        """Raise if `decision` would run other arguments than the ones that were read here."""
        call = self._call
        is_known = self._reveal(call.arguments) in self._reveal([self._shown, self._edited])
        if isinstance(decision, Approve | Edit) and not is_known:
            raise UsageError(
                f"The arguments of {self.name} were edited elsewhere since you read them, so "
                "nothing was sent. Look at `.arguments`, and decide again."
            )
        if isinstance(decision, Approve) and self._lent and self._lent[0] != self._lent[1]:
            self._lent = None
            raise UsageError(
                f"The arguments of {self.name} were changed in place, which the agent would never "
                "see. Nothing was sent, and they are as before again. Use Edit({...})."
            )
        if isinstance(decision, Edit):
            self._edited = edited(call.arguments, decision)

    def _complete_result(self) -> AgentError | None:
        """Fetch what the server still has of the result. Gives the reason if that fails."""
        try:
            if self._call.result_handle and self._fetch_result:
                self._fetch_result(self.key)
        except AgentError as error:
            return error
        return None

    @property
    def _call(self) -> Call:
        self._known = self._latest(self.key) or self._known
        return self._known

    def __reduce__(self) -> tuple[Any, ...]:
        return ToolCall, (self._call,)

    def __repr__(self) -> str:
        call = self._call
        self._shown = call.arguments
        decision = f", decision={call.decision!r}" if call.decision else ""
        output = f", output={_brief.repr(self.output)}" if self.returned else ""
        return f"ToolCall({self.name!r}, {_brief.repr(call.arguments)}{decision}{output})"
