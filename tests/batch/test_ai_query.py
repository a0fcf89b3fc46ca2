"""One file, so that one Spark serves both the DataFrame tests and the warehouse's."""

import datetime
import decimal
import json
import logging

import pandas as pd
import pytest

from agentwidget import AgentError, ask_many
from tests.standins.agents import ScriptedChatAgent, ScriptedChatModel
from tests.standins.warehouse import LINK_SECRET, FakeWarehouse, local_spark, register_ai_query

from .reading import column, echo, prompts

SUPPORT = "endpoints/support"
ODD = ["it's'); DROP TABLE t; --", 'a "b" \\ `c` :questions ${env:HOME} {x}', "żółć 😀\nnull"]
BLANK = [None, "", " \t\n\u00a0\u3000"]
MESSAGE = "STRUCT<role: STRING, content: STRING>"


@pytest.fixture(scope="module")
def spark():
    with local_spark() as spark:
        yield spark


@pytest.fixture
def frame_of(spark, workspace, agent):
    register_ai_query(spark, workspace)

    def make(questions, name="question"):
        rows = json.dumps([{"id": id, "text": text} for id, text in enumerate(questions)])
        frame = spark.sql(
            "SELECT inline(from_json(?, 'ARRAY<STRUCT<id: INT, text: STRING>>'))", [rows]
        )
        return frame.toDF("id", name)

    return make


@pytest.fixture
def warehouse(spark, workspace, frame_of):
    return FakeWarehouse(workspace, spark)


def test_a_spark_frame_is_lazy_and_asks_each_row_once(frame_of, agent):
    name = "the `odd`.name"
    answered = ask_many(SUPPORT, frame_of([*ODD, "fail", *BLANK], name), column=name)
    assert answered.columns == ["id", name, *list(ask_many(echo, ["a"])[0])[1:]]
    assert agent.requests == []
    rows = sorted(answered.collect())
    assert column(rows, "answer") == [f"You said: {text}" for text in ODD] + [None] * 4
    assert column(rows, "status") == ["completed"] * 3 + ["failed"] + ["skipped"] * 3
    assert "scripted failure" in rows[3].error and "empty" in rows[4].error
    assert prompts(agent) == sorted([*ODD, "fail"])


def test_a_filter_on_the_results_asks_nothing_twice(frame_of, agent):
    answered = ask_many("support", frame_of(["a", "fail"], "Question"))
    [row] = answered.where("status = 'completed' AND length(answer) > 3").collect()
    assert (row.answer, row.error) == ("You said: a", None)
    assert prompts(agent) == ["a", "fail"]


def test_whole_responses_are_read_under_either_field_name(spark, workspace, frame_of, agent):
    workspace.add_endpoint("agent", ScriptedChatAgent())
    workspace.add_endpoint("model", ScriptedChatModel())
    item = "STRUCT<type: STRING, content: ARRAY<STRUCT<type: STRING, text: STRING>>>"
    whole = f"STRUCT<output: ARRAY<{item}>, messages: ARRAY<{MESSAGE}>, "
    whole += f"choices: ARRAY<STRUCT<message: {MESSAGE}>>>"
    register_ai_query(spark, workspace, "response", whole)
    for name in ("agent", "model"):
        [row] = ask_many(name, frame_of(["tool"])).collect()
        assert row.answer == "Order 1042 has shipped."
    answered, paused = sorted(ask_many(SUPPORT, frame_of(["tool", "refund"])).collect())
    assert (answered.answer, paused.status) == ("Order 1042 has shipped.", "interrupted")
    assert agent.refunds == []


def test_what_ai_query_cannot_do_is_refused(frame_of, agent):
    frame = frame_of(["a"])
    for target, table, options, message in [
        ("apps/shop", frame, {}, r"cannot reach an app.*toPandas"),
        (echo, frame, {}, "only a Model Serving endpoint"),
        ("http://127.0.0.1/serving-endpoints/support", frame, {}, "own workspace"),
        (SUPPORT, frame, {"policy": print}, "cannot honour policy="),
        (SUPPORT, frame, {"journal": "a.jsonl"}, "cannot honour journal="),
        (SUPPORT, frame, {"warehouse": "abc"}, "its own cluster"),
        (SUPPORT, frame, {"column": "text"}, "no column 'text'"),
        (SUPPORT, frame, {"column": "id"}, "not text"),
        (SUPPORT, frame.toDF("Status", "question"), {}, r"overwrite.*'Status'"),
        (SUPPORT, frame.toDF("id", "${env:X}"), {"column": "${env:X}"}, "cannot quote"),
    ]:
        with pytest.raises(AgentError, match=message):
            ask_many(target, table, **options)


def test_a_list_on_a_warehouse(warehouse, agent, caplog):
    caplog.set_level(logging.DEBUG)
    warehouse.outages = {"poll": 2, "download": 1}
    rows = ask_many(SUPPORT, [None, *ODD, "fail", "a"], warehouse=warehouse.id)
    said = [f"You said: {text}" for text in ODD]
    assert column(rows, "answer") == [None, *said, None, "You said: a"]
    assert (rows[0]["status"], rows[4]["status"]) == ("skipped", "failed")
    assert prompts(agent) == sorted([*ODD, "fail", "a"])
    [statement] = warehouse.statements
    assert "DROP" not in statement.body["statement"]
    assert len(statement.chunks) == 3 and statement.polls >= 3
    assert LINK_SECRET not in caplog.text


def test_a_table_on_a_warehouse(spark, warehouse, frame_of, agent):
    others = ["1.10BD AS price", "DATE'2024-02-29' AS day", "false AS vip", "array(1) AS tags"]
    frame = frame_of(["a", ""], "te`xt").selectExpr("*", *others)
    frame.createOrReplaceGlobalTempView("`my tickets; --`")
    table = "global_temp.`my tickets; --`"
    rows = ask_many(SUPPORT, table, column="te`xt", warehouse=f"/sql/1.0/warehouses/{warehouse.id}")
    asked, empty = sorted(rows, key=lambda row: row["id"])
    own = [0, "a", decimal.Decimal("1.10"), datetime.date(2024, 2, 29), False, "[1]"]
    assert list(asked.values())[:8] == [*own, "You said: a", "completed"]
    assert empty["status"] == "skipped"
    with pytest.raises(AgentError, match="no column 'question'"):
        ask_many(SUPPORT, table, warehouse=warehouse.id)
    with pytest.raises(AgentError, match=r"FAILED.*cannot be found"):
        ask_many(SUPPORT, "t; DROP VIEW t", warehouse=warehouse.id)
    with pytest.raises(AgentError, match="not a table's name"):
        ask_many(SUPPORT, "a..b", warehouse=warehouse.id)
    assert prompts(agent) == ["a"]


def test_an_interrupt_cancels_and_keeps_earlier_statements(warehouse, interrupt_when):
    warehouse.hold_from = 1
    interrupt_when(lambda: len(warehouse.statements) == 2)
    table = pd.DataFrame({"question": [letter * 300_000 for letter in "abc"]})
    answered = ask_many(SUPPORT, table, warehouse=warehouse.id)
    assert answered["status"].tolist() == ["completed", "stopped", "skipped"]
    assert [s.status["state"] for s in warehouse.statements] == ["SUCCEEDED", "CANCELED"]


def test_an_interrupt_cancels_a_statement_over_a_table(warehouse, frame_of, interrupt_when):
    frame_of(["a"]).createOrReplaceTempView("tickets")
    warehouse.hold_from = 1
    interrupt_when(lambda: warehouse.statements[1:] and warehouse.statements[1].polls)
    with pytest.raises(KeyboardInterrupt):
        ask_many(SUPPORT, "tickets", warehouse=warehouse.id)
    assert warehouse.statements[1].status == {"state": "CANCELED"}


def test_a_statement_that_may_have_arrived_is_not_sent_again(warehouse):
    warehouse.hold_from, warehouse.lose_receipt = 0, True
    with pytest.raises(AgentError, match="not sent again"):
        ask_many(SUPPORT, ["a"], warehouse=warehouse.id)
    assert len(warehouse.statements) == 1


def test_a_truncated_result_is_never_a_success(warehouse):
    warehouse.truncated = True
    with pytest.raises(AgentError, match="Only part of the result"):
        ask_many(SUPPORT, ["a"], warehouse=warehouse.id)


def test_an_app_and_an_unknown_warehouse_are_named(workspace, warehouse):
    workspace.add_app("shop")
    with pytest.raises(AgentError, match=r"cannot reach the app shop.*leave warehouse= out"):
        ask_many("shop", ["a"], warehouse=warehouse.id)
    with pytest.raises(AgentError, match="No warehouse nope"):
        ask_many(SUPPORT, ["a"], warehouse="nope")
    assert warehouse.statements == []
