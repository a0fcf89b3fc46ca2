"""A cell that holds a list, and `repeat=`."""

import functools
import itertools
import shutil
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from agentwidget import Approve, Reject, ask_many
from agentwidget.errors import BatchInterrupted, UsageError
from tests.standins.invocations import InvocationsServer

from .reading import KINDS, column, echo, prompts, records

SUPPORT = "endpoints/support"
FIXTURES = Path(__file__).parents[1] / "storage" / "fixtures"


def approve(call):
    return Approve()


def test_each_list_is_a_conversation_of_its_own(agent):
    cells = [["tool", "refund", "recall"], ("b", "recall"), "recall"]
    rows = ask_many(SUPPORT, cells, policy=approve)
    assert column(rows, "answer") == ["tool / refund / recall", "b / recall", "recall"]
    assert column(rows[0]["tool_calls"], "name") == ["lookup_order", "refund_order"]
    assert rows[0]["turns"][1]["answer"] == "Refunded 1042."
    assert rows[0]["duration"] == sum(column(rows[0]["turns"], "duration"))
    assert [len(row["turns"]) for row in rows] == [3, 2, 1] and len(agent.refunds) == 1


@pytest.mark.parametrize(("prompt", "status"), [("fail", "failed"), ("refund", "interrupted")])
def test_it_ends_at_a_turn_that_does_not_complete(agent, journal, prompt, status):
    for _ in range(2):
        [row] = ask_many(SUPPORT, [["a", prompt, "c"]], journal=journal)
        assert row["status"] == status and row["error"].startswith("Prompt 2 of 3: ")
        assert column(row["turns"], "status") == ["completed", status, "skipped"]
    assert prompts(agent) == ["a", prompt]


def test_messages_are_history_up_to_the_users_last_ones(agent):
    said = [("user", "a"), ("assistant", "b"), ("user", "c"), ("user", "count")]
    [row] = ask_many(SUPPORT, [[{"role": role, "content": text} for role, text in said]])
    assert row["answer"] == "a / c / count" and prompts(agent) == ["c", "count"]


def test_a_faulty_list_sends_none_of_its_prompts():
    asked, answer = [], {"role": "assistant", "content": "b"}
    rows = ask_many(asked.append, [[], ["a", " "], ["a", 7], ["a", answer], [{"x": 1}, "a"]])
    causes = ["is empty", "Prompt 2 is empty", "Prompt 2 is int", "no prompt", "history[0]"]
    assert all(cause in row["error"] for cause, row in zip(causes, rows, strict=True))
    assert asked == []


@KINDS
def test_a_table_of_conversations(make):
    table = make({"turns": [["Where is order 1041?", "Hello"], None]})
    first, empty = records(ask_many("demo", table, column="turns"))
    assert list(first["turns"]) == ["Where is order 1041?", "Hello"]
    assert first["turns_"][0]["tool_calls"][0]["name"] == "lookup_order"
    assert (empty["status"], empty["turns_"]) == ("skipped", [])


def test_conversations_from_parquet_and_back(tmp_path):
    pd.DataFrame({"question": [["a", "b"]]}).to_parquet(path := tmp_path / "rows.parquet")
    ask_many(echo, pd.read_parquet(path), repeat=2).to_parquet(path)
    assert pl.read_parquet(path)["answer"].to_list() == ["Re: b"] * 2
    assert ask_many(echo, pa.array([["a", "b"]]))[0]["answer"] == "Re: b"


def test_a_crash_after_any_line_repeats_no_prompt(journal):
    asked = []

    def agent(messages):
        asked.append(messages[-1]["content"])
        return "".join(message["content"] for message in messages[::2])

    ask = functools.partial(ask_many, agent, [list("abc")], journal=journal, version="1")
    ask()
    lines = journal.read_bytes().splitlines(keepends=True)
    outcomes = []
    for count in range(1, len(lines) + 1):
        journal.write_bytes(b"".join(lines[:count]))
        asked.clear()
        [row] = ask()
        assert ask() == [row]
        outcomes.append(("".join(asked), row["answer"]))
    cut_off = ("", None)  # The agent may have had that prompt.
    whole = [(rest, "abc") for rest in ("abc", "bc", "c", "")]
    assert outcomes == [whole[0], cut_off, whole[1], cut_off, whole[2], cut_off, whole[3]]


def test_it_is_rejoined_in_the_middle_and_goes_on(journal, interrupt_when):
    with InvocationsServer() as server:
        cells = [["refund", "hold", "recall"]]
        ask = functools.partial(ask_many, server.url, cells, journal=journal)
        interrupt_when(lambda: journal.exists() and journal.read_text().count('"accepted"') == 3)
        with pytest.raises(BatchInterrupted) as caught:
            ask(policy=approve)
        turns = caught.value.rows[0]["turns"]
        assert column(turns, "status") == ["completed", "stopped", "skipped"]
        server.shop.release()
        with pytest.raises(UsageError, match="row 'refund' for a different policy"):
            ask(policy=lambda call: Reject())
        assert ask(policy=approve)[0]["answer"] == "refund / hold / recall"
        assert len(server.posts) == 4
        with pytest.raises(UsageError, match="different policy"):
            ask()


def test_a_later_prompt_that_was_turned_away_is_asked_alone(workspace, agent, journal):
    endpoint, begin = workspace.endpoints["support"], agent.begin
    agent.begin = lambda *request: setattr(endpoint, "can_query", False) or begin(*request)
    assert ask_many(SUPPORT, [["a", "count"]], journal=journal)[0]["status"] == "failed"
    endpoint.can_query = True
    [row] = ask_many(SUPPORT, [["a", "count"]], journal=journal)
    assert column(row["turns"], "answer") == ["You said: a", "a / count"]
    assert prompts(agent) == ["a", "count"]


def test_a_journal_grows_with_the_conversation_and_no_faster(tmp_path):
    for count in (4, 40):
        ask_many(echo, [["a"] * count], journal=tmp_path / str(count), version="1")
    assert (tmp_path / "40").stat().st_size < 11 * (tmp_path / "4").stat().st_size


def test_a_changed_prompt_makes_another_conversation_also_in_a_released_journal(journal):
    shutil.copy(FIXTURES / "version_2_batch_function.jsonl", journal)
    ask = functools.partial(ask_many, echo, journal=journal, actor="ada", version="1")
    assert column(ask(["a", ["a"], ["a", "b"]]), "answer") == ["old", "Re: a", "Re: b"]
    assert column(ask([["a", "c"], "b"]), "answer") == ["Re: c", "old"]


def wavering():
    """An agent that calls a tool in one run of four, and fails in another."""
    runs = itertools.count()

    def agent(messages):
        if (number := next(runs) % 4) == 0:
            call = {"type": "function_call", "call_id": "1", "name": "lookup", "arguments": "{}"}
            yield {"type": "response.output_item.done", "item": call}
        yield str(1 / (3 - number))

    return agent


@KINDS
def test_repeat_says_how_often_each_path_is_taken(make):
    table = make({"id": [7, 8], "question": ["a", None]})
    rows = records(ask_many(wavering(), table, 1, repeat=4))
    assert column(rows, "id") == [7] * 4 + [8] * 4 and column(rows, "repeat") == [1, 2, 3, 4] * 2
    paths = ["lookup", "no tools", "no tools", "no tools (failed)", None]
    assert column(rows[:5], "tool_path") == paths
    assert column(rows[:4], "path_share") == [0.25, 0.5, 0.5, 0.25]


def test_more_repeats_ask_only_the_difference(agent, journal):
    first = ask_many(SUPPORT, [["tool", "b"]], repeat=2, journal=journal)
    rows = ask_many(SUPPORT, [["tool", "b"]], repeat=3, journal=journal)
    assert rows[:2] == first and column(rows, "tool_path") == ["lookup_order | no tools"] * 3
    assert len(agent.requests) == 6 and len(agent.memory.prompts()) == 3
