"""`ai_query` on real Spark, and on a warehouse that runs its statements there."""

import datetime
import decimal
import logging

import pandas as pd
import pytest

from agentwidget import AgentError, ask_many
from agentwidget.errors import BatchInterrupted
from tests.batch.reading import column, echo, prompts
from tests.standins.agents import ScriptedChatAgent, ScriptedChatModel, ScriptedResponsesAgent
from tests.standins.warehouse import LINK_SECRET, FakeWarehouse, register_ai_query

SUPPORT = "endpoints/support"
ODD = ["it's'); DROP TABLE t; --", 'a "b" \\ `c` :questions ${env:HOME} {x}', "żółć 😀\nnull"]
BLANK = [None, "", " \t\n\u00a0\u3000"]
MESSAGE = "STRUCT<role: STRING, content: STRING>"


@pytest.fixture
def warehouse(spark, workspace, frame_of):
    return FakeWarehouse(workspace, spark)


def test_a_spark_frame_asks_each_row_once_whatever_follows(frame_of, agent, tmp_path):
    name = "the `odd`.name"
    answered = ask_many(SUPPORT, frame_of([*ODD, "fail", *BLANK], name), column=name)
    assert answered.columns == ["id", name, *list(ask_many(echo, ["a"])[0])[1:]]
    answered.show()
    answered.write.parquet(str(tmp_path / "answers"))
    assert answered.count() == 7
    rows = answered.collect()
    assert column(rows, "duration") == [None] * 7  # ai_query has no timings.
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


def test_a_frame_that_cannot_be_asked_is_refused(spark, frame_of, agent):
    frame = frame_of(["a"])
    for target, table, options, message in [
        (SUPPORT, frame, {"warehouse": "abc"}, "its own cluster"),
        (SUPPORT, frame, {"column": "text"}, "no column 'text'"),
        (SUPPORT, frame, {"column": "id"}, "not text"),
        (SUPPORT, frame.toDF("Status", "question"), {}, r"overwrite.*'Status'"),
        (SUPPORT, frame.toDF("id", "${env:X}"), {"column": "${env:X}"}, "cannot quote"),
        (SUPPORT, frame.selectExpr("id", "*"), {}, "share the name 'id'"),
        (SUPPORT, frame.toDF("_agentwidget_row", "question"), {}, "earlier batch"),
        (SUPPORT, spark.readStream.format("rate").load(), {}, "foreachBatch"),
        (SUPPORT, frame, {"into": "a..b"}, "not a table's name"),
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


def test_a_provided_model_service_is_asked_by_its_name(spark, workspace, warehouse):
    workspace.add_model_service(name := "system.ai.small")
    workspace.add_endpoint(name, ScriptedResponsesAgent())  # What our ai_query reaches.
    register_ai_query(spark, workspace)
    assert column(ask_many(name, ["a"], warehouse=warehouse.id), "answer") == ["You said: a"]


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
    with pytest.raises(BatchInterrupted) as caught:
        ask_many(SUPPORT, table, warehouse=warehouse.id)
    assert caught.value.rows["status"].tolist() == ["completed", "stopped", "skipped"]
    assert [s.status["state"] for s in warehouse.statements] == ["SUCCEEDED", "CANCELED"]


@pytest.mark.parametrize(
    ("held", "statuses"), [(1, []), (3, ["completed", "stopped", "skipped"])], ids=["read", "ask"]
)
def test_an_interrupt_keeps_the_rows_of_a_table(
    warehouse, frame_of, interrupt_when, held, statuses
):
    frame_of([letter * 300_000 for letter in "abc"]).createOrReplaceTempView("tickets")
    warehouse.hold_from = held
    interrupt_when(lambda: warehouse.statements[held:] and warehouse.statements[held].polls)
    with pytest.raises(BatchInterrupted) as caught:
        ask_many(SUPPORT, "tickets", warehouse=warehouse.id)
    assert column(caught.value.rows, "status") == statuses
    assert warehouse.statements[held].status == {"state": "CANCELED"}


def test_a_truncated_result_is_never_a_success(warehouse):
    warehouse.truncated = True
    with pytest.raises(AgentError, match="Only part of the result"):
        ask_many(SUPPORT, ["a"], warehouse=warehouse.id)
