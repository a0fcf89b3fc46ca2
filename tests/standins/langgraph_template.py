"""A real LangGraph agent with the human-in-the-loop middleware, driven by a scripted model."""

import json
import uuid
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessageChunk, convert_to_openai_messages
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from .content_parts import files_of
from .invocations import CodedError, template_input
from .shop_script import GATED, next_step


class ScriptedModel(BaseChatModel):
    shop: Any

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **options):
        asked = max(n for n, message in enumerate(messages) if message.type == "human")
        results = [message.content for message in messages[asked:] if message.type == "tool"]
        prompts = [message.text for message in messages if message.type == "human"]
        files_of(
            {"messages": convert_to_openai_messages([m for m in messages if m.type == "human"])}
        )
        step = next_step(messages[asked].text, results, prompts)
        if step.reasoning:
            summary = [{"type": "summary_text", "text": step.reasoning}]
            yield _chunk(json.dumps([{"type": "reasoning", "summary": summary}]))
        yield from map(_chunk, self.shop.speak(step))
        for index, (name, args) in enumerate(step.calls):
            call = {"name": name, "args": json.dumps(args), "id": f"call_{uuid.uuid4().hex[:8]}"}
            yield _chunk("", tool_call_chunks=[call | {"index": index}])
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        yield _chunk("", usage_metadata=usage)


def _chunk(content, **fields):
    return ChatGenerationChunk(message=AIMessageChunk(content, **fields))


def _tools(shop):
    def delegate(name):
        request = {"action_requests": [{"name": name, "args": {"order_id": 1042}}]}
        (decision,) = interrupt(request)["decisions"]
        return shop.run(name, {}) if decision["type"] == "approve" else f"Skipped {name}"

    @tool
    def lookup_order(order_id: int):
        """Find an order."""
        return shop.run("lookup_order", {"order_id": order_id})

    @tool
    def refund_order(order_id: int, amount: float):
        """Pay an order back."""
        return shop.run("refund_order", {"order_id": order_id, "amount": amount})

    @tool
    def delete_account(name: str):
        """Remove a customer."""
        return shop.run("delete_account", {"name": name})

    @tool
    def wait_quietly():
        """Take a long time."""
        return shop.run("wait_quietly", {})

    @tool
    def ask_region():
        """Ask the person two things."""
        return f"{interrupt('Which region?')} in {interrupt({'question': 'Which year?'})}"

    @tool
    def ask_billing():
        """Hand over to billing."""
        return delegate("charge_card")

    @tool
    def ask_shipping():
        """Hand over to shipping."""
        return delegate("ship_parcel")

    asking = [ask_region, ask_billing, ask_shipping]
    return [lookup_order, refund_order, delete_account, wait_quietly, *asking]


class LangGraphTemplate:
    store = "In-process checkpointer"

    def __init__(self, shop):
        gates = {name: {"allowed_decisions": allowed} for name, allowed in GATED.items()}
        self._graph = create_agent(
            ScriptedModel(shop=shop),
            _tools(shop),
            middleware=[HumanInTheLoopMiddleware(gates)],
            checkpointer=InMemorySaver(),
        )

    def held(self, session_id):
        state = self._graph.get_state(_thread(session_id))
        messages = [message.model_dump() for message in state.values.get("messages", [])]
        return messages, [{"id": pause.id, "value": pause.value} for pause in state.interrupts]

    def __call__(self, run):
        given, thread, output = template_input(run), _thread(run.session_id), []
        if run.attempt > 1:
            start = None
        elif "resume" in given:
            for pause in self._graph.get_state(thread).interrupts:
                _require_valid(pause, given["resume"])
            start = Command(resume=given["resume"])
        else:
            start = {"messages": given["messages"]}
        for mode, data in self._graph.stream(start, thread, stream_mode=["messages", "updates"]):
            if mode == "updates":
                for event in _events(data):
                    output.append(event.get("message", event))
                    run.emit(event)
            elif isinstance(data[0], AIMessageChunk) and data[0].content:
                run.emit({"type": "delta", "content": data[0].content, "id": data[0].id})
        paused = any(item["type"] == "interrupt" for item in output)
        return {"output": output, "status": "interrupted" if paused else "completed"}


def _thread(session_id):
    return {"configurable": {"thread_id": session_id}}


def _events(updates):
    for node, update in updates.items():
        if node == "__interrupt__":
            yield from ({"type": "interrupt", "id": p.id, "value": p.value} for p in update)
        elif isinstance(update, dict):
            for message in update.get("messages", []):
                yield {"type": "message", "message": message.model_dump()}


def _require_valid(pause, resume):
    if not isinstance(pause.value, dict) or "review_configs" not in pause.value:
        return
    decisions = resume.get(pause.id, resume).get("decisions", [])
    configs = pause.value["review_configs"]
    if len(decisions) != len(configs) or any(
        decision.get("type") not in config["allowed_decisions"]
        for decision, config in zip(decisions, configs, strict=True)
    ):
        raise CodedError("INVALID_APPROVAL", "Each waiting call takes one allowed decision.")
