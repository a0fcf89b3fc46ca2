"""A Spark DataFrame with any agent, and `into=`, on real Spark."""

import functools
import shutil
import signal
import tempfile
import uuid
from unittest import mock

import pytest
from py4j.protocol import Py4JNetworkError

from agentwidget import AgentError, Approve, Reject, Session, ask_many
from agentwidget.errors import BatchInterrupted, UsageError
from tests.batch.reading import column, echo, prompts
from tests.standins.agent_server import agent_server
from tests.standins.warehouse import serverless

SUPPORT = "endpoints/support"
ON_DRIVER = {"mode": "wait", "concurrency": 1}
EITHER_WAY = pytest.mark.parametrize("options", [{}, ON_DRIVER], ids=["ai_query", "driver"])


@pytest.fixture
def into(spark):
    yield (name := f"spark_catalog.default.answers_{uuid.uuid4().hex}")
    spark.sql(f"DROP TABLE IF EXISTS {name}")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, spark):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def values(frame, name):
    return column(frame.orderBy("id").collect(), name)


def crashing(frame):
    """Answers are lost before they are written, as when the kernel dies."""
    return mock.patch.object(type(frame.write), "insertInto", side_effect=SystemExit)


def test_an_app_by_its_bare_name(workspace, frame_of):
    workspace.add_app("shop", server := agent_server())
    frame = frame_of(["b", None, "a", "b", "tool"]).selectExpr("*", "map('k', id) AS tags")
    answered = ask_many("shop", frame)
    assert answered.count() == 5
    *rows, tool = answered.collect()
    assert column(rows, "answer") == ["You said: b", None, "You said: a", "You said: b"]
    assert (tool.tags, tool.tool_calls[0].name) == ({"k": 4}, "lookup_order")
    assert prompts(server.agent) == ["a", "b", "b", "tool"]


def test_a_policy_and_a_journal(frame_of, agent, journal):
    ask = functools.partial(ask_many, SUPPORT, frame_of(["refund", "refund"]), journal=journal)
    for _ in range(2):
        assert values(ask(policy=lambda call: Approve()), "answer") == ["Refunded 1042."] * 2
    assert len(agent.refunds) == 2


def test_the_driver_holds_one_part_at_a_time(spark, into):
    frame = spark.range(2_100).selectExpr("id", "CAST(id % 700 AS STRING) AS question")
    asked, sizes, collect = [], [], type(frame).collect

    def counting(messages):
        asked.append(messages[-1]["content"])
        return echo(messages)

    def measured(self):
        sizes.append(len(rows := collect(self)))
        return rows

    with mock.patch.object(type(frame), "collect", measured):
        answered = ask_many(counting, frame, into=into, version="1")
    assert max(sizes) == 1_000 and len(asked) == 2_100
    assert answered.where("answer = concat('Re: ', question)").count() == 2_100


@EITHER_WAY
def test_serverless_needs_a_table(spark, frame_of, agent, into, options):
    with serverless(spark):
        with pytest.raises(UsageError, match=r"serverless.*into="):
            ask_many(SUPPORT, frame_of(["a"]), **options)
        assert agent.requests == []
        answered = ask_many(SUPPORT, frame_of(["a"]), into=into, **options)
        assert answered.count() == 1 and values(answered, "answer") == ["You said: a"]
    assert prompts(agent) == ["a"]


@EITHER_WAY
def test_a_second_call_asks_only_the_missing_rows(spark, frame_of, agent, into, options):
    ask = functools.partial(ask_many, SUPPORT, into=into, **options)
    frame = frame_of(["a", "a", None, "fail", "b"])
    ask(frame.where("id BETWEEN 1 AND 3"))
    frame = frame.union(frame.where("id = 4"))  # Two rows that are alike in every column.
    statuses = ["completed", "completed", "skipped", "failed", "completed", "completed"]
    assert values(ask(frame), "status") == values(spark.table(into), "status") == statuses
    assert values(spark.table(into), "id") == [0, 1, 2, 3, 4, 4]
    assert values(ask(frame.where("id = 0").select("question", "id")), "answer") == ["You said: a"]
    assert prompts(agent) == ["a", "a", "b", "b", "fail"]


def test_a_row_that_was_turned_away_is_asked_again(workspace, frame_of, into, caplog):
    ask = functools.partial(ask_many, SUPPORT, frame_of(["a"]), into=into, **ON_DRIVER)
    workspace.endpoints["support"].can_query = False
    [row] = ask().collect()
    assert row.status == "skipped" and "CAN QUERY" in row.error and "CAN QUERY" in caplog.text
    workspace.endpoints["support"].can_query = True
    assert values(ask(), "answer") == ["You said: a"]


def test_the_table_of_another_batch_is_refused(spark, workspace, frame_of, agent, into):
    frame = frame_of(["refund"])
    same = {"target": SUPPORT, "questions": frame, "into": into, "policy": lambda call: Approve()}
    ask_many(**same)
    for change, message in [
        ({"target": "demo"}, "different .*target"),
        ({"target": echo}, "in this kernel.*version="),
        ({"version": "2"}, "different version"),
        ({"policy": lambda call: Reject()}, "row 'refund' for a different policy.*another table"),
        ({"policy": None}, "different way of asking"),
        ({"questions": frame.drop("id")}, "different set of columns"),
        ({"questions": frame.selectExpr("*", "current_timestamp() AS at")}, "each time it is read"),
    ]:
        with pytest.raises(UsageError, match=message):
            ask_many(**same | change)
    workspace.endpoints["support"].config_version += 1
    with pytest.raises(UsageError, match="different deployment"):
        ask_many(**same)
    assert len(agent.requests) == 2 and spark.table(into).count() == 1


def test_a_table_of_the_users_own_is_left_alone(spark, frame_of, agent, into):
    frame_of(["a"]).write.saveAsTable(into)
    with pytest.raises(UsageError, match="not made by ask_many"):
        ask_many(SUPPORT, frame_of(["b"]), into=into)
    assert values(spark.table(into), "question") == ["a"] and agent.requests == []


@pytest.mark.parametrize("has_table", [True, False])
def test_an_interrupt_on_the_driver(frame_of, agent, into, interrupt_when, has_table, scratch):
    frame = frame_of(["hold a", "hold b"])
    ask = functools.partial(ask_many, SUPPORT, frame, into=into if has_table else None, **ON_DRIVER)
    interrupt_when(lambda: agent.requests)
    with pytest.raises(BatchInterrupted) as caught:
        ask()
    assert sorted(values(caught.value.rows, "status")) == ["skipped", "stopped"]
    agent.release.set()
    if has_table:
        assert sorted(values(ask(), "status")) == ["completed", "stopped"]
        assert prompts(agent) == ["hold a", "hold b"] and not list(scratch.glob("agentwidget*"))


def test_an_interrupt_cancels_ai_query(spark, frame_of, agent, into, interrupt_when, spark_handler):
    signal.signal(signal.SIGINT, spark_handler)
    interrupt_when(lambda: agent.requests)
    with pytest.raises(BatchInterrupted) as caught:
        ask_many(SUPPORT, frame_of(["hold", None]), into=into)
    assert signal.getsignal(signal.SIGINT) is spark_handler
    agent.release.set()
    assert values(caught.value.rows, "status") == ["stopped", "skipped"]
    answered = ask_many(SUPPORT, frame_of(["hold", None]), into=into)
    assert values(answered, "status") == ["stopped", "skipped"] and prompts(agent) == ["hold"]


def test_an_interrupt_gives_its_rows_though_the_jvm_hangs_up(spark, frame_of, into, monkeypatch):
    frame, table, drops = frame_of(["a"]), spark.table, []

    def interrupted(*_):
        drops.append(Py4JNetworkError("Answer from Java side is empty"))
        raise KeyboardInterrupt

    def dropping(name):
        if drops:
            raise drops.pop()
        return table(name)

    monkeypatch.setattr(type(frame.write), "insertInto", interrupted)
    monkeypatch.setattr(spark, "table", dropping)
    with pytest.raises(BatchInterrupted) as caught:
        ask_many(SUPPORT, frame, into=into)
    assert values(caught.value.rows, "status") == ["stopped"] and not drops


@pytest.mark.parametrize("has_journal", [True, False])
def test_a_crash_on_the_driver_loses_no_answer(frame_of, agent, into, journal, has_journal):
    frame, options = frame_of(["a", "a", "b"]), {"journal": journal} if has_journal else ON_DRIVER
    with crashing(frame), pytest.raises(SystemExit):
        ask_many(SUPPORT, frame, into=into, **options)
    assert values(ask_many(SUPPORT, frame, into=into, **options), "status") == ["completed"] * 3
    assert prompts(agent) == ["a", "a", "b"]


def test_a_recovery_that_is_refused_can_be_tried_again(frame_of, agent, into):
    ask = functools.partial(ask_many, SUPPORT, frame := frame_of(["refund"]), into=into)
    with crashing(frame), pytest.raises(SystemExit):
        ask(policy=lambda call: Approve())
    with pytest.raises(UsageError, match="different policy"):
        ask(policy=lambda call: Reject())
    assert values(ask(policy=lambda call: Approve()), "answer") == ["Refunded 1042."]
    assert len(agent.refunds) == 1


def test_a_crash_that_takes_the_disk_repeats_nothing(frame_of, agent, into, scratch):
    ask = functools.partial(ask_many, SUPPORT, frame := frame_of(["a"]), into=into, **ON_DRIVER)
    with crashing(frame), pytest.raises(SystemExit):
        ask()
    shutil.rmtree(next(scratch.glob("agentwidget*")))
    [row] = ask().collect()
    assert row.status == "stopped" and "may already have had" in row.error
    assert prompts(agent) == ["a"]


@pytest.mark.parametrize("options", [{}, {"mode": "wait"}], ids=["ai_query", "driver"])
def test_each_row_is_asked_once_whatever_follows(frame_of, agent, options):
    answered = ask_many(SUPPORT, frame_of(["a", "fail", None]), **options)
    assert answered.where("status = 'completed' AND length(answer) > 3").count() == 1
    assert column(answered.collect(), "status") == ["completed", "failed", "skipped"]
    assert prompts(agent) == ["a", "fail"]


def test_what_spark_cannot_do_is_refused(frame_of, agent):
    frame = frame_of(["a"])
    for table, options in [
        (frame.selectExpr("array(question) AS question"), {}),
        (frame, {"per_row": {"actor": "question"}}),
        (frame, {"repeat": 2}),
    ]:
        with pytest.raises(AgentError, match=r"nothing was sent.*toPandas"):
            ask_many(SUPPORT, table, **options)
    assert agent.requests == []


def test_a_spark_frame_is_no_attachment(frame_of):
    with pytest.raises(UsageError, match="toPandas"):
        Session(echo).ask("Why?", files=[frame_of(["a"])])
