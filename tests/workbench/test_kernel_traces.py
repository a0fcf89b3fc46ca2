"""Agents in the kernel get the trace that they made, on the real tracking server."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pytest

from agentwidget import AgentError, Approve, Reject, Session, ask_many
from tests.frameworks.builders import KINDS, build
from tests.standins.model import ModelServer
from tests.widget.page import query

from .conftest import summary

AUTOLOG = {"langgraph": "langchain", "openai_agents": "openai", "pydantic_ai": "pydantic_ai"}
pytestmark = pytest.mark.usefixtures("experiment")


@mlflow.trace
def returns(messages):
    return messages[-1]["content"]


@mlflow.trace
def yields(messages):
    yield messages[-1]["content"]


@mlflow.trace
async def awaits(messages):
    await asyncio.sleep(0.01)
    return messages[-1]["content"]


async def calls_one(messages):
    yield await asyncio.create_task(awaits(messages))


def inputs(turn, run=None):
    mlflow.flush_trace_async_logging()
    return json.dumps([span.inputs for span in turn.trace(run).data.spans])


def converse_at_once(target, **options):
    """Each of several sessions' turns, by a prompt that no other has."""

    def converse(prompt):
        session = Session(target, **options)
        together.wait()
        return prompt, session.ask(prompt)

    together = threading.Barrier(4, timeout=20)
    with ThreadPoolExecutor(4) as pool:
        return dict(pool.map(converse, [f"prompt-{number}" for number in range(4)]))


@pytest.mark.parametrize("function", [returns, yields, awaits, calls_one])
def test_functions_at_once_each_get_their_own_trace(function):
    turns = converse_at_once(function)
    assert all(prompt in inputs(turn) for prompt, turn in turns.items())


def test_a_function_that_makes_none_gets_none():
    assert Session(returns).ask("hi").trace_id
    assert Session(lambda messages: "Plain").ask("hi").trace_id is None


def test_a_failure_has_its_trace_and_so_has_each_row_of_a_batch():
    @mlflow.trace
    def fails(messages):
        raise ValueError("No stock")

    with pytest.raises(AgentError) as caught:
        Session(fails).ask("hi")
    assert caught.value.turn.trace().info.state == "ERROR"
    rows = ask_many(awaits, ["a", "b", "c"], progress=False)
    assert [mlflow.get_trace(row["trace_id"]).data.spans[0].outputs for row in rows] == [*"abc"]


def test_the_users_own_span_processors_stay():
    names = []
    with mlflow.tracing.configure(span_processors=[lambda span: names.append(span.name)]):
        assert Session(returns).ask("hi").trace_id
    assert names == ["returns"]


def assert_opens_and_goes_on(session, built, model):
    """From a trace in the middle, though only LangGraph's autologging marks a session."""
    opened = Session.from_trace(session.turns[1].runs[0].trace_id, built.target, **built.options)
    assert summary(opened)[:-1] == summary(session)[:-1]
    assert [call.decision for turn in opened.turns for call in turn.tool_calls] == [
        *(None, Approve(), Reject("Not today"))
    ]
    failed = opened.turns[-1]
    assert (failed.prompt, failed.status) == ("fail", "failed") and "scripted" in failed.error
    ran = list(model.shop.calls)
    assert opened.ask("recall").text == "order / refund / delete / fail / recall"
    assert model.shop.calls == ran


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind in AUTOLOG])
def test_a_frameworks_runs_have_traces_timelines_and_feedback(tracking, kind):
    if kind == "openai_agents":  # MLflow reads its spans. No other processor may get them.
        from agents.tracing import set_trace_processors, set_tracing_disabled

        set_trace_processors([])
        set_tracing_disabled(False)
    flavor = getattr(mlflow, AUTOLOG[kind])
    flavor.autolog()
    try:
        with ModelServer() as model:
            built = build(kind, model)
            turns = converse_at_once(built.target, **built.options)
            session = Session(built.target, **built.options)
            session.ask("order")
            session.ask("refund")
            turn = session.approve()
            session.ask("delete")
            session.reject("Not today")
            with pytest.raises(AgentError):
                session.ask("fail")
            assert_opens_and_goes_on(session, built, model)
    finally:
        flavor.autolog(disable=True)
        if kind == "openai_agents":
            set_tracing_disabled(True)
    assert all(prompt in inputs(each) for prompt, each in turns.items())
    assert len({run.trace_id for run in turn.runs} - {None}) == 2
    first, second = query(session, "timeline", turn=turn.index)["runs"]
    assert first["source"] == second["source"] == "trace"
    assert "error" not in {span["status"] for span in first["spans"]}  # A pause is no failure.
    assert any("refund_order" in span["name"] for span in second["spans"])
    assert turn.feedback(True).state == "saved"
    assert len(tracking.assessments(turn.trace_id)) == 1
