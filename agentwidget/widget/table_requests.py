"""Answers the page's queries about a table: some rows, its text, or a DataFrame."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence

from IPython import get_ipython

from ..conversation.errors import UsageError
from ..conversation.parts import Text
from ..conversation.spreadsheet import spreadsheet_text
from ..conversation.state import TurnState
from ..conversation.table import Table
from ..conversation.table_order import row_order
from ..render.answer_tables import tables_in
from . import requests as rq
from .pane import Pane
from .table_cache import Cache, cached_file_table, cached_result_table
from .table_view import table_view

_answers = Cache(8, 10_000_000)
_orders: weakref.WeakKeyDictionary[Table, tuple[rq.Sort, list[int]]] = weakref.WeakKeyDictionary()
"""Each table's latest order, which paging asks for again."""


def answer_about_table(query: rq.TableQuery, pane: Pane) -> object:
    if (table := _table(query.source, pane)) is None:
        raise UsageError("The kernel no longer has this table. Reload the page.")
    order = _order(table, query.sort)
    match query:
        case rq.TableRows():
            return table_view(table, order[query.start : query.start + query.size], query.room)
        case rq.TableText():
            return spreadsheet_text(table, order, query.delimiter)
        case rq.TableVariable():
            return _new_variable(table, order if query.sort else None)
    return list(order)


def _table(source: rq.TableSource, pane: Pane) -> Table | None:
    turns = pane.controller.snapshot().conversation.turns
    if isinstance(source, rq.InFile):
        file = pane.file(source.digest)
        return cached_file_table(file) if file else None
    if source.turn >= len(turns):
        return None
    if isinstance(source, rq.InAnswer):
        return _in_answer(source, turns[source.turn])
    call = turns[source.turn].calls.get(source.key)
    return cached_result_table(call) if call else None


def _in_answer(source: rq.InAnswer, turn: TurnState) -> Table | None:
    match turn.parts[source.part : source.part + 1]:
        case [Text(text=text)]:
            tables = _answers.get(text, lambda: tables_in(text), lambda _: len(text))
            table = next(iter(tables[source.position :]), None)
            # The page may leave out, or complete, a row that Stop cut short.
            return table if table and abs(len(table.rows) - source.rows) <= 1 else None
    return None


def _order(table: Table, sort: rq.Sort | None) -> Sequence[int]:
    if sort is None:
        return range(len(table.rows))
    if sort.column >= len(table.columns):
        raise UsageError("This table has no such column. Reload the page.")
    latest = _orders.get(table)
    if latest is None or latest[0] != sort:
        latest = _orders[table] = sort, row_order(table, sort.column, descending=sort.descending)
    return latest[1]


def _new_variable(table: Table, order: Sequence[int] | None) -> str:
    """Puts a DataFrame into the notebook, under a name that is not in use."""
    if (shell := get_ipython()) is None:
        raise UsageError(
            "Only an IPython kernel takes new variables. Call `.to_pandas()` on one of the turn's "
            "`.tool_calls`, `.artifacts` or `.tables`."
        )
    try:
        frame = table.to_pandas()
    except ImportError:
        raise UsageError("A DataFrame needs pandas. Run `%pip install pandas`.") from None
    frame = frame if order is None else frame.iloc[list(order)]
    names = (f"table_{number}" for number in itertools.count(1))
    return next(name for name in names if shell.user_ns.setdefault(name, frame) is frame)
