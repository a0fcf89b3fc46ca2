"""A data frame as a file: exact values, a stated cut, and the same frame again."""

import csv
import io
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from agentwidget.errors import UsageError
from agentwidget.files.frames import SENT_BYTES, frame_file, is_frame

MOMENT = 1_767_225_600_123_456_789
ARROW = pa.table(
    {
        "id": pa.array([2**53 + 1, None]),
        "price": pa.array([Decimal("12345678901234567.89"), Decimal("0.10")]),
        "ratio": pa.array([0.1 + 0.2, float("inf")]),
        "single": pa.array([0.1, None], pa.float32()),
        "text": pa.array(["", None]),
        "at": pa.array([MOMENT, None], pa.timestamp("ns", "Europe/Paris")),
        "took": pa.array([-1_500_000_001, None], pa.duration("ns")),
        "day": pa.array([date(2026, 2, 28), None]),
        "days": pa.array([[date(2026, 1, 1)], []]),
        "who": pa.array([{"n": 2**60, "name": "Zoë"}, None]),
    }
)
FRAMES = {
    "numbers": pd.DataFrame(
        {
            "int": [2**63 - 1, -1],
            "unsigned": np.array([2**64 - 1, 0], "uint64"),
            "nullable": pd.array([2**53 + 1, None], "Int64"),
            "huge": [10**30, 1],
            "float": [1e-320, np.nan],
            "single": np.array([0.1, 3.4028235e38], "float32"),
            "decimal": [Decimal("1E+3"), Decimal("0.10")],
            "flag": [True, False],
            "maybe": pd.array([True, None], "boolean"),
            "arrow": pd.array([1, None], "int32[pyarrow]"),
        }
    ),
    "texts": pd.DataFrame({"a": ["", None, "007", ' "x",\r\ny ', "=1+1", "NA", "x" * 200_000]}),
    "times": pd.DataFrame(
        {
            "zoned": pd.to_datetime([MOMENT, MOMENT + 2 * 10**16], utc=True).tz_convert("CET"),
            "naive": pd.to_datetime(["2026-01-01", None]),
            "took": pd.to_timedelta([-1, None]),
            "day": [date(2026, 1, 1), None],
            "time": [time(1, 2, 3, 4), None],
            "month": pd.period_range("2026-01", periods=2, freq="M"),
        }
    ),
    "objects": pd.DataFrame({"nested": [{"a": [1, None]}, [2.5]], "bytes": [b"\0\xff", None]}),
    "mixed": pd.DataFrame({"a": [1, 2.5, True, None, [1]]}),
    "categories": pd.DataFrame(
        {"size": pd.Categorical(["L", None], ["S", "L"], True), "n": pd.Categorical([3, 1])}
    ),
    "names": pd.DataFrame([[1, 2, 3, 4]], columns=["a", "a", 7, ""]),
    "index": pd.DataFrame({"a": [1, 2]}, index=[2025, 2026]),
    "levels": pd.DataFrame({"k": ["x", "y"], "n": [1, 2], "v": [0.5, 1.5]})
    .groupby(["k", "n"])
    .agg(["min", "max"]),
    "no rows": pd.DataFrame({"a": pd.array([], "int64")}),
}


def sent(frame):
    return frame_file(frame, "t", to_send=True)


@pytest.mark.parametrize("name", FRAMES)
def test_a_pandas_frame_comes_back_as_it_was(name):
    again = frame_file(FRAMES[name], "t", to_send=False).to_pandas()
    pd.testing.assert_frame_equal(again, FRAMES[name], check_exact=True)


@pytest.mark.parametrize("frame", [ARROW, ARROW.to_batches()[0], pl.from_arrow(ARROW)])
def test_arrow_and_polars_values_are_exact(frame):
    file = sent(frame)
    assert (file.name, file.mime_type, file.note) == ("t.csv", "text/csv", None)
    assert file.data.decode().splitlines()[1:] == [
        '9007199254740993,12345678901234567.89,0.30000000000000004,0.1,"",'
        "2026-01-01T01:00:00.123456789+01:00,-PT1.500000001S,2026-02-28,"
        '"[""2026-01-01""]","{""n"": 1152921504606846976, ""name"": ""Zoë""}"',
        ",0.10,inf,,,,,,[],",
    ]
    again = file.to_pandas()
    assert pa.Table.from_pandas(again).cast(ARROW.schema).equals(ARROW)
    assert str(again["at"].dtype) == "datetime64[ns, Europe/Paris]"


def test_rarer_types():
    table = pa.table(
        [
            pa.nulls(1),
            pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
            pa.array(["x"]).dictionary_encode(),
            pa.array([1], pa.time64("ns")),
            pa.array([datetime(1, 1, 1, tzinfo=timezone.utc)]),
        ],
        names=list("aabcd"),
    )
    row = ',"[[""k"", 1]]",x,00:00:00.000000001,0001-01-01T00:00:00+00:00'
    assert sent(table).data.decode() == f"a,a,b,c,d\n{row}\n"
    assert sent(table).to_pandas().shape == (1, 5)
    frame = pl.DataFrame(
        {"size": ["L"], "n": [2**100], "at": [time(1, 2)], "took": [timedelta(days=1)]},
        schema_overrides={"size": pl.Enum(["S", "L"]), "n": pl.Int128},
    )
    money = pd.array([Decimal("1.10")], pd.ArrowDtype(pa.decimal128(5, 2)))
    assert sent(pd.Series(money, name="m")).to_pandas()["m"].tolist() == [Decimal("1.10")]
    again = sent(frame).to_pandas()
    assert again.iloc[0].tolist() == list(frame.row(0)) and again["size"].cat.ordered


@pytest.mark.parametrize(
    ("series", "text"),
    [
        (pd.Series([1], ["x"], name="n"), "index,n\nx,1\n"),
        (pl.Series("n", [1, None]), "n\n1\n\n"),
        (pa.array([1]), "values\n1\n"),
        (pa.chunked_array([[1], [2]]), "values\n1\n2\n"),
    ],
)
def test_a_series_is_a_table(series, text):
    assert is_frame(series) and sent(series).data.decode() == text


def test_a_long_table_is_cut_without_reading_the_rest():
    class Counted:
        reads = 0

        def __str__(self):
            Counted.reads += 1
            return "some words"

    file = sent(pd.DataFrame({"a": np.full(1_000_000, Counted())}))
    rows = file.data.count(b"\n") - 1
    assert SENT_BYTES - 20 < len(file.data) <= SENT_BYTES and Counted.reads < 5 * rows
    assert file.note == f"The table was cut to the first {rows:,} of its 1,000,000 rows."
    with pytest.warns(UserWarning, match="was cut"):
        assert len(file.to_pandas()) == rows


def test_a_wide_table_and_a_long_value_are_cut_too():
    assert sent(pd.DataFrame(np.ones((2, 300)))).note is None
    assert "the first 100 of its 300 columns" in sent(pd.DataFrame(np.ones((200, 300)))).note
    file = sent(pl.DataFrame({"id": [1], "text": ["語" * 200_000]}))
    assert file.note == "The table was cut to the first 5,000 characters of each value."
    assert list(csv.reader(io.StringIO(file.data.decode())))[1] == ["1", "語" * 5000 + "…"]


def test_what_cannot_be_sent_says_what_to_do():
    lazy = pl.LazyFrame({"a": [1]}).map_batches(lambda _: pytest.fail("It was evaluated"))
    for frame, advice in [(lazy, "collect"), (pd.DataFrame(), "no columns")]:
        assert is_frame(frame)
        with pytest.raises(UsageError, match=advice):
            sent(frame)
    assert not any(map(is_frame, [pd.DataFrame, np.ones(2), type("DataFrame", (), {})()]))


def test_a_value_that_python_cannot_hold_is_refused_by_name():
    far = pa.table({"at": pa.array([2**40], pa.timestamp("s"))})
    with pytest.raises(UsageError, match="far has a value that cannot be written"):
        frame_file(far, "far", to_send=True)


def test_nanoseconds_within_a_polars_list_are_sent():
    moments = pl.Series("at", [[MOMENT]]).cast(pl.List(pl.Datetime("ns")))
    assert b"00:00:00.123456789" in frame_file(moments, "table", to_send=True).data
