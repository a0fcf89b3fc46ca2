"""Runs statements on a SQL warehouse, through the SDK's statement API."""

from __future__ import annotations

import contextlib
import http.client
import json
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, TypeVar

from databricks.sdk.service import sql as sdk

from ..conversation.errors import AgentError, RequestError, RunFailed
from ..private_api import SdkClient
from ..transport.connection import tls
from ..transport.failures import sentence
from .discovery import Workspace

T = TypeVar("T")

_ANSWER_S = 60.0
_PATIENCE_S = 120.0
_LONGEST_PAUSE_S = 2.0
_RUNNING = (sdk.StatementState.PENDING, sdk.StatementState.RUNNING)
_READERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("BYTE", "SHORT", "INT", "LONG"), int),
    **dict.fromkeys(("FLOAT", "DOUBLE"), float),
    "DECIMAL": Decimal,
    "BOOLEAN": "true".__eq__,
    "DATE": date.fromisoformat,
}


@dataclass(frozen=True)
class Table:
    """A statement's result."""

    types: dict[str, str]
    rows: list[dict[str, Any]]


class _SendOnce(SdkClient):
    """A stand-in for the SDK's client, which sends a statement again if a connection breaks."""

    def __init__(self, workspace: Workspace, warehouse: str) -> None:
        self.http = workspace.http(f"CAN USE on {warehouse}", warehouse)
        super().__init__(workspace.config)

    def do(self, method: str, path: str, body: Any = None, **_: Any) -> Any:
        # Older SDKs end one path with a slash, and our client follows no redirect.
        return self.http.call(method, path.rstrip("/"), body=body, idle=_ANSWER_S) or {}


class Warehouse:
    """A SQL warehouse that statements run on."""

    def __init__(self, workspace: Workspace, id: str) -> None:
        self._id = id
        self._client = _SendOnce(workspace, f"the SQL warehouse {id}")
        self._api = sdk.StatementExecutionAPI(self._client)  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self._client.http.close()

    def run(
        self,
        statement: str,
        parameters: Mapping[str, str] | None = None,
        waiting: Callable[[], object] = lambda: None,
    ) -> Table:
        """All of the result. Whatever ends the wait, an interrupt too, cancels the statement."""
        # On a thread, so that an interrupt cannot lose the id that cancelling needs.
        with futures.ThreadPoolExecutor(1, "agentwidget-sql") as thread:
            submitted = thread.submit(self._submit, statement, parameters or {})
            try:
                response = self._wait(submitted.result(), waiting)
            except BaseException:
                with contextlib.suppress(AgentError):
                    self._api.cancel_execution(submitted.result().statement_id or "")
                raise
        return self._table(response)

    def _submit(self, statement: str, parameters: Mapping[str, str]) -> sdk.StatementResponse:
        try:
            return self._api.execute_statement(
                statement,
                self._id,
                parameters=[
                    sdk.StatementParameterListItem(name, "STRING", value)
                    for name, value in parameters.items()
                ],
                # An inline result of over 25 MiB is thrown away, after the agent has done the work.
                disposition=sdk.Disposition.EXTERNAL_LINKS,
                format=sdk.Format.JSON_ARRAY,
                wait_timeout="0s",
            )
        except RequestError as error:
            if error.unsent or not error.transient:
                raise
            raise RequestError(
                f"{error} The statement may be running, so it was not sent again. Look for it in "
                "the warehouse's query history before you retry."
            ) from None

    def _wait(
        self, response: sdk.StatementResponse, waiting: Callable[[], object]
    ) -> sdk.StatementResponse:
        id, pauses = response.statement_id or "", _pauses()
        while response.status and response.status.state in _RUNNING:
            waiting()
            time.sleep(next(pauses))
            response = _patiently(lambda: self._api.get_statement(id))
        return response

    def _table(self, response: sdk.StatementResponse) -> Table:
        id, status, manifest = response.statement_id or "", response.status, response.manifest
        state = status.state if status else None
        if state != sdk.StatementState.SUCCEEDED or not manifest:
            cause = status and status.error and status.error.message
            raise RunFailed(
                f"The statement {id} ended as {state.value if state else 'unknown'}"
                f"{f': {sentence(cause)}' if cause else '.'} The warehouse's query history has "
                "the details."
            )
        columns = (manifest.schema.columns if manifest.schema else None) or []
        types = {c.name or "": c.type_name.value if c.type_name else "STRING" for c in columns}
        rows = [
            {name: _value(text, types[name]) for name, text in zip(types, row, strict=True)}
            for index in range(manifest.total_chunk_count or 0)
            for row in _patiently(self._chunk, id, index)
        ]
        if manifest.truncated or len(rows) != (manifest.total_row_count or 0):
            raise RunFailed(
                f"Only part of the result of the statement {id} arrived. Ask fewer questions at "
                "a time, or pass a Spark DataFrame and write the result to a table."
            )
        return Table(types, rows)

    def _chunk(self, id: str, index: int) -> list[list[str]]:
        """Its link is asked for just before use, since links expire in minutes."""
        chunk = self._api.get_statement_result_chunk_n(id, index)
        linked = (row for link in chunk.external_links or () for row in _download(link, id))
        return [*(chunk.data_array or ()), *linked]


def _download(link: sdk.ExternalLink, id: str) -> Any:
    """The link is a credential of its own, and gets none of the workspace's."""
    request = urllib.request.Request(link.external_link or "", headers=link.http_headers or {})
    try:
        with urllib.request.urlopen(request, timeout=_ANSWER_S, context=tls()) as reply:
            return json.load(reply)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RequestError(
            f"Cannot download the result of the statement {id} ({type(error).__name__}). Check "
            "that this machine can reach the workspace's storage; the result is kept for an hour.",
            transient=True,
        ) from None


def _value(text: str | None, sql_type: str) -> Any:
    return None if text is None else _READERS.get(sql_type, str)(text)


def _pauses() -> Iterator[float]:
    pause = 0.05
    while True:
        yield pause
        pause = min(pause * 1.5, _LONGEST_PAUSE_S)


def _patiently(read: Callable[..., T], *arguments: Any) -> T:
    """For requests that change nothing, so that a short outage does not lose a long statement."""
    deadline, pauses = time.monotonic() + _PATIENCE_S, _pauses()
    while True:
        try:
            return read(*arguments)
        except RequestError as error:
            if not error.transient or time.monotonic() > deadline:
                raise
        time.sleep(next(pauses))
