"""Takes the questions out of a list or a table, and puts the results back into its kind."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any

from ..conversation.errors import UsageError
from ..conversation.secrets import Secrets
from .columns import Layout, column_type
from .question import Question, as_list, own_options, question_in, secrets_in, without_arrays
from .results import COLUMNS, NOT_ASKED, Result, skipped

Columns = Mapping[str, Sequence[Any]]


class Questions:
    """A batch's questions, and their results as they arrive.

    `cells` hold the questions, and `own` the rows' other values by their names in `per_row`.

    Attributes:
        results: By position. A cell that holds no question has its result from the start.
        asked: The other cells, by position. A row that is repeated has a position for each time.
        cause: Why the batch ended early, if it did.
    """

    def __init__(
        self,
        cells: Sequence[Any],
        with_results: Callable[[Sequence[Result]], Any] = list,
        own: Mapping[str, Sequence[Any]] = {},
        repeat: int = 1,
    ) -> None:
        self.count = len(cells) * repeat
        self.results: dict[int, Result] = {}
        self.asked: dict[int, Question] = {}
        self.cause: str | None = None
        self._with_results = with_results
        for row, cell in enumerate(cells):
            found = question_in(cell, {name: values[row] for name, values in own.items()})
            positions = range(row * repeat, (row + 1) * repeat)
            if isinstance(found, Result):
                self.results |= dict.fromkeys(positions, found)
            elif found.thread and repeat > 1:
                raise UsageError(
                    "A row names the agent's thread, so each repeat would remember the one before "
                    "it. Leave thread_id and session_id out of its custom_inputs, or repeat= out."
                )
            else:
                self.asked |= dict.fromkeys(positions, found)

    def rows(self, cause: str | None) -> Any:
        """The input with the results so far. `cause` is why the others are missing."""
        unasked = skipped(f"{NOT_ASKED} {cause}")
        return self._with_results([self.results.get(at, unasked) for at in range(self.count)])


def is_spark_frame(given: Any) -> bool:
    """Classic or Spark Connect."""
    kinds = type(given).__mro__
    return any(k.__name__ == "DataFrame" and k.__module__.startswith("pyspark.sql") for k in kinds)


def read_questions(
    given: Any, column: str, per_row: Mapping[str, str] = {}, repeat: int | None = None
) -> Questions:
    import narwhals.stable.v1 as nw

    given, as_given = _as_arrow_table(given)
    try:
        table = nw.from_native(given, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise UsageError(f"Two columns share a name. Rename or drop one. {error}") from None
    if isinstance(table, nw.DataFrame | nw.Series) and nw.get_level(table) == "interchange":
        raise UsageError(
            f"questions is a {type(given).__name__}, which cannot be given new columns. Convert "
            "it to a pandas, Polars or Arrow table."
        )
    if isinstance(table, nw.Series):
        table = table.alias(column).to_frame()
    if isinstance(table, nw.DataFrame):
        return _questions(_Table(table, as_given), column, per_row, repeat)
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
    entries = given.to_pylist() if hasattr(given, "to_pylist") else given
    if not (rows := [dict(e) if isinstance(e, Mapping) else {column: e} for e in entries]):
        return Questions([])
    return _questions(_Dicts(rows), column, per_row, repeat)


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


class _Dicts:
    """Rows that were given as a list."""

    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.names = list(dict.fromkeys(name for row in rows for name in row))
        self._rows = rows

    def cells(self, name: str) -> list[Any]:
        return [row.get(name) for row in self._rows]

    def with_results(self, results: Sequence[Result], layout: Layout, hidden: Columns) -> Any:
        rows = [
            row | {name: values[at] for name, values in hidden.items() if name in row}
            for at, row in enumerate(self._rows)
            for _ in range(layout.repeat or 1)
        ]
        for name, values in layout.columns(results, for_table=False):
            for row, value in zip(rows, values, strict=True):
                row[layout.free(name)] = value
        return rows


class _Table:
    """Rows that were given as a table. `as_given` turns one back into the user's kind."""

    def __init__(self, table: Any, as_given: Callable[[Any], Any]) -> None:
        self.names = table.columns
        self._table, self._as_given = table, as_given

    def cells(self, name: str) -> list[Any]:
        series = self._table.get_column(name)
        pairs = zip(series.to_list(), series.is_null().to_list(), strict=True)
        return [None if is_null else cell for cell, is_null in pairs]

    def with_results(self, results: Sequence[Result], layout: Layout, hidden: Columns) -> Any:
        table = self._table
        table = table.with_columns(*(self._series(n, v, None) for n, v in hidden.items()))
        if layout.repeat:
            table = table[[at // layout.repeat for at in range(len(results))], :]
        added = (
            self._series(layout.free(name), values, column_type(name))
            for name, values in layout.columns(results, for_table=True)
        )
        return self._as_given(table.with_columns(*added).to_native())

    def _series(self, name: str, values: Sequence[Any], kind: Any) -> Any:
        import narwhals.stable.v1 as nw

        backend = self._table.implementation
        if backend.is_pandas_like() and kind not in (nw.Float64, nw.Int64):
            kind = nw.Object  # Needs no pyarrow, and keeps None as None.
        elif kind is None:  # The column's own type, which a categorical one may not keep.
            native = self._table.get_column(name).to_native()
            if backend.is_pyarrow():
                arrays = sys.modules["pyarrow"].chunked_array([values], native.type)
                return nw.from_native(arrays, series_only=True).alias(name)
            kind = self._table.schema[name]
            kind = kind if kind.is_nested() or kind == nw.Object else nw.String
        return nw.new_series(name, values, kind, backend=backend)


def _questions(
    rows: _Dicts | _Table, column: str, per_row: Mapping[str, str], repeat: int | None
) -> Questions:
    require_columns(rows.names, column)
    for option, name in per_row.items():
        if name not in rows.names:
            raise UsageError(
                f"per_row takes {option} from the column {name!r}, and there are only "
                f"{list(map(str, rows.names))[:30]}. It maps each option to a column's name."
            )
    cells, own = rows.cells(column), {option: rows.cells(n) for option, n in per_row.items()}
    has_lists = any(as_list(cell) is not None for cell in cells)
    layout = Layout(rows.names, has_lists, "files" in own, repeat)
    hidden = {per_row[option]: values for option, values in _without_secrets(own).items()}
    return Questions(
        cells, lambda results: rows.with_results(results, layout, hidden), own, repeat or 1
    )


def _without_secrets(own: Columns) -> Columns:
    """The columns that hold a secret, with each one hidden."""
    options = {name: values for name, values in own.items() if name != "files"}
    hidden: dict[str, list[Any]] = {}
    for at, cells in enumerate(zip(*options.values(), strict=True)):
        row = dict(zip(options, cells, strict=True))
        if spellings := secrets_in(own_options(row)):
            for name, cell in row.items():
                if (shown := Secrets(spellings).hide(plain := without_arrays(cell))) is not plain:
                    if name not in hidden:
                        hidden[name] = list(options[name])
                    hidden[name][at] = shown
    return hidden


def _as_arrow_table(given: Any) -> tuple[Any, Callable[[Any], Any]]:
    """Arrow's other containers of rows as a Table, and the way back. The rest stays as it is."""
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(given, arrow.RecordBatchReader):
            return given.read_all(), arrow.Table.to_reader
        if isinstance(given, arrow.RecordBatch):
            return arrow.Table.from_batches([given]), lambda table: arrow.record_batch(
                [each.combine_chunks() for each in table.columns], schema=table.schema
            )
        if isinstance(given, arrow.ChunkedArray) and arrow.types.is_struct(given.type):
            given = arrow.table(given.flatten(), names=[field.name for field in given.type])
    return given, lambda table: table
