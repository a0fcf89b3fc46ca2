"""Runs statements on a SQL warehouse."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from concurrent import futures
from dataclasses import dataclass
from typing import Any

from ..conversation.errors import AgentError, RequestError, RunFailed
from ..conversation.sql_values import value_reader
from ..transport.json_access import text_at
from ..transport.run_context import RunContext
from .discovery import Workspace
from .statements import ANSWER_S, STATEMENTS, Statement, StatementReader

_PATIENCE_S = 120.0
_AS_TEXT = ("TIMESTAMP", "BINARY")


@dataclass(frozen=True)
class Table:
    """A statement's result."""

    types: dict[str, str]
    rows: list[dict[str, Any]]


class Warehouse:
    """A SQL warehouse that statements run on."""

    def __init__(self, workspace: Workspace, id: str) -> None:
        self._id = id
        self._http = workspace.http_to_warehouse(id)
        self._reader = StatementReader(self._http, RunContext(), _PATIENCE_S)

    def close(self) -> None:
        self._http.close()

    def run(
        self,
        statement: str,
        parameters: Mapping[str, str] | None = None,
        waiting: Callable[[], object] = lambda: None,
    ) -> Table:
        """All of the result. Whatever ends the wait, an interrupt too, cancels the statement."""

        def poll() -> Statement:
            waiting()
            return Statement(self._reader.get(submitted.result().path))

        # On a thread, so that an interrupt cannot lose the id that cancelling needs.
        with futures.ThreadPoolExecutor(1, "agentwidget-sql") as thread:
            submitted = thread.submit(self._submit, statement, parameters or {})
            try:
                ended = self._reader.wait(submitted.result(), poll)
            except BaseException:
                with contextlib.suppress(AgentError):
                    self._http.call("POST", f"{submitted.result().path}/cancel", idle=ANSWER_S)
                raise
        return self._table(ended)

    def _submit(self, statement: str, parameters: Mapping[str, str]) -> Statement:
        body = {
            "statement": statement,
            "warehouse_id": self._id,
            "parameters": [
                {"name": n, "type": "STRING", "value": v} for n, v in parameters.items()
            ],
            # An inline result of over 25 MiB is thrown away, after the agent has done the work.
            "disposition": "EXTERNAL_LINKS",
            "format": "JSON_ARRAY",
            "wait_timeout": "0s",
        }
        try:
            return Statement(self._http.call("POST", STATEMENTS, body=body, idle=ANSWER_S))
        except RequestError as error:
            if error.unsent or not error.transient:
                raise
            raise RequestError(
                f"{error} The statement may be running, so it was not sent again. Look for it in "
                "the warehouse's query history before you retry."
            ) from None

    def _table(self, statement: Statement) -> Table:
        statement.require_success()
        types = {
            text_at(column, "name") or "": text_at(column, "type_name") or "STRING"
            for column in statement.columns
        }
        readers = {n: value_reader("STRING" if t in _AS_TEXT else t) for n, t in types.items()}
        rows = [
            {name: readers[name](text) for name, text in zip(types, row, strict=True)}
            for chunk in self._reader.chunks(statement)
            for row in chunk
        ]
        if statement.is_truncated or len(rows) != (statement.total_rows or 0):
            raise RunFailed(
                f"Only part of the result of the statement {statement.id} arrived. Ask fewer "
                "questions at a time, or pass a Spark DataFrame and write the result to a table."
            )
        return Table(types, rows)
