"""What only the OpenAI Agents SDK has: handoffs, agents as tools, guardrails and its traces."""

import asyncio
import dataclasses
import json

import agents
import pydantic
import pytest
from agents import GuardrailFunctionOutput, tracing
from agents.realtime import RealtimeAgent
from agents.tracing.provider import DefaultTraceProvider
from openai.types.responses import Response, ResponseCompletedEvent, ResponseTextDeltaEvent

from agentwidget import Approve, Reject, Session, errors, private_api
from tests.standins.loopback import wait_until
from tests.standins.shop_script import LOOKUP, REFUND, Step, next_step

from .openai_agents_shop import shop_agent

on_both_routes = pytest.mark.parametrize(
    "api", [agents.OpenAIResponsesModel, agents.OpenAIChatCompletionsModel]
)


def front_desk(model, calls):
    """An agent with the instructions "Front" makes these calls. Any other follows the shop."""

    def script(prompt, results, prompts, body):
        if "Front" not in json.dumps(body):
            return next_step(prompt, [r for r in results if "assistant" not in r], prompts)
        return Step(["Heard: ", *results]) if results else Step(["One moment."], calls)

    model.script = script
    return {"name": "Desk", "instructions": "Front", "tools": []}


@on_both_routes
def test_the_agent_that_was_handed_to_keeps_the_conversation(api, model, connect, path):
    def desk():
        shop = agents.handoff(shop_agent(model, api), tool_name_override="hand")
        return shop_agent(model, api, **front_desk(model, [("hand", {})]), handoffs=[shop])

    with Session(desk(), journal=path) as session:
        turn = session.ask("refund")
        assert [(c.name, c.agent) for c in turn.tool_calls] == [("hand", None), (REFUND[0], "Shop")]
    with Session(desk(), journal=path) as session:
        assert session.approve().text == "One moment.\n\nResult: Refunded 89.0 on order 1042"
        session.ask("both")
    session = connect(desk(), journal=path)
    turn = session.reject()
    assert [(call.agent, call.returned) for call in turn.tool_calls] == [("Shop", True)] * 2
    assert session.ask("recall").text == "refund / both / recall"


def test_a_handoff_holds_although_its_turn_failed(model, connect):
    desk = front_desk(model, [("transfer_to_shop", {})])
    session = connect(shop_agent(model, **desk, handoffs=[shop_agent(model)]))
    with pytest.raises(errors.RunFailed):
        session.ask("fail")
    assert session.ask("recall").text == "fail / recall"


def test_a_handoffs_filter_holds_across_a_pause(model, connect):
    def last_prompt_only(data):
        return data.clone(input_history=data.input_history[-1:])

    shop = agents.handoff(shop_agent(model), "hand", input_filter=last_prompt_only)
    desk = shop_agent(model, **front_desk(model, [("hand", {})]), handoffs=[shop])
    session = connect(desk, history=[{"role": "user", "content": "Private"}])
    session.ask("refund")
    assert session.approve().status == "completed"
    assert "Private" not in json.dumps(model.requests[1:])


def test_a_call_whose_tool_is_gone_waits_again(model, connect, path):
    with Session(shop_agent(model), journal=path) as session:
        session.ask("refund")
    with (
        Session(shop_agent(model, tools=[]), journal=path) as session,
        pytest.raises(errors.RunFailed, match=r"nothing ran.*refund_order not found"),
    ):
        session.approve()
    connect(shop_agent(model), journal=path).approve()
    assert model.shop.calls == [REFUND]


def test_a_handoff_names_its_agent_privately():
    agent = agents.Agent("Shop")
    assert private_api.handoff_target(agents.handoff(agent)) is agent


@on_both_routes
@pytest.mark.parametrize("own_config", [None, agents.RunConfig()])
def test_approvals_inside_an_agent_that_is_a_tool(api, own_config, model, connect, path):
    seen = []

    def desk():
        settings = front_desk(model, [("ask", {"input": "mixed"})])
        shop = shop_agent(model, api, instructions=lambda c, _: seen.append(c.context) or "Shop")
        tool = shop.as_tool("ask", "Ask the shop.", run_config=own_config)
        return shop_agent(model, api, **settings | {"tools": [tool]})

    with Session(desk(), journal=path, custom_inputs={"city": "Uppsala"}) as session:
        session.ask("help")
    session = connect(desk(), journal=path, custom_inputs={"city": "Tromso"})
    waiting = [(call.name, call.agent) for call in session.pending]
    assert waiting == [("refund_order", "Shop"), ("delete_account", "Shop")]
    turn = session.resume([Approve(), Reject("Keep it")])
    assert "Heard: Result: Keep it | Order 1042 has shipped | Refunded 89.0" in turn.text
    assert (model.shop.calls, turn.tokens.input) == ([LOOKUP, REFUND], 40)
    outputs = {call.name: call.output for call in turn.tool_calls}
    assert None not in outputs.values() and len(turn.tool_calls) == (3 if own_config else 4)
    assert ("No result" if own_config else "Refunded") in outputs["refund_order"]
    assert seen == [{"city": "Uppsala"}, {"city": "Tromso"}] and "Uppsala" not in path.read_text()


@on_both_routes
def test_structured_output(api, model, connect):
    class Order(pydantic.BaseModel):
        id: int

    steps = iter([Step(["Let me look."], [LOOKUP]), Step(['{"id"', ":7}"])])
    model.script = lambda *_: next(steps)
    turn = connect(shop_agent(model, api, output_type=Order)).ask("hello")
    assert turn.custom_outputs == {"id": 7}
    assert turn.text == 'Let me look.\n\n```json\n{\n  "id": 7\n}\n```'


def test_a_tools_result_as_the_answer(model, connect):
    turn = connect(shop_agent(model, tool_use_behavior="stop_on_first_tool")).ask("order")
    assert turn.text == "Let me look.\n\nOrder 1042 has shipped"


def test_a_context_declared_on_the_agent(model, connect):
    user = dataclasses.make_dataclass("User", [("name", str)])
    agent = shop_agent(model, kind=agents.Agent[user], instructions=lambda c, _: c.context.name)
    connect(agent, custom_inputs={"name": "Ada"}).ask("hello")
    assert model.requests[0]["instructions"] == "Ada"


def test_a_tools_error_goes_back_to_the_model_or_ends_the_turn(model, connect):
    def lookup_order(order_id: int) -> str:
        raise KeyError("No such order")

    turn = connect(shop_agent(model, tools=[agents.function_tool(lookup_order)])).ask("order")
    assert (turn.status, turn.tool_calls[0].failed) == ("completed", True)
    tool = agents.function_tool(lookup_order, failure_error_function=None)
    session = connect(shop_agent(model, tools=[tool]))
    with pytest.raises(errors.RunFailed, match="No such order"):
        session.ask("order")
    assert session.ask("recall").text == "order / recall"


def test_what_a_guardrail_stops_is_left_out_of_later_turns(model, connect):
    @agents.input_guardrail
    def no_homework(context, agent, items):
        return GuardrailFunctionOutput("Off topic", items[-1]["content"] == "homework")

    @agents.output_guardrail
    def no_echo(context, agent, output):
        return GuardrailFunctionOutput(None, "You said" in output)

    agent = shop_agent(model, input_guardrails=[no_homework], output_guardrails=[no_echo])
    session = connect(agent)
    with pytest.raises(errors.RunFailed, match="guardrail no_homework stopped the run: Off topic"):
        session.ask("homework")
    with pytest.raises(errors.RunFailed, match="guardrail no_echo stopped") as caught:
        session.ask("hello")
    assert (caught.value.turn.text, session.ask("recall").text) == ("", "hello / recall")
    assert "You said" not in json.dumps(model.requests[-1])


def test_a_tools_guardrail(model, connect):
    @agents.tool_input_guardrail
    def closed(data):
        return agents.ToolGuardrailFunctionOutput.raise_exception({"day": "Sunday"})

    agent = shop_agent(model)
    agent.tools[0].tool_input_guardrails = [closed]
    with pytest.raises(errors.RunFailed, match=r"guardrail closed stopped the run: .*Sunday"):
        connect(agent).ask("order")


def test_the_limit_of_model_calls(model, connect):
    model.script = lambda prompt, *_: Step(calls=[LOOKUP]) if prompt == "loop" else Step(["Ok"])
    session = connect(shop_agent(model))
    with pytest.raises(errors.RunFailed, match="limit of 10 model calls") as caught:
        session.ask("loop")
    assert (len(caught.value.turn.tool_calls), session.ask("go on").text) == (10, "Ok")


def test_traces_go_only_where_the_user_sends_them(model, connect, monkeypatch):
    class Recorder(tracing.TracingProcessor):
        on_trace_end = on_span_start = on_span_end = shutdown = force_flush = lambda *_: None

        def on_trace_start(self, trace):
            started.append(trace.name)

    started, original = [], tracing.get_trace_provider()
    provider = DefaultTraceProvider()  # It has no exporter.
    provider.register_processor(Recorder())
    tracing.set_trace_provider(provider)
    try:
        session = connect(shop_agent(model))
        session.ask("hello")
        assert started == []
        provider.set_disabled(False)
        session.ask("refund")
        provider.set_disabled(True)
        session.approve()
    finally:
        tracing.set_trace_provider(original)
    assert started == ["Agent workflow"]


def test_a_realtime_agent_is_shown_the_way():
    with pytest.raises(errors.UsageError, match=r"over audio\. Pass an agents\.Agent"):
        Session(RealtimeAgent("Voice"))


class WholeModel(agents.Model):
    """A custom model that streams nothing but its finished response."""

    def __init__(self, *output):
        self.response = Response.construct(id="r", output=list(output))

    async def get_response(self, *_, **__):
        raise NotImplementedError

    async def stream_response(self, *_, **__):
        if not self.response.output:
            raise NotImplementedError
        yield ResponseCompletedEvent.construct(type="response.completed", response=self.response)


def test_a_flood_of_deltas_is_shown_whole_while_the_model_stalls(connect):
    words = [f"{number} " for number in range(500)]

    class Stalling(WholeModel):
        async def stream_response(self, *_, **__):
            for word in words:
                yield ResponseTextDeltaEvent.construct(
                    type="response.output_text.delta", item_id="m", delta=word
                )
            await asyncio.Event().wait()

    turn = connect(agents.Agent("a", model=Stalling())).start("hello")
    wait_until(lambda: turn.text == "".join(words))


def test_a_custom_model_names_its_agent(connect):
    text = {"type": "output_text", "text": "Hello.", "annotations": []}
    said = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
    call = {"type": "function_call", "call_id": "c", "name": "transfer_to_b", "arguments": "{}"}
    second = agents.Agent("b", model=WholeModel(said))
    turn = connect(agents.Agent("a", model=WholeModel(call), handoffs=[second])).ask("hello")
    assert (turn.parts[-1].agent, turn.text) == ("b", "Hello.")


def test_a_custom_model_that_cannot_stream_is_told_the_way(connect):
    with pytest.raises(errors.RunFailed, match=r"cannot stream.*stream_response"):
        connect(agents.Agent("a", model=WholeModel())).ask("hello")
