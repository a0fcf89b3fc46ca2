"""Takes the questions out of a list or a table, and puts the results back into its kind."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict

from ..conversation.errors import UsageError
from ..conversation.parts import as_text
from .results import COLUMNS, Result

_CALL_FIELDS = ("name", "arguments", "output", "decision")
_TIMINGS = ("time_to_first_token", "duration")


@dataclass(frozen=True)
class Questions:
    """A batch's questions, and the way to put results beside them."""

    cells: list[Any]
    with_results: Callable[[Sequence[Result]], Any]


def read_questions(given: Any, column: str) -> Questions:
    import narwhals.stable.v1 as nw

    try:
        table = nw.from_native(given, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise UsageError(f"Two columns share a name. Rename or drop one. {error}") from None
    if isinstance(table, nw.Series):
        table = table.alias(column).to_frame()
    if isinstance(table, nw.DataFrame):
        return _from_table(table, column)
    if isinstance(table, nw.LazyFrame):
        raise UsageError("The table is lazy. Collect it first, as in table.collect().")
    if isinstance(given, str):
        raise UsageError(
            'questions is one text. Pass a list, as in ["..."], or add warehouse= if it is the '
            "name of a table."
        )
    if isinstance(given, Mapping | Set | bytes) or not isinstance(given, Iterable):
        raise UsageError(
            f"questions is a {type(given).__name__}. Pass a list, or a pandas, Polars, Arrow or "
            "Spark table."
        )
    # An Arrow array would yield scalars of its own.
    return _from_list(given.to_pylist() if hasattr(given, "to_pylist") else list(given), column)


def require_columns(names: Iterable[Any], column: str, *, ignore_case: bool = False) -> None:
    """The question is there, and no column would be overwritten."""
    fold = str.lower if ignore_case else str
    known = [str(name) for name in names]
    if fold(column) not in map(fold, known):
        if {"inputs", "outputs"} <= set(known):
            raise UsageError(
                "These are evaluation rows, each with a history of its own. Run them with "
                "mlflow.genai.evaluate(data=rows, predict_fn=predict_fn(target), ...)."
            )
        guess = difflib.get_close_matches(column, known, n=1) or ["<name>"]
        raise UsageError(
            f"There is no column {column!r}, only {known[:30]}. Name the one with the questions: "
            f"column={guess[0]!r}."
        )
    if clashes := [name for name in known if fold(name) in COLUMNS]:
        raise UsageError(
            f"The results would overwrite the column(s) {clashes}. Rename or drop them first."
        )


def _from_list(entries: list[Any], column: str) -> Questions:
    rows = [dict(entry) if isinstance(entry, Mapping) else {column: entry} for entry in entries]
    if rows:
        require_columns(dict.fromkeys(name for row in rows for name in row), column)
    cells = [row.get(column) for row in rows]
    if pandas := sys.modules.get("pandas"):
        cells = [None if cell is pandas.NA else cell for cell in cells]
    return Questions(
        cells, lambda results: [row | asdict(r) for row, r in zip(rows, results, strict=True)]
    )


def _from_table(table: Any, column: str) -> Questions:
    require_columns(table.columns, column)
    series = table.get_column(column)
    pairs = zip(series.to_list(), series.is_null().to_list(), strict=True)
    return Questions(
        [None if is_null else cell for cell, is_null in pairs],
        lambda results: table.with_columns(*_columns(table, results)).to_native(),
    )


def _columns(table: Any, results: Sequence[Result]) -> Iterable[Any]:
    """Typed in advance, so that every batch has the same schema, even one with no answer."""
    import narwhals.stable.v1 as nw

    calls = nw.List(nw.Struct(dict.fromkeys(_CALL_FIELDS, nw.String)))
    for name in COLUMNS:
        values = [getattr(result, name) for result in results]
        kind: Any = nw.Float64
        if name == "tool_calls":
            values, kind = [made and list(map(_call_as_text, made)) for made in values], calls
        elif name not in _TIMINGS:
            values, kind = list(map(_text, values)), nw.String
        if name not in _TIMINGS and table.implementation.is_pandas_like():
            kind = nw.Object  # Needs no pyarrow, and keeps None as None.
        yield nw.new_series(name, values, kind, backend=table.implementation)


def _call_as_text(call: dict[str, Any]) -> dict[str, str | None]:
    """A column has one type, and each tool has arguments of its own."""
    return {name: _text(call[name]) for name in _CALL_FIELDS}


def _text(value: Any) -> str | None:
    """Arrow refuses a lone surrogate."""
    return None if value is None else as_text(value).encode("utf-8", "backslashreplace").decode()
