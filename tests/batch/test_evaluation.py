import contextlib
import json
import os
from pathlib import Path
from unittest import mock

import mlflow
import pandas as pd
import pytest
from mlflow.genai.scorers import scorer
from mlflow.genai.simulators import ConversationSimulator

from agentwidget import (
    AgentError,
    Approve,
    Edit,
    Reject,
    Respond,
    Session,
    ask_many,
    evaluation_rows,
    predict_fn,
)
from tests.standins.invocations import InvocationsServer
from tests.standins.model import ModelServer
from tests.standins.samples import PNG
from tests.standins.shop_script import Step

from .reading import column, echo, prompts

SUPPORT = "endpoints/support"


def user(text):
    return {"role": "user", "content": text}


@pytest.fixture(scope="module")
def tracking(tmp_path_factory):
    """Sends this process's traces to a store in a folder. Gives the experiment's id."""
    folder = tmp_path_factory.mktemp("mlflow")
    # Each flush of the background queue would wait for a second.
    with mock.patch.dict(os.environ, MLFLOW_ENABLE_ASYNC_TRACE_LOGGING="false"):
        mlflow.set_tracking_uri(f"sqlite:///{folder / 'mlflow.db'}")
        experiment = mlflow.create_experiment("batch", artifact_location=folder.as_uri())
        mlflow.set_experiment(experiment_id=experiment)
        mlflow.tracing.enable()
        yield experiment
        mlflow.set_tracking_uri(None)
        mlflow.tracing.disable()  # Last, because a change of URI turns tracing on.


@pytest.fixture
def corrected():
    def shop(messages):
        if messages[-1]["content"] == "tool":
            call = {"call_id": "1", "name": "lookup_order", "arguments": '{"order_id": 1042}'}
            yield {"type": "response.output_item.done", "item": {"type": "function_call", **call}}
        yield "Order 1042 has shipped."

    with Session(shop) as session:
        session.ask("tool").feedback(False, correction="It is lost.")
        session.ask("count").feedback(True, correction="Order 1042 has shipped.")
        yield session


@scorer
def matches(outputs, expectations):
    return outputs == expectations["expected_response"]


@scorer
def same_tools(trace, expectations):
    made = [{"name": s.name, "arguments": s.inputs} for s in trace.search_spans(span_type="TOOL")]
    return made == expectations["expected_tool_calls"]


def test_a_turn_becomes_history_answer_and_expectations(corrected):
    first, second = evaluation_rows(corrected)
    assert first == {
        "inputs": {"messages": [user("tool")]},
        "outputs": "Order 1042 has shipped.",
        "expectations": {
            "expected_response": "It is lost.",
            "expected_tool_calls": [{"name": "lookup_order", "arguments": {"order_id": 1042}}],
        },
    }
    answer = {"role": "assistant", "content": "Order 1042 has shipped."}
    assert second["inputs"] == {"messages": [user("tool"), answer, user("count")]}


def test_a_saved_conversation_and_several_at_once(corrected, tmp_path):
    corrected.save(path := tmp_path / "chat.jsonl")
    assert evaluation_rows([path, corrected]) == evaluation_rows(corrected) * 2
    frame = evaluation_rows(str(path), as_frame=True)
    assert frame.to_dict("records") == evaluation_rows(corrected)
    assert list(evaluation_rows(Session(echo), as_frame=True)) == list(frame)
    with pytest.raises(AgentError, match="not a conversation"):
        evaluation_rows(corrected.turns[0])


def test_a_batch_of_evaluation_rows_points_to_predict_fn(corrected):
    with pytest.raises(AgentError, match="predict_fn"):
        ask_many("demo", evaluation_rows(corrected))


def test_the_expected_calls_are_the_ones_that_the_person_left():
    session = Session("demo")
    session.ask("Refund order 1040 and 1044")
    assert evaluation_rows(session) == []
    session.resume([Reject(), Edit({"amount": 5})])
    [row] = evaluation_rows(session)
    assert list(row["expectations"]) == ["expected_tool_calls"]
    *lookups, refund = row["expectations"]["expected_tool_calls"]
    assert column(lookups, "name") == ["lookup_order"] * 2
    assert (refund["arguments"]["order_id"], refund["arguments"]["amount"]) == (1044, 5)


def test_a_call_that_did_not_run_is_not_expected():
    session = Session("demo")
    session.ask("Refund order 1042").feedback(False, correction="Ask first.")
    waiting = evaluation_rows(session)
    session.resume([Respond("It was refunded by hand.")])
    for [row] in (waiting, evaluation_rows(session)):
        assert column(row["expectations"]["expected_tool_calls"], "name") == ["lookup_order"]


def test_a_turns_files_reach_the_agent_that_is_evaluated():
    seen = []
    session = Session(lambda messages: seen.append(messages) or "ok")
    session.ask("Why?", files={"plot.png": PNG, "notes.txt": b"Late"})
    predict_fn(session)(**evaluation_rows(session)[0]["inputs"])
    assert seen[0] == seen[1] and "Late" in str(seen[1]) and "image/png" in str(seen[1])


def test_the_notebook_scores_only_the_corrected_rows(tracking, capsys):
    notebook = json.loads((Path(__file__).parents[2] / "notebooks/evaluate.ipynb").read_text())
    cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    chat = Session("demo")
    chat.ask("How long do I have?").feedback(False, correction="30 days.")
    chat.ask("Hello")
    names = {"chat": chat, "TARGET": "demo", "refuse": None}
    names |= {"evaluation_rows": evaluation_rows, "predict_fn": predict_fn}
    exec(cells[-1], names)
    assert names["result"].metrics == {
        "follows_correction/mean": 0,
        "calls_the_same_tools/mean": 1,
    }
    assert mlflow.get_tracking_uri() in capsys.readouterr().out


def test_given_history_and_replaced_turns_make_no_rows():
    history = [{"role": "system", "content": "Be brief."}, user("a")]
    history.append({"role": "assistant", "content": "b"})
    session = Session(echo, history=history)
    session.ask("c")
    session.retry()
    assert column(evaluation_rows(session), "inputs") == [{"messages": [*history, user("c")]}]


@pytest.mark.parametrize("as_frame", [False, True])
def test_mlflow_scores_the_recorded_answers(corrected, tracking, as_frame):
    data = evaluation_rows(corrected, as_frame=as_frame)
    assert mlflow.genai.evaluate(data=data, scorers=[matches]).metrics == {"matches/mean": 0.5}


def test_mlflow_asks_a_target_each_row_once(corrected, tracking):
    data = evaluation_rows(corrected)
    with InvocationsServer() as server:
        data = [{**data[0], "inputs": {"messages": [user("Where is my order?")]}}]
        data.append({"inputs": {"question": "Hi"}, "expectations": {"expected_tool_calls": []}})
        data[1]["expectations"]["expected_response"] = "You said: Hi"
        predict = predict_fn(server.url)
        result = mlflow.genai.evaluate(data, [matches, same_tools], predict)
        assert result.metrics == {"matches/mean": 0.5, "same_tools/mean": 1.0}
        assert len(server.posts) == 2 and len(server.shop.calls) == 1


def test_mlflow_is_not_invited_to_repeat_a_run_that_began(tracking):
    asked = []

    def agent(messages):
        asked.append(messages)
        raise RuntimeError("429: the model's rate limit, after the refund went out")

    data = [{"inputs": {"question": "a"}, "expectations": {"expected_response": "b"}}]
    mlflow.genai.evaluate(data, [matches], predict_fn(agent))
    assert len(asked) == 1
    with pytest.raises(AgentError) as caught:
        predict_fn(agent)("a")
    assert "after the refund" in caught.value.turn.error


def test_rows_on_a_durable_server_get_the_trace_of_their_last_run(tracking, tmp_path):
    traces, questions = {}, ["a", "refund", "a", ["a", "b"]]

    @contextlib.contextmanager
    def traced(run):
        with mlflow.start_span("agent") as span:
            mlflow.update_current_trace(metadata={"mlflow.trace.session": run.session_id})
            traces[run.session_id] = span.trace_id
            yield

    options = {
        "experiment": tracking,
        "tracking_uri": mlflow.get_tracking_uri(),
        "policy": lambda call: Approve(),
        "version": "1",
        "journal": tmp_path / "j",
    }
    with InvocationsServer(around_run=traced) as server:
        rows = ask_many(server.url, questions, 1, **options)
        assert column(rows, "trace_id") == list(traces.values())
        assert rows[-1]["turns"][-1]["trace_id"] == rows[-1]["trace_id"]
        assert ask_many(server.url, questions, **options) == rows


def test_predict_takes_a_text_or_messages(agent):
    predict = predict_fn(SUPPORT)
    messages = [user("a"), {"role": "assistant", "content": "b"}, user("count")]
    assert predict(messages=messages) == predict(input=messages) == "a / count"
    assert predict(pd.Series(messages).to_numpy()) == "a / count"
    assert predict(question="count") == predict("count") == "count"
    for wrong in ({}, {"messages": []}, {"messages": messages[:2]}, {"question": " "}):
        with pytest.raises(AgentError):
            predict(**wrong)
    assert prompts(agent) == ["count"] * 5


def test_predict_never_passes_a_pause_or_a_failure_off_as_an_answer(agent):
    with pytest.raises(AgentError, match="waits for a decision on refund_order"):
        predict_fn(SUPPORT)("refund")
    with pytest.raises(AgentError, match="scripted failure"):
        predict_fn(SUPPORT)("fail")
    assert agent.refunds == []
    assert predict_fn(SUPPORT, policy=lambda call: Approve())("refund") == "Refunded 1042."


def test_mlflows_simulator_has_one_conversation_for_each_test_case(tracking, agent, monkeypatch):
    def as_user(prompt, results, prompts, body):
        if "response_format" in body:
            return Step([json.dumps({"rationale": "", "result": "no"})])
        return Step(["recall" if "has shipped" in prompt else "tool"])

    contexts = [{"actor": "ada", "region": "EU"}, {"actor": "grace"}]
    cases = [{"goal": "Find the order", "context": context} for context in contexts]
    with ModelServer() as model:
        model.script = as_user
        monkeypatch.setenv("OPENAI_API_BASE", model.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        simulator = ConversationSimulator(cases, max_turns=2, user_model="openai:/user")
        sessions = simulator.simulate(predict_fn(SUPPORT))
    assert len(sessions) == 2
    for first, second in sessions:
        assert [span.name for span in first.search_spans(span_type="TOOL")] == ["lookup_order"]
        assert second.data.spans[0].outputs == "tool / recall"
    users = {(r["context"]["conversation_id"], r["context"]["user_id"]) for r in agent.requests}
    assert sorted(user for _, user in users) == ["ada", "grace"] and len(agent.requests) == 4
    assert column(agent.requests, "custom_inputs").count({"region": "EU"}) == 2
    assert sum("function_call_output" in str(r["messages"]) for r in agent.requests) == 2


def test_a_simulated_conversation_that_was_rewritten_begins_again(agent):
    predict, answer = predict_fn(SUPPORT), {"role": "assistant", "content": "b"}
    predict([user("a")], mlflow_session_id="sim")
    assert predict([user("c"), answer, user("recall")], mlflow_session_id="sim") == "c / recall"
