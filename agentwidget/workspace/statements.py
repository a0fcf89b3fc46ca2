"""Reads a SQL statement's result, whether we ran the statement or Genie did."""

from __future__ import annotations

import http.client
import json
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from ..conversation.errors import RequestError, RunFailed
from ..conversation.query_result import inline_rows
from ..transport.backoff import Backoff, polls
from ..transport.connection import tls
from ..transport.failures import sentence
from ..transport.http import Http
from ..transport.json_access import dig, items, number_at, text_at
from ..transport.run_context import RunContext

T = TypeVar("T")

STATEMENTS = "/api/2.0/sql/statements"
ANSWER_S = 60.0
_LONGEST_PAUSE_S = 2.0


@dataclass(frozen=True)
class Statement:
    """A statement at one moment, as the Statement Execution API describes it."""

    data: Any

    @property
    def id(self) -> str:
        return text_at(self.data, "statement_id") or ""

    @property
    def path(self) -> str:
        return f"{STATEMENTS}/{quote(self.id, safe='')}"

    @property
    def state(self) -> str | None:
        has_result = dig(self.data, "manifest") is not None
        return text_at(self.data, "status", "state") or ("SUCCEEDED" if has_result else None)

    @property
    def is_running(self) -> bool:
        return self.state in ("PENDING", "RUNNING")

    @property
    def columns(self) -> list[Any]:
        return items(self.data, "manifest", "schema", "columns")

    @property
    def total_rows(self) -> int | None:
        return number_at(self.data, "manifest", "total_row_count")

    @property
    def is_truncated(self) -> bool:
        return dig(self.data, "manifest", "truncated") is True

    def require_success(self) -> None:
        if self.state != "SUCCEEDED" or dig(self.data, "manifest") is None:
            cause = text_at(self.data, "status", "error", "message")
            raise RunFailed(
                f"The statement {self.id} ended as {self.state or 'unknown'}"
                f"{f': {sentence(cause)}' if cause else '.'} The warehouse's query history has "
                "the details."
            )


@dataclass(frozen=True)
class StatementReader:
    """A reader of statements, which repeats a failed read for up to `patience` seconds."""

    http: Http
    context: RunContext
    patience: float

    def get(self, path: str) -> Any:
        return self._patiently(partial(self.http.get, path, self.context, idle=ANSWER_S))

    def wait(self, statement: Statement, poll: Callable[[], Statement]) -> Statement:
        """The statement once it has ended."""
        backoff = Backoff(self.context)
        while statement.is_running:
            backoff.wait(_LONGEST_PAUSE_S)
            statement = poll()
        return statement

    def chunks(self, statement: Statement) -> Iterator[list[list[Any]]]:
        """The rows of each chunk. A value is text, or None."""
        count = number_at(statement.data, "manifest", "total_chunk_count")
        chunk, index = dig(statement.data, "result"), 0
        has_more = bool(count or dig(chunk, "external_links"))
        if rows := inline_rows(chunk):
            yield rows
            index, has_more = 1, _has_next(chunk) or (count or 0) > 1
        while has_more:
            chunk, rows = self._patiently(partial(self._chunk, statement, index))
            yield rows
            index += 1
            has_more = index < count if count else bool(rows) and _has_next(chunk)

    def _chunk(self, statement: Statement, index: int) -> tuple[Any, list[list[Any]]]:
        """A chunk and its rows. Its link is asked for just before use, as it soon expires."""
        path = f"{statement.path}/result/chunks/{index}"
        chunk = self.http.get(path, self.context, idle=ANSWER_S)
        links = items(chunk, "external_links")
        linked = (row for link in links for row in _download(link, statement.id))
        return chunk, [*inline_rows(chunk), *linked]

    def _patiently(self, read: Callable[[], T]) -> T:
        for _ in polls(self.context, self.patience, _LONGEST_PAUSE_S):
            try:
                return read()
            except RequestError as error:
                if not error.transient:
                    raise
                failure = error
        raise failure


def _has_next(chunk: Any) -> bool:
    places = [chunk, *items(chunk, "external_links")]
    pointers = ("next_chunk_index", "next_chunk_internal_link")
    return any(dig(place, pointer) for place in places for pointer in pointers)


def _download(link: Any, id: str) -> Any:
    """The rows behind a link, which is its own credential and gets none of the workspace's."""
    try:
        url, headers = text_at(link, "external_link") or "", dig(link, "http_headers") or {}
        request = urllib.request.Request(url, headers=headers)
        with urllib.request.urlopen(request, timeout=ANSWER_S, context=tls()) as reply:
            return json.load(reply)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise RequestError(
            f"Cannot download the result of the statement {id} ({type(error).__name__}). Check "
            "that this machine can reach the workspace's storage; the result is kept for an hour.",
            transient=True,
        ) from None
