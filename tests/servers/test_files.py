"""Files to and from MLflow's three interfaces, functions and a user's own backend."""

import io
import json

import pandas
import polars
import pytest
from mlflow.types.responses import to_chat_completions_input
from PIL import Image

from agentwidget import AgentError, Session, errors, events
from tests.standins.agents import ScriptedChatAgent, ScriptedChatModel, ScriptedResponsesAgent
from tests.standins.content_parts import files_of
from tests.standins.samples import PDF, PNG, PNG_BASE64, picture
from tests.streams import wire
from tests.streams.test_history_option import CHAT

FRAME = pandas.DataFrame({"price": [0.1, 2.5]})


@pytest.fixture
def start(server, deploy, connect):
    def start(model, place, **options):
        agent = server.agent = model()
        if place == "endpoint":
            return agent, deploy(agent, **options)[1]
        return agent, connect(server.url if place == "server" else agent, **options)

    return start


@pytest.mark.parametrize("place", ["server", "endpoint", "kernel"])
def test_a_responses_agent_gets_parts_that_mlflow_can_pass_on(start, place):
    agent, session = start(ScriptedResponsesAgent, place)
    session.ask("Why?", files={"a.png": PNG, "b.pdf": PDF, "prices": FRAME})
    assert session.ask("More").text == "You said: More"
    items = agent.requests[-1]["messages"]
    assert "0.1\n2.5" in items[0]["content"][0]["text"]
    assert files_of({"input": items}) == [PNG, PDF]
    del items[0]["content"][-1]  # MLflow has no chat form for a PDF.
    assert files_of({"messages": to_chat_completions_input(items)}) == [PNG]


@pytest.mark.parametrize(
    ("model", "place"),
    [
        (ScriptedChatAgent, "endpoint"),
        (ScriptedChatAgent, "kernel"),
        (ScriptedChatModel, "endpoint"),
    ],
)
def test_an_agent_of_strings_takes_a_table_and_refuses_a_picture(start, model, place):
    agent, session = start(model, place)
    with pytest.raises(errors.UsageError, match=r"cannot take image\.png.*only tables and text"):
        session.ask("Why?", files=[PNG])
    assert agent.requests == []
    assert 'File "prices.csv" (text/csv):' in session.ask("", files={"prices": FRAME}).text
    agent, session = start(model, place, history=CHAT)
    with pytest.raises(errors.UsageError, match=r"history= holds image\.png"):
        session.ask("Why?")
    assert agent.requests == []


def test_a_chat_model_in_the_kernel_gets_parts(start):
    agent, session = start(ScriptedChatModel, "kernel")
    session.ask("Why?", files=[PNG])
    assert files_of(agent.requests[-1]) == [PNG]


def test_a_fork_to_an_agent_of_strings_names_the_picture(connect):
    session = connect(lambda messages: "Noise.")
    session.ask("Why?", files=[PNG])
    with session.fork(target=ScriptedChatAgent()) as fork:
        assert 'File "image.png". It is left out' in fork.ask("count").text


def test_model_servings_limit_refuses_new_files_and_drops_the_oldest(start):
    agent, session = start(ScriptedResponsesAgent, "endpoint")
    first, second = picture(750, seed=1), picture(750, seed=2)
    for files in ([picture(1050)], [first, second]):
        with pytest.raises(errors.UsageError, match="4 MB in a request"):
            session.ask("Why?", files=files)
    assert agent.requests == []
    assert session.ask("One", files={"one.png": first}).notice is None
    assert "did not get one.png this time" in session.ask("Two", files=[second]).notice
    items = agent.requests[-1]["messages"]
    assert files_of({"input": items}) == [second] and "no room" in items[0]["content"]


def test_a_function_that_fails_on_a_file_gets_it_again_only_in_a_retry(connect):
    def shout(messages):
        return " ".join(message["content"] for message in messages)

    session = connect(shout)
    for attempt in (lambda: session.ask("Why?", files=[PNG]), session.retry):
        with pytest.raises(AgentError, match="list found"):
            attempt()
    assert session.ask("Hello").text.endswith("as this message failed. Hello")


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (FRAME, "table.csv"),
        (polars.DataFrame({"n": [1]}), "table.csv"),
        (Image.open(io.BytesIO(PNG)), "image.png"),
        (PNG, "image.png"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_function_returns_or_yields_a_file(connect, value, name):
    seen = []

    async def agent(messages):
        seen.append([message["content"] for message in messages])
        for piece in ("Before", value, "After"):
            yield piece

    assert [file.name for file in connect(lambda _: value).ask("Go").artifacts] == [name]
    session = connect(agent)
    turn = session.ask("Go")
    assert (turn.text, [file.name for file in turn.artifacts]) == ("Before\n\nAfter", [name])
    session.ask("More")
    assert seen[-1] == ["Go", "Before", f"[{name}]", "After", "More"]


def test_a_lazy_table_is_not_computed(connect):
    with pytest.raises(errors.RunFailed, match="lazy table"):
        connect(lambda _: polars.LazyFrame({"n": [1]})).ask("Go")


def test_an_agents_own_picture_goes_back_to_it_as_a_name(connect):
    seen = []

    def agent(messages):
        seen.append(json.dumps(messages))
        yield wire.done(wire.call())
        yield wire.done(wire.result({"chart": Image.open(io.BytesIO(PNG))}))

    session = connect(agent)
    assert [file.name for file in session.ask("Go").artifacts] == ["image.png"]
    session.ask("More")
    assert "[image.png]" in seen[-1] and PNG_BASE64[:11] not in seen[-1]


def test_a_backend_gets_refuses_and_yields_files(connect, tmp_path):
    class Mirror:
        def refuses_file(self, file):
            return "Send a picture." if file.mime_type != "image/png" else None

        def run(self, request):
            assert files_of({"messages": request.messages}) == [PNG]
            yield events.ToolCalled("c", "prices", {})
            yield events.ToolReturned("c", {"rows": FRAME})
            yield request.files[0]

    session = connect(Mirror())
    with pytest.raises(errors.UsageError, match="Send a picture"):
        session.ask("Why?", files=[PDF])
    session.ask("Why?", files=[PNG])
    session.save(tmp_path / "chat.jsonl")
    turn = Session.load(tmp_path / "chat.jsonl").turns[-1]
    assert [file.name for file in turn.artifacts] == ["table.csv", "image.png"]
    assert turn.tool_calls[0].output == {"rows": "[table.csv]"}


def test_different_artifacts_of_one_turn_have_different_names(connect):
    class Plotter:
        def run(self, request):
            for seed in (1, 2, 1):
                yield events.ToolCalled(f"c{seed}", "plot", {})
                yield events.ToolReturned(f"c{seed}", picture(8, seed=seed))

    names = [file.name for file in connect(Plotter()).ask("Plot").artifacts]
    assert names == ["image.png", "image-2.png", "image.png"]
