"""Runs `ai_query` on a SQL warehouse, over questions from here or over a table there."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ..backends.options import Options
from ..conversation.errors import AgentError
from ..workspace.catalog import App
from ..workspace.discovery import Workspace
from ..workspace.sql import Warehouse
from . import ai_query as sql
from .progress import Progress, ended_early
from .questions import read_questions, require_columns
from .results import NOT_ASKED, Result, skipped, unsendable

_INSTEAD = "leave warehouse= out, and pass a list or a DataFrame"
_STATEMENT_ROWS = 1_000
"""A statement's answers arrive together or not at all, so this is the most that one can lose."""
_STATEMENT_CHARS = 500_000
_CANCELLED = "The statement was cancelled. The agent may already have had this question."


def ask_on_warehouse(
    target: Any, given: Any, column: str, options: Options, warehouse_id: str, *, progress: bool
) -> Any:
    wanted = sql.require_endpoint(target, _INSTEAD)
    sql.require_no_options(options, ("workspace", "profile"), _INSTEAD)
    source = sql.quoted_table(given) if isinstance(given, str) else read_questions(given, column)
    workspace = Workspace.sign_in(options["workspace"], options["profile"])
    with contextlib.closing(workspace.api):
        endpoint = workspace.find(wanted)
    if isinstance(endpoint, App):
        raise sql.unreachable(f"the app {endpoint.name}", _INSTEAD)
    endpoint.require_ready()
    with contextlib.closing(Warehouse(workspace, warehouse_id)) as warehouse:
        if isinstance(source, str):
            return _ask_table(warehouse, endpoint.name, source, column, progress)
        return source.with_results(_ask_cells(warehouse, endpoint.name, source.cells, progress))


def _ask_table(
    warehouse: Warehouse, endpoint: str, table: str, column: str, progress: bool
) -> list[dict[str, Any]]:
    types = warehouse.run(f"SELECT * FROM {table} LIMIT 0").types
    require_columns(types, column, ignore_case=True)
    sql.require_text(column, next(t for name, t in types.items() if name.lower() == column.lower()))
    own, has_question = ", ".join(map(sql.quoted, types)), sql.has_question(column)
    statement = (
        f"{_answering(own, endpoint, column, f'{table} WHERE {has_question}')} UNION ALL "
        f"SELECT {own}, {', '.join(sql.named(sql.SKIPPED))} FROM {table} WHERE NOT {has_question}"
    )
    with contextlib.closing(Progress(None, shown=progress)) as bar:
        rows = warehouse.run(statement, waiting=bar.add).rows
        results = [_result(row) for row in rows]
        bar.add(results)
    return [row | msgspec.structs.asdict(r) for row, r in zip(rows, results, strict=True)]


def _ask_cells(
    warehouse: Warehouse, endpoint: str, cells: Sequence[Any], progress: bool
) -> list[Result]:
    results = {at: refusal for at, cell in enumerate(cells) if (refusal := unsendable(cell))}
    source = "(SELECT inline(from_json(:questions, 'ARRAY<STRUCT<id: BIGINT, question: STRING>>')))"
    statement = _answering("id", endpoint, "question", source)
    cause = None
    with contextlib.closing(Progress(len(cells), shown=progress, settled=results.values())) as bar:
        for group in _groups([(at, c) for at, c in enumerate(cells) if at not in results]):
            questions = json.dumps([{"id": at, "question": cell} for at, cell in group])
            try:
                rows = warehouse.run(statement, {"questions": questions}, waiting=bar.add).rows
                results |= {row["id"]: _result(row) for row in rows}
                bar.add(results[at] for at, _ in group)
                continue
            except KeyboardInterrupt:
                cause = "The batch was interrupted."
                lost = Result(status="stopped", error=_CANCELLED)
            except AgentError as error:
                if all(result.status == "skipped" for result in results.values()):
                    raise
                cause, lost = str(error), Result(status="failed", error=str(error))
            results = {at: lost for at, _ in group} | results
            ended_early(cause)
            break
    unasked = skipped(f"{NOT_ASKED} {cause}")
    return [results.get(at, unasked) for at in range(len(cells))]


def _answering(kept: str, endpoint: str, column: str, source: str) -> str:
    """With no ORDER BY: a sort samples its input first, which would ask everything twice."""
    asked = f"SELECT *, {sql.asking(endpoint, column)} FROM {source}"
    return f"SELECT {kept}, {', '.join(sql.named(sql.ANSWERED))} FROM ({asked})"


def _result(row: dict[str, Any]) -> Result:
    return Result(**{name: row[name] for name in sql.ANSWERED})


def _groups(numbered: list[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    group: list[tuple[int, str]] = []
    size = 0
    for entry in numbered:
        length = len(json.dumps(entry[1]))
        if group and (len(group) == _STATEMENT_ROWS or size + length > _STATEMENT_CHARS):
            yield group
            group, size = [], 0
        group.append(entry)
        size += length
    if group:
        yield group
