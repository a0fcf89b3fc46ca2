"""Runs `ai_query` on a SQL warehouse, over questions from here or over a table there."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

from ..backends.options import Options
from ..conversation.errors import AgentError, UsageError
from ..workspace.catalog import App
from ..workspace.discovery import Workspace
from ..workspace.sql import Warehouse
from ..workspace.targets import Target
from . import ai_query as sql
from .ending import run_to_end
from .progress import Progress
from .questions import Questions, read_questions, require_columns
from .results import STOPPED, Result

_INSTEAD = "Ask from Python instead: leave warehouse= out, and pass a list or a DataFrame."
_STATEMENT_ROWS = 1_000
"""A statement's answers arrive together or not at all, so this is the most that one can lose."""
_STATEMENT_CHARS = 500_000


def ask_on_warehouse(
    target: Any, given: Any, column: str, options: Options, warehouse_id: str, *, progress: bool
) -> Any:
    _require_reachable(target, options)
    table = sql.quoted_table(given) if isinstance(given, str) else None
    questions = read_questions([] if table else given, column)
    if any(question.is_conversation for question in questions.asked.values()):
        raise sql.only_locally("a cell that holds a list")

    def ask() -> str | None:
        nonlocal questions
        workspace = Workspace.sign_in(options["workspace"], options["profile"])
        with contextlib.closing(workspace.api):
            endpoint = workspace.find(target)
        if isinstance(endpoint, App):
            raise _unreachable(f"the app {endpoint.name}")
        endpoint.require_ready()
        with contextlib.closing(Warehouse(workspace, warehouse_id)) as warehouse:
            if table:
                questions = _read_table(warehouse, table, column)
            with contextlib.closing(Progress(questions.count, shown=progress)) as bar:
                return _ask(warehouse, endpoint.name, questions, bar)

    return run_to_end(ask, lambda cause: questions.rows(cause))


def _require_reachable(target: Any, options: Options) -> None:
    if not (isinstance(target, Target) and sql.may_reach(target)):
        is_app = isinstance(target, Target) and (target.kind == "app" or target.on_databricks)
        raise _unreachable("an app" if is_app else "this target")
    for name in sql.unsupported(options):
        if name not in ("workspace", "profile"):
            raise UsageError(
                f"ai_query sends the question alone, so it cannot honour {name}=. {_INSTEAD}"
            )


def _unreachable(what: str) -> UsageError:
    return UsageError(
        f'ai_query cannot reach {what}, only a Model Serving endpoint ("endpoints/<name>") or a '
        f"model service in system.ai. {_INSTEAD}"
    )


def _read_table(warehouse: Warehouse, table: str, column: str) -> Questions:
    """It is read first, so that it can be asked in parts, and an interrupt keeps those done."""
    types = warehouse.run(f"SELECT * FROM {table} LIMIT 0").types
    require_columns(types, column, ignore_case=True)
    column = next(name for name in types if name.lower() == column.lower())
    sql.require_text(column, types[column])
    return read_questions(warehouse.run(f"SELECT * FROM {table}").rows, column)


def _ask(warehouse: Warehouse, endpoint: str, questions: Questions, bar: Progress) -> str | None:
    """Gives the cause, if it ends early."""
    source = "(SELECT inline(from_json(:questions, 'ARRAY<STRUCT<id: BIGINT, question: STRING>>')))"
    # With no ORDER BY: a sort samples its input first, which would ask everything twice.
    asked = f"SELECT *, {sql.asking(endpoint, 'question')} FROM {source}"
    statement = f"SELECT id, {', '.join(sql.named(sql.ANSWERED))} FROM ({asked})"
    results = questions.results
    bar.add(results.values())
    texts = ((at, question.prompts[0]) for at, question in questions.asked.items())
    for number, group in enumerate(_groups(texts)):
        listed = json.dumps([{"id": at, "question": text} for at, text in group])
        results |= {at: STOPPED for at, _ in group}  # What an interrupt leaves them as.
        try:
            rows = warehouse.run(statement, {"questions": listed}, waiting=bar.add).rows
        except AgentError as error:
            if number == 0:
                raise
            results |= {at: Result(status="failed", error=str(error)) for at, _ in group}
            return str(error)
        results |= {row["id"]: Result(**{n: row[n] for n in sql.ANSWERED}) for row in rows}
        bar.add(results[at] for at, _ in group)
    return None


def _groups(numbered: Iterable[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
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
