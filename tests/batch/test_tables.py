import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from agentwidget import AgentError, ask_many, predict_fn

from .reading import KINDS, column, echo, records

ADDED = ["answer", "status", "error", "tool_calls", "trace_id", "time_to_first_token", "duration"]


@KINDS
def test_a_table_comes_back_as_its_own_kind(make):
    table = make({"id": [3, 1, 2], "question": ["Where is order 1041?", None, "Show all orders"]})
    answered = ask_many("demo", table)
    rows = records(answered)
    assert type(answered) is type(table)
    assert list(rows[0]) == ["id", "question", *ADDED]
    assert list(records(table)[0]) == ["id", "question"]
    assert column(rows, "id") == [3, 1, 2]
    assert column(rows, "status") == ["completed", "skipped", "completed"]
    assert rows[0]["error"] is None and rows[1]["answer"] is None
    assert json.loads(rows[0]["tool_calls"][0]["arguments"]) == {"order_id": 1041}
    assert rows[2]["tool_calls"][0]["name"] == "list_orders"


@KINDS
def test_a_table_without_rows_gets_the_columns(make):
    answered = ask_many(echo, make({"question": ["a"]})[:0])
    assert answered.shape == (0, 1 + len(ADDED))


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_the_schema_does_not_depend_on_the_answers(make):
    schemas = [ask_many("demo", make({"question": [text]})).schema for text in ("", "Order 1041")]
    assert schemas[0] == schemas[1]


@KINDS
def test_a_missing_or_clashing_column_is_named(make):
    with pytest.raises(AgentError, match=r"no column 'question'.*column='Questions'"):
        ask_many(echo, make({"Questions": ["a"]}))
    with pytest.raises(AgentError, match=r"overwrite.*\['status', 'answer'\]"):
        ask_many(echo, make({"question": ["a"], "status": ["new"], "answer": ["b"]}))
    [row] = records(ask_many(echo, make({"the text": ["a"]}), column="the text"))
    assert row["answer"] == "Re: a"


@KINDS
def test_a_lone_surrogate_in_an_error_loses_no_row(make):
    def broken(messages):
        raise ValueError("half \ud83d")

    [row] = records(ask_many(broken, make({"question": ["a"]})))
    assert row["status"] == "failed" and "half" in row["error"]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_pandas_keeps_its_index_and_can_be_saved(dtype, tmp_path):
    index = pd.Index([7, 7, 2], name="ticket")
    table = pd.DataFrame({"question": pd.Series(["b", None, "a"], index, dtype), 0: [1, 2, 3]})
    answered = ask_many(echo, table)
    assert answered.index.equals(index)
    assert answered["answer"].tolist() == ["Re: b", None, "Re: a"]
    answered.drop(columns=0).to_parquet(tmp_path / "answers.parquet")


def test_a_series_becomes_a_table():
    answered = ask_many(echo, pd.Series(["a", "b"], [5, 3], name="text"))
    assert answered["answer"].to_dict() == {5: "Re: a", 3: "Re: b"}
    assert ask_many(echo, pl.Series(["a"]))["answer"].to_list() == ["Re: a"]


def test_dicts_keep_their_fields_and_any_iterable_will_do():
    given = [{"id": 1, "question": "a"}, {"id": 2}, {"id": 3, "question": pd.NA}]
    rows = ask_many(echo, given)
    assert column(rows, "id") == [1, 2, 3]
    assert column(rows, "answer") == ["Re: a", None, None]
    assert given[0] == {"id": 1, "question": "a"}
    assert column(ask_many(echo, (text for text in "ab")), "answer") == ["Re: a", "Re: b"]
    assert column(ask_many(echo, pd.Series(["a"]).unique()), "answer") == ["Re: a"]
    assert column(ask_many(echo, pa.array(["a"])), "answer") == ["Re: a"]
    assert ask_many(echo, []) == []
    with pytest.raises(AgentError, match="no column 'question'"):
        ask_many(echo, [{"text": "a"}])


def test_arrows_other_containers():
    batch = pa.record_batch({"id": [1, 2], "question": ["a", None]})
    reader = ask_many(echo, pa.RecordBatchReader.from_batches(batch.schema, [batch, batch]))
    assert isinstance(reader, pa.RecordBatchReader)
    assert reader.read_all()["answer"].to_pylist() == ["Re: a", None] * 2
    for chunks in ([["a"], [None]], [[{"question": "a"}], [{"question": None}]]):
        assert ask_many(echo, pa.chunked_array(chunks))["answer"].to_pylist() == ["Re: a", None]


def test_a_table_that_can_only_be_read_is_named():
    class Foreign:
        def __dataframe__(self, **_):
            return pa.table({"question": ["a"]}).__dataframe__()

    with pytest.raises(AgentError, match=r"is a Foreign.*pandas, Polars"):
        ask_many(echo, Foreign())


def test_numpy_strings_are_plain_questions(journal):
    def kind(messages):
        return type(messages[-1]["content"]).__name__

    texts = np.array(["a", " "])
    for given in (texts, list(texts), pd.Series(list(texts), dtype=object).to_numpy()):
        rows = ask_many(kind, given, journal=journal, version=np.str_("1"))
        assert column(rows, "answer") == ["str", None]
    assert predict_fn(kind)(question=texts[0]) == "str"


def test_a_lazy_table_is_refused():
    with pytest.raises(AgentError, match="collect"):
        ask_many(echo, pl.LazyFrame({"question": ["a"]}))


def test_two_columns_with_one_name_are_named():
    table = pd.DataFrame([["Hello", 1, 2]], columns=["question", "x", "x"])
    with pytest.raises(AgentError, match="Two columns share a name"):
        ask_many("demo", table)
