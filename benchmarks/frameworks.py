"""Times a framework's agent through `Session` against the framework's own streaming loop.

    python -m benchmarks.frameworks

Each model is a fake in this process that never waits, so all of the time is the framework's or
ours. The own loops only join the text: they have no checkpointer and keep no history. Each
ratio is the median of those of rounds in which all three ran in turn.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import os
import statistics
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any, NamedTuple

from agentwidget import Session
from benchmarks import workload

PROMPT = "Where is my order?"


class Work(NamedTuple):
    """A run whose model makes `calls` tool calls in a row, and says `tokens` each time."""

    label: str
    tokens: int
    calls: int = 0

    @property
    def texts(self) -> list[str]:
        return [text for text, _ in workload.tokens(self.tokens, 0)]


WORKS = [
    Work("2,000 tokens", 2_000),
    Work("20,000 tokens", 20_000),
    Work("8 tool calls, 200 tokens each", 200, 8),
]
Built = tuple[Any, Callable[[], str]]
"""An agent, and the framework's own loop over it, which gives the text."""
_loop = asyncio.new_event_loop()


def lookup_order(order_id: int) -> str:
    """Find an order."""
    return f"Order {order_id} has shipped"


def langgraph(work: Work) -> Built:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessageChunk
    from langchain_core.outputs import ChatGenerationChunk
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    texts = work.texts

    class Model(BaseChatModel):
        _llm_type = "fake"

        def _generate(self, *_: Any, **__: Any) -> Any:
            raise NotImplementedError

        def _stream(self, messages: Any, *_: Any, **__: Any) -> Iterator[Any]:
            for text in texts:
                yield ChatGenerationChunk(message=AIMessageChunk(text))
            if (done := sum(m.type == "tool" for m in messages)) < work.calls:
                call = {"name": "lookup_order", "args": {"order_id": done}, "id": f"c{done}"}
                yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=[call]))

    model, builder = Model(), StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([lookup_order]))
    builder.add_edge(START, "model").add_edge("tools", "model")
    graph = builder.add_conditional_edges("model", tools_condition).compile()

    def own() -> str:
        stream: Any = graph.stream({"messages": [PROMPT]}, stream_mode="messages")
        return "".join([chunk.content for chunk, _ in stream if chunk.type != "tool"])

    return graph, own


def openai_agents(work: Work) -> Built:
    import agents
    from openai.types import responses as r

    agents.set_tracing_disabled(True)
    texts = work.texts

    class Model(agents.Model):
        async def get_response(self, *_: Any, **__: Any) -> Any:
            raise NotImplementedError

        async def stream_response(self, _: Any, input: Any, *__: Any, **___: Any) -> Any:
            done = sum(item.get("type") == "function_call_output" for item in input)
            for number, text in enumerate(texts):
                yield r.ResponseTextDeltaEvent(
                    type="response.output_text.delta",
                    delta=text,
                    item_id=f"m{done}",
                    content_index=0,
                    output_index=0,
                    logprobs=[],
                    sequence_number=number,
                )
            part = {"type": "output_text", "text": "".join(texts), "annotations": []}
            said = {"type": "message", "id": f"m{done}", "role": "assistant", "content": [part]}
            call = {"type": "function_call", "call_id": f"c{done}", "name": "lookup_order"}
            calls = [call | {"arguments": f'{{"order_id": {done}}}'}] * (done < work.calls)
            response = r.Response.construct(id=f"r{done}", output=[said, *calls])
            yield r.ResponseCompletedEvent.construct(type="response.completed", response=response)

    agent = agents.Agent("Shop", model=Model(), tools=[agents.function_tool(lookup_order)])

    async def own() -> str:
        said = []
        async for event in agents.Runner.run_streamed(agent, PROMPT).stream_events():
            if event.type == "raw_response_event" and event.data.type.endswith("text.delta"):
                said.append(event.data.delta)
        return "".join(said)

    return agent, lambda: _loop.run_until_complete(own())


def pydantic_ai(work: Work) -> Built:
    from pydantic_ai import Agent, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    texts = work.texts

    async def stream(messages: Any, _: Any) -> AsyncIterator[Any]:
        for text in texts:
            yield text
        if (done := sum(message.kind == "response" for message in messages)) < work.calls:
            yield {1: DeltaToolCall("lookup_order", f'{{"order_id": {done}}}')}

    agent = Agent(FunctionModel(stream_function=stream), tools=[lookup_order], name="Shop")

    async def own() -> str:
        said = []

        async def handle(_: Any, events: Any) -> None:
            async for event in events:
                if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                    said.append(event.delta.content_delta)
                elif isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                    said.append(event.part.content)

        await agent.run(PROMPT, event_stream_handler=handle)
        return "".join(said)

    return agent, lambda: _loop.run_until_complete(own())


FRAMEWORKS = {
    "LangGraph": langgraph,
    "OpenAI Agents SDK": openai_agents,
    "Pydantic AI": pydantic_ai,
}


def contenders(agent: Any, own: Callable[[], str]) -> list[Callable[[], str]]:
    def ask() -> str:
        with Session(agent) as session:
            return session.ask(PROMPT).text

    def stream() -> str:
        with Session(agent) as session:
            for _ in session.stream(PROMPT):
                pass
            return session.turns[-1].text

    return [own, ask, stream]


def timed(run: Callable[[], str], expected: list[str]) -> tuple[float, float]:
    """Seconds of the process's CPU, and by the clock."""
    gc.collect()
    cpu, wall = time.process_time(), time.perf_counter()
    text = run()
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    assert "".join(text.split()) == "".join("".join(expected).split()), text[:200]
    return cpu, wall


def row(name: str, work: Work, runs: int) -> str:
    each = contenders(*FRAMEWORKS[name](work))
    expected = work.texts * (work.calls + 1)
    _warm_up, *rounds = ([timed(run, expected) for run in each] for _ in range(runs + 1))
    cpu = statistics.median(own[0] for own, *_ in rounds)
    ratios = (
        statistics.median(times[ours][clock] / times[0][clock] for times in rounds)
        for ours in (1, 2)
        for clock in (0, 1)
    )
    cells = [name, work.label, f"{cpu * 1000:,.0f}", *(f"{ratio:.2f}" for ratio in ratios)]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", "--runs", type=int, default=5)
    parser.add_argument("-f", "--frameworks", nargs="+", choices=FRAMEWORKS, default=[*FRAMEWORKS])
    args = parser.parse_args()
    os.environ |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
    print(
        "| Framework | Run | Own loop, CPU ms | `ask`, CPU | `ask`, wall | `stream`, CPU "
        "| `stream`, wall |\n|---|---|--:|--:|--:|--:|--:|"
    )
    for name in args.frameworks:
        for work in WORKS:
            print(row(name, work, args.runs), flush=True)


if __name__ == "__main__":
    main()
