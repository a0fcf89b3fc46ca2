import asyncio
import functools
import gc
import itertools
import sys
import threading

import mlflow
import pytest

from agentwidget import AgentError, Session
from tests.standins.agents import ScriptedResponsesAgent, UnstreamedResponsesAgent, done


def returns(messages):
    return f"Got {messages[-1]['content']}"


def yields(messages):
    yield "Got "
    yield messages[-1]["content"]


async def returns_later(messages):
    await asyncio.sleep(0)
    return returns(messages)


async def yields_later(messages):
    for piece in yields(messages):
        await asyncio.sleep(0)
        yield piece


async def returns_a_stream(messages):
    return yields_later(messages)


def returns_a_message(messages):
    return {"role": "assistant", "content": returns(messages)}


def yields_events(messages):
    yield ScriptedResponsesAgent.create_text_delta("Got ", "m")
    yield done(ScriptedResponsesAgent.create_text_output_item(returns(messages), "m"))


FUNCTIONS = [returns, yields, returns_later, yields_later, returns_a_stream, returns_a_message]


@pytest.mark.parametrize("function", [*FUNCTIONS, yields_events, functools.partial(returns)])
def test_each_kind_of_function_in_and_out_of_an_event_loop(connect, function):
    session = connect(function)

    async def cell():
        return session.ask("two")

    assert (session.ask("one").text, asyncio.run(cell()).text) == ("Got one", "Got two")


def test_a_function_gets_plain_messages_of_its_own(connect):
    seen = []

    def agent(messages):
        seen.append([dict(message) for message in messages])
        messages[0]["content"] = "changed"
        return "<think>Hm.</think>Yes."

    session = connect(agent)
    session.ask("one")
    session.ask("two")
    roles = [("user", "one"), ("assistant", "Yes."), ("user", "two")]
    assert seen[1] == [{"role": role, "content": content} for role, content in roles]


def test_a_function_can_ask_for_approval(connect):
    def agent(messages):
        if "approve" in messages[-1]:
            yield f"Approved: {messages[-1]['approve']}"
        else:
            yield done({"type": "mcp_approval_request", "id": "a", "name": "f", "arguments": "{}"})

    session = connect(agent)
    assert session.ask("go").status == "interrupted"
    assert session.approve().text == "Approved: True"


def test_async_agents_share_one_loop(connect):
    async def agent(_messages):
        return str(id(asyncio.get_running_loop()))

    assert connect(agent).ask("a").text == connect(agent).ask("b").text


def test_an_exception_names_its_place_and_keeps_the_text(connect):
    def broken(_messages):
        yield "Half"
        raise KeyError("price")

    with pytest.raises(AgentError, match=r"KeyError: 'price' \(in broken, line \d+\)") as caught:
        connect(broken).ask("hi")
    assert caught.value.turn.text == "Half"
    assert isinstance(caught.value.__cause__, KeyError)


def test_an_async_agent_that_exits_leaves_the_others_working(connect):
    async def leaves(_messages):
        sys.exit(3)

    with pytest.raises(AgentError, match="SystemExit"):
        connect(leaves).ask("hi")
    assert connect(returns_later).ask("hi").text == "Got hi"


@pytest.mark.parametrize("result", [None, 42, {"answer": 42}, [[]]])
def test_a_result_that_is_no_answer_is_an_error(connect, result):
    with pytest.raises(AgentError, match=r"not an answer\. Return a string"):
        connect(lambda _messages: result).ask("hi")


@pytest.mark.parametrize("kind", ["sync", "waits", "spins"])
def test_stop_ends_the_agent(connect, kind, request):
    gc.disable()  # The agent's clean-up must not depend on a collection.
    request.addfinalizer(gc.enable)
    ended = threading.Event()

    def endless(_messages):
        try:
            yield from itertools.repeat("word ")
        finally:
            ended.set()

    async def endless_later(messages):
        for word in endless(messages):
            yield word
            if kind == "waits":
                await asyncio.Event().wait()

    session = connect(endless if kind == "sync" else endless_later)
    for event in session.stream("hi"):
        if event.type == "text_delta":
            break
    assert session.turns[0].status == "stopped"
    assert ended.wait(30)


def test_an_agent_without_predict_stream(connect):
    assert connect(UnstreamedResponsesAgent()).ask("hi").text == "You said: hi"


@pytest.mark.parametrize("name", ["ResponsesAgent", "ChatAgent", "ChatModel"])
def test_a_loaded_pyfunc_model(connect, tmp_path, name):
    code = tmp_path / "model.py"
    code.write_text(
        f"import mlflow\nfrom tests.standins.agents import Scripted{name} as Agent\n"
        "mlflow.models.set_model(Agent())\n"
    )
    mlflow.pyfunc.save_model(tmp_path / "saved", python_model=str(code), pip_requirements=[])
    assert connect(mlflow.pyfunc.load_model(tmp_path / "saved")).ask("hi").text == "You said: hi"


def test_a_loaded_chat_model_gets_its_context(connect, tmp_path):
    code = tmp_path / "model.py"
    code.write_text(
        "import mlflow\n"
        "class Greeter(mlflow.pyfunc.ChatModel):\n"
        "    def predict(self, context, messages, params):\n"
        "        said = {'role': 'assistant', 'content': context.model_config['greeting']}\n"
        "        answer = {'choices': [{'message': said}]}\n"
        "        return mlflow.types.llm.ChatCompletionResponse.from_dict(answer)\n"
        "mlflow.models.set_model(Greeter())\n"
    )
    options = {"model_config": {"greeting": "Ahoy"}, "pip_requirements": []}
    mlflow.pyfunc.save_model(tmp_path / "saved", python_model=str(code), **options)
    session = connect(mlflow.pyfunc.load_model(tmp_path / "saved"))
    assert session.ask("hi").text == "Ahoy"
    assert "Greeter" in repr(session)


@pytest.mark.parametrize(
    ("target", "message"), [(ScriptedResponsesAgent, "Pass an instance"), (42, "not a target")]
)
def test_what_is_no_agent_is_refused_at_once(target, message):
    with pytest.raises(AgentError, match=message):
        Session(target)
