"""Tables from tools and in answers, as DataFrames."""

import json
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

from agentwidget import Session
from agentwidget.conversation.file import File
from agentwidget.errors import UsageError
from tests.browser.puppet import used

BIG = 2**53 + 1
MANIFEST = {
    "schema": {
        "columns": [
            {"name": "id", "type_name": "LONG", "type_text": "BIGINT"},
            {"name": "zip", "type_name": "STRING"},
        ]
    },
    "total_row_count": 2,
}
TYPED = [{"values": [{"str": str(BIG)}, {"str": "02134"}]}, {"values": [{}, {"str": "a|b, c"}]}]
FROM_MCP = [
    {"values": [{"string_value": str(BIG)}, {"string_value": "02134"}]},
    {"values": [{"null_value": "NULL_VALUE"}, {"string_value": "a|b, c"}]},
]
ROWS = [[BIG, "02134"], [None, "a|b, c"]]
RECORDS = [{"id": BIG, "zip": "02134"}, {"zip": "a|b, c"}]
CSV = f'id,zip\r\n{BIG},02134\r\n,"a|b, c"\r\n'
MARKDOWN = f"| id | zip |\n|--:|---|\n| {BIG} | 02134 |\n| | a\\|b, c |"
FORMS = {
    "records": RECORDS,
    "rows": {"columns": ["id", "zip"], "rows": ROWS},
    "named rows": {"columns": [{"name": "id"}, {"name": "zip"}], "data": RECORDS},
    "statement": {"manifest": MANIFEST, "result": {"data_array": [[str(BIG), "02134"], ROWS[1]]}},
    "typed cells": {"manifest": MANIFEST, "result": {"data_typed_array": TYPED}},
    "wrapped": {"statement_response": {"manifest": MANIFEST, "result": {"data_array": FROM_MCP}}},
    "csv": CSV,
    "function": {"format": "CSV", "value": CSV},
    "markdown": f"**Customers**\n\n{MARKDOWN}\n",
    "mcp": [{"type": "text", "text": json.dumps(RECORDS)}],
}
EXPECTED = pd.DataFrame({"id": pd.array([BIG, None], "Int64"), "zip": ["02134", "a|b, c"]})


def session_with(output):
    text = output if isinstance(output, str) else json.dumps(output)
    session = Session(lambda _: iter(used("query", {}, text)))
    session.ask("Query")
    return session


def call_with(output):
    return session_with(output).turns[0].tool_calls[0]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_frame(form):
    pd.testing.assert_frame_equal(call_with(FORMS[form]).to_pandas(), EXPECTED)


@pytest.mark.parametrize(
    "output",
    [
        "Hello, world\nGoodbye, moon",
        "Total: 1,200\nTax: 1,100",
        "2026-01-01 12:00:00,123 INFO up\n2026-01-01 12:00:01,456 INFO down",
        "add(a,b)\nadd(c,d)",
        "a,b\n1,2,3",
        "a,b",
        f"{'A long report. ' * 50}\n\n{MARKDOWN}",
        "| a | b |\n|---|---|\n| 1 | 2 | 3 |",
        {"manifest": MANIFEST, "result": {"data_array": [["1"]]}},
        {"manifest": {"schema": {"columns": [7]}}},
    ],
)
def test_other_results_are_not_taken_for_tables(output):
    with pytest.raises(UsageError, match="not a table"):
        call_with(output).to_pandas()


def test_no_number_is_rounded():
    text = '[{"a": 12345678901234567.89, "b": 1.50, "c": [0.5], "d": 1}, {"b": 2, "d": "1"}]'
    frame = call_with(text).to_pandas()
    assert frame.iloc[0].tolist() == [Decimal("12345678901234567.89"), 1.5, [0.5], 1]
    assert frame["d"][1] == "1" and frame["b"].dtype == float


def test_a_statement_with_more_chunks_warns():
    manifest = MANIFEST | {"total_row_count": "900"}
    call = call_with({"manifest": manifest, "result": {"data_array": [["1", "x"]]}})
    with pytest.warns(UserWarning, match="1 of its 900 rows"):
        assert call.to_pandas().attrs["truncated"]


def test_a_picture_beside_fractions_leaves_them_as_written():
    from agentwidget.conversation.embedded_files import without_files

    text = '{"price": 1.50, "logo": "data:image/png;base64,iVBORw0KGgoAAAANSUhEUg=="}'
    assert without_files(text).startswith('{"price": 1.50, "logo": "')


def test_the_tables_of_an_answer():
    answer = f"{MARKDOWN}\n\n```\n{MARKDOWN}\n```\n\n> a | b\n> -|-\n> **1** | [x](https://x.test)"
    first, quoted = Session(lambda _: answer).ask("Tables").tables
    pd.testing.assert_frame_equal(first.to_pandas(), EXPECTED)
    assert (quoted.columns, quoted.rows) == (["a", "b"], [["1", "x"]])


def test_a_frame_keeps_its_types_through_save_and_load(tmp_path):
    frame = pd.DataFrame(
        {"n": pd.array([BIG, None], "Int64"), "day": [date(2026, 1, 1), None], 7: ["007", ""]},
        index=pd.DatetimeIndex(["2026-01-01", "2026-07-01"], tz="Asia/Tokyo", name="at"),
    )
    session = Session(lambda _: frame)
    session.ask("Echo", files=[frame])
    session.save(tmp_path / "chat.jsonl")
    turn = Session.load(tmp_path / "chat.jsonl").turns[0]
    for [file] in (turn.attachments, turn.artifacts):
        pd.testing.assert_frame_equal(file.to_pandas(), frame)


@pytest.mark.parametrize(
    "data",
    [
        "\ufeffname,n\r\nZoë,1\r\n\r\nAl\r\n".encode(),
        "name;n\nZoë;1\nAl;".encode("cp1252"),
        'name\tn\n"Zoë"\t1\nAl\t\n'.encode("utf-16"),
    ],
)
def test_a_csv_file_from_a_spreadsheet(data):
    expected = pd.DataFrame({"name": ["Zoë", "Al"], "n": pd.array([1, None], "Int64")})
    pd.testing.assert_frame_equal(File.of("a.csv", "text/csv", data).to_pandas(), expected)
    with pytest.raises(UsageError, match="not a CSV"):
        File.of("a.png", "image/png", data).to_pandas()


@pytest.mark.parametrize(
    ("data", "columns"),
    [
        (b"last, first, middle\tn\nLee, Al\t1\n", ["last, first, middle", "n"]),
        (b"price, net;n\n1;1\n", ["price, net", "n"]),
        (b"sep=|\r\na,b|n\r\nx,y|1\r\n", ["a,b", "n"]),
        (b"\r\n\r\na,n\r\nx,1\r\n", ["a", "n"]),
    ],
)
def test_a_spreadsheets_header_and_delimiter_are_found(data, columns):
    frame = File.of("a.csv", "text/csv", data).to_pandas()
    assert (list(frame.columns), frame["n"].tolist()) == (columns, [1])
