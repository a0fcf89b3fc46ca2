"""Files to and from every agent in the kernel, against a model that checks each content part."""

import importlib
import io
import json

import pandas
import pytest
from PIL import Image

from agentwidget import AgentError, Session, Tool, errors
from agentwidget.conversation.file import File
from tests.standins.content_parts import files_of
from tests.standins.samples import PDF, PNG, PNG_BASE64, picture
from tests.standins.shop_script import Step
from tests.streams.test_history_option import CHAT

from .builders import KINDS, build

FRAME = pandas.DataFrame({"n": range(1000, 1200)})


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


def with_tool(kind, model, function, *, gated=False, api=None):
    """A session's arguments, for an agent whose model calls the function and then answers."""
    model.script = lambda prompt, results, *_: (
        Step(["Done."]) if results or prompt != "go" else Step(calls=[(function.__name__, {})])
    )
    shop, api = importlib.import_module(f"tests.frameworks.{kind}_shop"), api or {}
    if kind == "langgraph":
        names, llm = [function.__name__] * gated, shop.chat_model(model, **api)
        return {"target": shop.shop_agent(model, tools=[function], gated=names, llm=llm)}
    if kind == "openai_agents":
        tools = [shop.function_tool(function, needs_approval=gated)]
        return {"target": shop.shop_agent(model, tools=tools, **api)}
    if kind == "pydantic_ai":
        tools = [shop.Tool(function, requires_approval=gated)]
        return {"target": shop.shop_agent(model, tools=tools)}
    built = build(kind, model)
    return built.options | {"target": built.target, "tools": [Tool(function, approval=gated)]}


def draw():
    """Draw a picture."""
    return Image.open(io.BytesIO(PNG))


def test_attachments_reach_the_model_and_stay_in_a_saved_conversation(kind, model, tmp_path):
    target, options, _ = build(kind, model)
    script = model.script
    model.script = lambda prompt, *rest: script(prompt[:6], *rest)  # It would echo the table.
    with Session(target, **options) as session:
        session.ask("", files={"plot.png": PNG, "terms.pdf": PDF, "sizes": FRAME})
        assert files_of(model.requests[-1]) == [PNG, PDF]
        session.ask("refund")
        session.save(tmp_path / "chat.jsonl")
    with Session.load(tmp_path / "chat.jsonl", target, **options) as loaded:
        loaded.approve()
        assert loaded.ask("hello").text == "You said: hello"
    sent = json.dumps(model.requests[-1])
    assert files_of(model.requests[-1]) == [PNG, PDF]
    assert "sizes.csv" in sent and r"1198\n1199" in sent


def test_history_with_parts_and_calls_is_sent_on(kind, model):
    target, options, _ = build(kind, model)
    with Session(target, history=CHAT, **options) as session:
        session.ask("hello")
    sent = json.dumps(model.requests[-1])
    assert files_of(model.requests[-1]) == [PNG]
    assert '"name": "lookup"' in sent and '"late"' in sent


def test_a_file_that_the_model_refuses_does_not_fail_later_turns(kind, model):
    model.takes_files = False
    target, options, _ = build(kind, model)
    with Session(target, **options) as session:
        with pytest.raises(AgentError, match="takes only text"):
            session.ask("look", files=[PNG])
        assert session.ask("hello").text == "You said: hello"


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"langgraph"}))
def test_a_file_that_no_model_reads_is_refused_before_it_is_sent(kind, model):
    target, options, _ = build(kind, model)
    with Session(target, **options) as session, pytest.raises(errors.UsageError, match="Convert"):
        session.ask("look", files={"scan.bmp": picture(format="BMP")})
    assert model.requests == []


@pytest.mark.parametrize("gated", [False, True])
def test_a_tools_picture_is_an_artifact_and_the_model_sees_it(kind, model, gated):
    with Session(**with_tool(kind, model, draw, gated=gated)) as session:
        turn = session.ask("go")
        turn = session.approve() if gated else turn
        (file,) = turn.artifacts
        assert (file.name, turn.text, turn.tool_calls[0].output) == (
            "image.png",
            "Done.",
            "[image.png]",
        )
        assert Image.open(io.BytesIO(file.data)).tobytes() == draw().tobytes()
        assert files_of(model.requests[-1]) == [file.data]
        with session.fork() as fork:
            assert fork.turns[0].artifacts == [file]
        session.ask("and?")
        assert files_of(model.requests[-1]) == [file.data]


def test_a_tools_base64_reaches_the_model_as_a_picture(kind, model):
    def encode():
        """Draw a picture."""
        return {"chart": PNG_BASE64, "points": 3}

    with Session(**with_tool(kind, model, encode)) as session:
        assert [file.data for file in session.ask("go").artifacts] == [PNG]
    assert files_of(model.requests[-1]) == [PNG]
    assert json.dumps(model.requests[-1]).count(PNG_BASE64) == 1


def test_a_tools_table_reaches_the_model_with_every_row(kind, model):
    async def table():
        """List the sizes."""
        return FRAME

    with Session(**with_tool(kind, model, table)) as session:
        (file,) = session.ask("go").artifacts
    assert pandas.read_csv(io.BytesIO(file.data)).equals(FRAME)
    assert all(str(n) in json.dumps(model.requests[-1]) for n in FRAME.n)


def test_a_long_text_file_is_cut_for_the_model_which_is_told(model):
    def log():
        """Read the log."""
        return File.of("app.log", "text/plain", b"one line of it\n" * 100_000)

    with Session(**with_tool("chat_model", model, log)) as session:
        assert len(session.ask("go").artifacts[0].data) == 1_500_000
    result = model.requests[-1]["messages"][-1]["content"]
    assert "of 100,000 lines" in result and len(result) < 100_000 and result.endswith("\n```")


def test_by_chat_completions_no_picture_is_put_in_a_tools_message(model):
    from agents import OpenAIChatCompletionsModel

    agent = with_tool("openai_agents", model, draw, api={"api": OpenAIChatCompletionsModel})
    graph = with_tool("langgraph", model, draw, api={"use_responses_api": False})
    for arguments, sent in ((agent, 1), (graph, 0)):
        with Session(**arguments) as session:
            assert len(session.ask("go").artifacts) == 1
        assert len(files_of(model.requests[-1])) == sent


def test_a_retry_goes_on_without_the_picture_that_a_model_refused(model):
    model.takes_files = False
    with Session(**with_tool("chat_model", model, draw)) as session:
        with pytest.raises(AgentError, match="takes only text"):
            session.ask("go")
        assert session.retry().text == "Done."
    assert "left out" in model.requests[-1]["messages"][-1]["content"]


def test_a_graphs_own_blocks_and_artifacts(model):
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool

    from .langgraph_shop import chain, shop_agent

    @tool(response_format="content_and_artifact")
    def sizes():
        """List the sizes."""
        return "200 rows", FRAME

    model.script = lambda _, results, *__: (
        Step(["Done."]) if results else Step(calls=[("sizes", {})])
    )
    with Session(shop_agent(model, tools=[sizes])) as session:
        turn = session.ask("go")
    assert (turn.tool_calls[0].output, turn.artifacts[0].name) == ("200 rows", "table.csv")
    block = {"type": "image", "base64": PNG_BASE64, "mime_type": "image/png"}
    with Session(chain(draw=lambda _: {"messages": [AIMessage(["Here", block])]})) as session:
        turn = session.ask("go")
    assert (turn.text, [file.data for file in turn.artifacts]) == ("Here", [PNG])


def test_pydantic_ais_own_files(model):
    from pydantic_ai import Agent, BinaryContent, BinaryImage, ToolReturn
    from pydantic_ai.messages import FilePart, ModelResponse, TextPart
    from pydantic_ai.models.function import FunctionModel

    other = picture(seed=1)

    def both():
        """Draw two pictures."""
        first, second = (BinaryContent(data, media_type="image/png") for data in (PNG, other))
        return ToolReturn(first, content=[second])

    with Session(**with_tool("pydantic_ai", model, both)) as session:
        assert [file.data for file in session.ask("go").artifacts] == [PNG, other]
    parts = [TextPart("Here"), FilePart(BinaryImage(PNG, media_type="image/png"))]
    with Session(Agent(FunctionModel(lambda *_: ModelResponse(parts)))) as session:
        turn = session.ask("go")
    assert (turn.text, [file.data for file in turn.artifacts]) == ("Here", [PNG])
