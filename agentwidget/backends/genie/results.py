"""Fetches the rows of the queries that Genie ran."""

from __future__ import annotations

import math
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import AgentError, RunFailed, suppress_status
from ...conversation.parts import Call
from ...conversation.query_result import QueryResult
from ...transport.json_access import dig, items, number_at, text_at
from ...transport.run_context import RunContext
from ...workspace.statements import ANSWER_S, Statement, StatementReader
from .api import GenieApi, MessageId

_PATIENCE_S = 5.0
_VALUES_IN_A_TURN = 200_000
"""How many values are fetched with an answer. Later chunks wait until somebody asks."""
_EXPIRED = "The result has expired. Fetching it runs the query again."


class _Expired(Exception):
    """The warehouse no longer has the result."""


class ResultFetcher:
    """The fetcher of one message's results. `may_rerun` lets it run an expired query again."""

    def __init__(
        self, api: GenieApi, id: MessageId, context: RunContext, *, may_rerun: bool = True
    ) -> None:
        self._api, self._id, self._context = api, id, context
        self._may_rerun = may_rerun
        self._reader = StatementReader(api.http, context, _PATIENCE_S)

    def returned(self, call_id: str, attachment: Any) -> ev.ToolReturned:
        """A query's result. If that cannot be had, the turn stands, and can fetch it later."""
        handle = self._id.handle
        try:
            statement = self._statement(attachment)
        except _Expired:
            return ev.ToolReturned(call_id, _EXPIRED, handle=handle)
        except AgentError as error:
            return ev.ToolReturned(call_id, str(error), failed=True, handle=handle)
        result, is_whole, _ = self._read(statement, attachment, _VALUES_IN_A_TURN)
        return ev.ToolReturned(call_id, result.as_output(), handle=None if is_whole else handle)

    def postponed(self, call_id: str, _attachment: Any) -> ev.ToolReturned:
        return ev.ToolReturned(
            call_id, "The result has not been fetched yet.", handle=self._id.handle
        )

    def whole(self, call: Call) -> ev.ResultRevised:
        """All of a call's result. In Agent mode, only the SQL says which attachment has it."""
        attachments = items(self._reader.get(self._api.message_path(self._id)), "attachments")
        found = [each for each in attachments if text_at(each, "attachment_id") == call.id]
        sql = text_at(call.arguments, "sql")
        found += [each for each in attachments if is_same_sql(sql, dig(each, "query", "query"))]
        if not found:
            raise AgentError("Genie keeps no more of it. For all of it, run the call's SQL.")
        result, _, problem = self._read(self._statement(found[0]), found[0], math.inf)
        if problem is None:
            return ev.ResultRevised(call.id, result.as_output())
        if QueryResult.within(call.output):
            raise problem
        return ev.ResultRevised(call.id, result.as_output(), self._id.handle)

    def _statement(self, attachment: Any) -> Statement:
        id = text_at(attachment, "attachment_id")  # Without one, the older routes serve.
        path = self._api.message_path(self._id, *(("attachments", id) if id else ()))

        def poll() -> Statement:
            return Statement(dig(self._reader.get(f"{path}/query-result"), "statement_response"))

        statement = Statement(None)
        with suppress_status(400, 404, 410):
            statement = poll()
        if statement.state in (None, "CLOSED"):
            if not self._may_rerun:
                raise _Expired
            begun = self._api.http.call(
                "POST", f"{path}/execute-query", self._context, body={}, idle=ANSWER_S
            )
            statement = Statement(dig(begun, "statement_response"))
        statement = self._reader.wait(statement, poll)
        statement.require_success()
        return statement

    def _read(
        self, statement: Statement, attachment: Any, most_values: float
    ) -> tuple[QueryResult, bool, AgentError | None]:
        """The rows, whether they are all that the warehouse holds, and what kept the rest."""
        columns, is_whole, problem = statement.columns, False, None
        rows: list[list[Any]] = []
        try:
            for chunk in self._reader.chunks(statement):
                if any(type(row) is not list or len(row) != len(columns) for row in chunk):
                    raise RunFailed("Genie's rows do not fit their columns. Run the SQL yourself.")
                rows += chunk
                if len(rows) * len(columns) > most_values:
                    break
            else:
                is_whole = True
        except AgentError as error:
            problem = error
        metadata = dig(attachment, "query", "query_result_metadata")
        counted = number_at(metadata, "row_count")
        total = counted if statement.total_rows is None else statement.total_rows
        is_whole |= statement.total_rows == len(rows)
        is_cut = statement.is_truncated or dig(metadata, "is_truncated") is True
        if is_cut:  # Then the manifest counts only the rows that were kept.
            total = max(total or 0, counted or 0)
            total = total if total > len(rows) and is_whole else None
        result = QueryResult(
            columns=[text_at(column, "name") or "" for column in columns],
            sql_types=[text_at(c, "type_text") or text_at(c, "type_name") or "" for c in columns],
            rows=rows,
            total_rows=total,
            truncated=is_cut or not is_whole or (total or 0) > len(rows),
        )
        return result, is_whole, problem


def is_same_sql(one: Any, other: Any) -> bool:
    return isinstance(one, str) and isinstance(other, str) and one.split() == other.split()
