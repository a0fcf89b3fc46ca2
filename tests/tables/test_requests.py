"""What the page asks of the kernel about a table."""

import csv
import io
import json
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentwidget import Session
from agentwidget.conversation.csv_text import csv_line, csv_rows
from agentwidget.conversation.query_result import QueryResult
from agentwidget.widget import table_cache, table_requests
from tests.widget.page import Refused, page_of

from .test_results import BIG, MARKDOWN, session_with


class Shown:
    """The table of a session's only turn, in a page."""

    def __init__(self, page):
        self.page = page
        part = page.turns[0]["parts"][0]
        if part["kind"] == "call":
            self.first, self.source = part["result"], {"in": "call", "turn": 0, "key": part["key"]}
        else:
            self.first = part["file"]["table"]
            self.source = {"in": "file", "digest": part["file"]["digest"]}

    def ask(self, type, column=None, descending=False, **fields):
        sort = None if column is None else {"column": column, "descending": descending}
        return self.page.request(type, source=self.source, sort=sort, **fields)

    def rows(self, column=None, descending=False, start=0, size=10, room=4000):
        return self.ask("tablerows", column, descending, start=start, size=size, room=room)["rows"]


@pytest.fixture
def show():
    pages = []

    def show(table):
        if isinstance(table, pd.DataFrame):
            (session := Session(lambda _: table)).ask("Table")
        else:
            session = session_with(table)
        pages.append(page_of(session))
        return Shown(pages[-1])

    yield show
    for page in pages:
        page.widget.close()


def test_a_large_table_stays_in_the_kernel_and_is_parsed_once(show, monkeypatch):
    table = show([{"id": BIG + n, "name": f"row {n}"} for n in range(20_000)])
    assert (len(table.first["rows"]), table.first["rest"]) == (10, 19_990)
    assert table.first["numeric"] == [True, False] and len(json.dumps(table.page.patches)) < 9_000
    monkeypatch.setattr(table_cache, "result_table", lambda _: pytest.fail("It was parsed again"))
    assert table.rows(0, True, start=1, size=2) == [
        [str(BIG + n), f"row {n}"] for n in (19_998, 19_997)
    ]
    assert table.rows(start=20_000) == []


def test_the_cache_is_bounded():
    cache, made = table_cache.Cache(count=3, weight=10), []
    for key in [4, 5, 4, 3, 4, 5, 99, 99, 4]:
        cache.get(key, lambda key=key: made.append(key) or key, int)
    assert made == [4, 5, 3, 5, 99, 4]


@pytest.mark.parametrize(
    "ordered",
    [
        ["-10", "9", str(BIG), str(BIG + 1)],
        ["0.1", "0.10000000000000000001", "2", "1e3"],
        ["-$5", "$900", "$1,200.50", "n/a"],
        [f"${BIG:,}", f"${BIG + 1:,}", "2026-01-01", "NaN"],
        ["apple", "Banana", "cherry"],
    ],
)
def test_values_sort_by_what_they_mean(show, ordered):
    table = show("k,v\n" + "".join(f'x,"{value}"\n' for value in ["", *reversed(ordered)]))
    assert [row[1] for row in table.rows(1)] == [*ordered, ""]
    assert table.rows(1, descending=True)[-1][1] == ""


def test_times_sort_by_their_instant_and_categories_by_their_order(show):
    at = pd.to_datetime(["2026-10-25 01:10Z", "2026-10-25 00:50Z"]).tz_convert("Europe/Paris")
    size = pd.Categorical(["large", "small"], ["small", "large"], ordered=True)
    table = show(pd.DataFrame({"at": at, "size": size, "took": pd.to_timedelta(["10s", "9s"])}))
    assert [table.ask("tableorder", column) for column in range(3)] == [[1, 0]] * 3


def test_typed_values_sort_exactly_and_those_that_cannot_be_read_come_after(show):
    ordered = {
        "TIMESTAMP": ["2026-01-01T00:00:00.000000001Z", "2026-01-01T00:00:00.000000002Z", "soon"],
        "DATE": ["1969-12-31", "1970-01-01", "never"],
        "DOUBLE": ["-inf", "0.0", "NaN"],
    }
    rows = [list(row) for row in zip(*ordered.values(), strict=True)]
    table = show(QueryResult([*ordered], [*ordered], rows[::-1], 3, False).as_output())
    for column in range(3):
        assert table.rows(column) == rows
        assert table.rows(column, descending=True) == [rows[1], rows[0], rows[2]]


def test_a_number_beyond_any_type_is_shown_and_sorted_as_it_was_written(show):
    numbers = [f"{digit}e{'9' * 20}" for digit in (1, 2)]
    table = show(f'[{{"n": {numbers[0]}}}, {{"n": {numbers[1]}}}, {{"n": 1.5}}]')
    assert [row[0] for row in table.rows(0)] == ["1.5", *numbers]


def test_long_values_and_many_columns_are_cut_only_in_the_page(show):
    table = show([{f"c{n}": "x" * (50_000 if n == 0 else 1) for n in range(150)}])
    assert table.first["isCut"] and table.first["note"] == "These are the first 100 of 150 columns."
    assert table.first["rows"][0][0] == "x" * 160 + "…"
    assert len(table.rows(room=10**9)[0][0]) == 50_000
    assert table.ask("tabletext", delimiter=",").count(",") == 2 * 149


def test_a_spreadsheet_keeps_text_as_text_and_numbers_as_numbers(show):
    texts = ["=1+1", " @SUM(A1)", "-2+3", "+4412", "\t=1", "007", "1" * 20, "1E5", "3-4"]
    frame = pd.DataFrame({"=name": [*texts, "2026-01-01", "a,\nb"], "n": -1.5})
    rows = list(csv.reader(io.StringIO(show(frame).ask("tabletext", delimiter=","))))
    guarded = [f"'{text}" for text in texts]
    assert rows == [["'=name", "n"], *([t, "-1.5"] for t in [*guarded, "2026-01-01", "a,\nb"])]

    untyped = show(f"a,2026\n-5,-$1.50\n007,{BIG}\n+4412,=A1\n")
    lines = untyped.ask("tabletext", delimiter="\t").splitlines()
    assert lines == ["a\t2026", "-5\t-$1.50", f"'007\t'{BIG}", "'+4412\t'=A1"]


@given(st.lists(st.lists(st.none() | st.text('a ",;\r\n'), min_size=2), min_size=1))
def test_csv_is_read_as_it_was_written_and_as_python_reads_it(rows):
    text = "".join(f"{csv_line(row)}\n" for row in rows)
    assert list(csv_rows(text)) == rows
    assert list(csv.reader(io.StringIO(text, newline=""))) == [[c or "" for c in r] for r in rows]


def test_a_dataframe_gets_a_name_that_is_not_in_use(show, monkeypatch):
    table = show([{"n": 1}, {"n": 2}])
    with pytest.raises(Refused, match="to_pandas"):
        table.ask("tablevariable")
    shell = SimpleNamespace(user_ns={"table_1": None})
    monkeypatch.setattr(table_requests, "get_ipython", lambda: shell)
    assert table.ask("tablevariable", 0, descending=True) == "table_2"
    assert shell.user_ns["table_1"] is None and shell.user_ns["table_2"]["n"].tolist() == [2, 1]


def test_a_table_that_the_kernel_lacks_is_refused():
    (session := Session(lambda _: MARKDOWN)).ask("Table")
    source = {"in": "answer", "turn": 0, "part": 0, "position": 0, "rows": 2}
    with page_of(session) as page:
        assert page.request("tableorder", source=source, sort=None) == [0, 1]
        wrong = [source | {name: 9} for name in ("turn", "part", "position", "rows")]
        for other in [*wrong, {"in": "file", "digest": ""}, {"in": "call", "turn": 0, "key": ""}]:
            with pytest.raises(Refused, match="no longer has"):
                page.request("tableorder", source=other, sort=None)
        with pytest.raises(Refused, match="no such column"):
            page.request("tableorder", source=source, sort={"column": 2, "descending": False})


def test_a_null_is_told_from_empty_text_where_the_source_can(show):
    assert show(pd.DataFrame({"a": [None, ""]})).first["rows"] == [[None], [""]]
    assert show("a,b\n,x\n").first["rows"] == [["", "x"]]


def test_a_table_with_no_columns_is_not_drawn(show):
    assert show(pd.DataFrame()).first is None
