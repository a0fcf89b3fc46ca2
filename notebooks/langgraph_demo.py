"""What langgraph.ipynb needs in place of an account: a model, MLflow and an agent server."""

import json
import os
import re
import time
import uuid

from local_servers import start_app, start_mlflow  # noqa: F401  First, as it quiets MLflow.

os.environ["LANGSMITH_TRACING"] = "false"

from langchain_core.language_models.chat_models import BaseChatModel, generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from mlflow.genai.agent_server import AgentServer, stream
from mlflow.pyfunc import ResponsesAgent


class ScriptedModel(BaseChatModel):
    """A chat model that looks an order up, refunds it if asked to, and reports the result."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **options):
        text, call = _next_move(messages)
        for word in re.findall(r" ?[^ ]+", text):
            time.sleep(0.03)
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        if call:
            calls = [{"id": f"call_{uuid.uuid4().hex[:8]}", "name": call[0], "args": call[1]}]
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=calls))


def _next_move(messages):
    """What the model says, and the call that it makes."""
    last, prompt = messages[-1], next(m.text for m in reversed(messages) if m.type == "human")
    if not (number := re.search(r"\d+", prompt)):
        return "Ask me about order 1041 or 1042, or to refund one.", None
    order = {"order_id": int(number[0])}
    if last.type == "human":
        return "Let me look.", ("lookup_order", order)
    if last.status == "error":
        return "I have not made that refund.", None
    price = re.search(r"costs \$([\d.]+\d)", last.text)
    if price and "refund" in prompt.lower():
        return "", ("refund_order", order | {"amount": float(price[1])})
    return last.text.splitlines()[-1], None


def serve(graph):
    """The URL of MLflow's AgentServer around the graph. A pause becomes an approval request."""
    global _graph
    _graph = graph.copy({"checkpointer": InMemorySaver()})
    return start_app(AgentServer("ResponsesAgent").app)


_paused = {}
"""The graph's thread for each call that waits."""


@stream()
def _answer(request):
    items = [item.model_dump() for item in request.input]
    if (last := items[-1]).get("type") == "mcp_approval_response":
        thread = _paused.pop(last["approval_request_id"])
        decision = {"type": "approve" if last["approve"] else "reject"}
        given = Command(resume={"decisions": [decision | {"message": last.get("reason")}]})
    else:
        said = [item for item in items if item.get("type") == "message"]
        thread, given = uuid.uuid4().hex, {"messages": ResponsesAgent.prep_msgs_for_cc_llm(said)}
    config = {"configurable": {"thread_id": thread}}
    for mode, data in _graph.stream(given, config, stream_mode=["messages", "updates"]):
        if mode == "updates":
            for message in data.get("model", {}).get("messages", ()):
                yield from map(_done, _items(message))
        elif data[0].type == "tool":
            result = data[0].tool_call_id, data[0].text
            yield _done(ResponsesAgent.create_function_call_output_item(*result))
        elif data[0].text:
            yield ResponsesAgent.create_text_delta(str(data[0].text), data[0].id)
    if (state := _graph.get_state(config)).interrupts:
        [call] = state.values["messages"][-1].tool_calls
        _paused[call["id"]] = thread
        asked = {"type": "mcp_approval_request", "id": call["id"], "server_label": "shop"}
        yield _done(asked | {"name": call["name"], "arguments": json.dumps(call["args"])})


def _items(message):
    if message.text:
        yield ResponsesAgent.create_text_output_item(str(message.text), message.id)
    for call in message.tool_calls:
        id, arguments = call["id"], json.dumps(call["args"])
        yield ResponsesAgent.create_function_call_item(id, id, call["name"], arguments)


def _done(item):
    return {"type": "response.output_item.done", "item": item}
