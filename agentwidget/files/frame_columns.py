"""The columns of pandas, Polars and Arrow tables, behind one interface."""

from __future__ import annotations

import json
from typing import Any, Protocol

from msgspec.structs import replace

from ..conversation.column import Column
from .frame_values import duration_text, shortest_single, value_text, value_type

_MOST_CATEGORIES = 1_000
_MICROSECONDS_END = len("2026-01-01T00:00:00.000000")
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class FrameColumn(Protocol):
    """A column, of which only the rows that are asked for are read."""

    name: str

    def texts(self, start: int, stop: int) -> list[str | None]: ...

    def described(self, rows: int) -> Column:
        """The type of its first rows."""
        ...


def frame_columns(frame: Any, library: str) -> list[FrameColumn]:
    if library == "pandas":
        return _pandas_columns(frame.to_frame() if frame.ndim == 1 else frame)
    if library == "polars":
        series = frame.get_columns() if hasattr(frame, "get_columns") else [frame]
        return [_ArrowColumn(each.name, each) for each in series]
    import pyarrow

    table = pyarrow.table(frame if hasattr(frame, "schema") else {"values": frame})
    return list(map(_ArrowColumn, table.column_names, table.columns))


def _pandas_columns(frame: Any) -> list[FrameColumn]:
    import pandas

    index = frame.index
    only_counts = index.names == [None] and index.equals(pandas.RangeIndex(len(index)))
    levels = [] if only_counts else map(index.get_level_values, range(index.nlevels))
    return [
        *(_PandasColumn(level.name, pandas.Series(level), is_index=True) for level in levels),
        *(_PandasColumn(label, series, is_index=False) for label, series in frame.items()),
    ]


class _PandasColumn:
    """A column of a pandas table, or a level of its index."""

    def __init__(self, label: Any, series: Any, *, is_index: bool) -> None:
        self._label, self._series, self._is_index = label, series, is_index
        words = map(value_text, label if isinstance(label, tuple) else [label])
        self.name = " ".join(filter(None, words)) or ("index" if is_index else "")

    def texts(self, start: int, stop: int) -> list[str | None]:
        return list(map(value_text, _pandas_values(self._series.iloc[start:stop])))

    def described(self, rows: int) -> Column:
        series = self._series.iloc[:rows]
        is_text = isinstance(self._label, str) and self._label == self.name
        label = None if is_text else json.dumps(self._label, default=_label_value)
        column = Column("STRING", None, self._is_index, label)
        if str(series.dtype) == "category":
            kind = series.dtype if len(series.cat.categories) <= _MOST_CATEGORIES else None
            kind = kind or series.cat.remove_unused_categories().dtype
            series = kind.categories.to_series()
            names = tuple(value_text(value) or "" for value in _pandas_values(series))
            column = replace(column, categories=names, is_ordered=bool(kind.ordered))
        # Only a column of objects can hold values of several types.
        sample = series if series.dtype == object else series.dropna().iloc[:1]
        return replace(column, type=value_type(_pandas_values(sample)), dtype=str(series.dtype))


def _pandas_values(series: Any) -> list[Any]:
    pairs = zip(series.tolist(), series.isna().tolist(), strict=True)
    values = [None if is_null else value for value, is_null in pairs]
    is_single = str(series.dtype).lower() in ("float32", "float[pyarrow]")
    return list(map(shortest_single, values)) if is_single else values


def _label_value(label: Any) -> Any:
    return label.item() if type(label).__module__ == "numpy" else value_text(label)


class _ArrowColumn:
    """A column of a Polars or an Arrow table."""

    def __init__(self, name: str, native: Any) -> None:
        import narwhals

        self.name = name
        self._series: Any = narwhals.from_native(native, series_only=True)
        self._kind = type(self._series.dtype).__name__

    def texts(self, start: int, stop: int) -> list[str | None]:
        import narwhals

        series = self._series[start:stop]
        # Python's own types end at microseconds, so finer times are read as integers.
        if self._kind == "Duration":
            unit, counts = _NANOSECONDS[series.dtype.time_unit], series.cast(narwhals.Int64)
            return [None if n is None else duration_text(n * unit) for n in counts.to_list()]
        if self._kind == "Datetime" and series.dtype.time_unit == "ns":
            counts = series.cast(narwhals.Int64).to_list()
            micro = [None if n is None else n // 1000 for n in counts]
            coarse = narwhals.new_series("", micro, narwhals.Int64, backend=series.implementation)
            moments = coarse.cast(narwhals.Datetime("us", series.dtype.time_zone)).to_list()
            return list(map(_with_nanoseconds, moments, counts))
        if self._kind == "Time":
            is_polars = series.implementation.is_polars()
            series = series.dt.to_string("%T%.f") if is_polars else series.cast(narwhals.String)
        if self._kind in ("List", "Array", "Struct") and series.implementation.is_polars():
            native = series.to_native()
            series = native.cast(_with_times_as_text(native.dtype))
        values = series.to_list()
        is_single = self._kind == "Float32"
        return list(map(value_text, map(shortest_single, values) if is_single else values))

    def described(self, rows: int) -> Column:
        series, kind = self._series[:rows], self._kind
        dtype = series.dtype
        if kind in ("Enum", "Categorical"):
            given = dtype.categories if kind == "Enum" else series.to_list()
            values = [value for value in dict.fromkeys(given) if value is not None]
            names = tuple(value_text(value) or "" for value in values)
            return Column(value_type(values), categories=names, is_ordered=kind == "Enum")
        if kind == "Datetime":
            detail = ", ".join(filter(None, [dtype.time_unit, dtype.time_zone]))
            return Column(_sql_type(dtype), f"datetime64[{detail}]")
        if kind == "Duration":
            return Column("DURATION", f"timedelta64[{dtype.time_unit}]")
        if dtype.is_float() or dtype.is_integer():
            is_nullable = dtype.is_integer() and series.null_count() > 0
            return Column(_sql_type(dtype), kind if is_nullable else kind.lower())
        return Column(_sql_type(dtype) or value_type(series.to_list()))


def _with_times_as_text(dtype: Any) -> Any:
    """A nested Polars type in which nanoseconds outlive `to_list`."""
    import polars

    if isinstance(dtype, polars.List):
        return polars.List(_with_times_as_text(dtype.inner))
    if isinstance(dtype, polars.Array):
        return polars.Array(_with_times_as_text(dtype.inner), dtype.size)
    if isinstance(dtype, polars.Struct):
        return polars.Struct({f.name: _with_times_as_text(f.dtype) for f in dtype.fields})
    is_fine = isinstance(dtype, polars.Datetime) and dtype.time_unit == "ns"
    return polars.String if is_fine else dtype


def _with_nanoseconds(moment: Any, count: int | None) -> str | None:
    if not count or not count % 1000:
        return value_text(moment)
    text = moment.isoformat(timespec="microseconds")
    return f"{text[:_MICROSECONDS_END]}{count % 1000:03}{text[_MICROSECONDS_END:]}"


def _sql_type(dtype: Any) -> str:
    """Empty for a narwhals type whose values have to tell."""
    kind = type(dtype).__name__
    if kind in ("List", "Array"):
        return f"ARRAY<{_sql_type(dtype.inner) or 'STRING'}>"
    if kind == "Struct":
        fields = (f"`{f.name.replace('`', '``')}`: {_sql_type(f.dtype)}" for f in dtype.fields)
        return f"STRUCT<{', '.join(fields)}>"
    if dtype.is_integer() or dtype.is_float():
        return "BIGINT" if dtype.is_integer() else "DOUBLE"
    if kind == "Datetime":
        return "TIMESTAMP" if dtype.time_zone else "TIMESTAMP_NTZ"
    is_named_alike = kind in ("String", "Boolean", "Decimal", "Date", "Time", "Duration", "Binary")
    return kind.upper() if is_named_alike else ""
