"""Real MLflow agents of all three interfaces. The first word of the prompt picks the script.

| Prompt | Answer |
|---|---|
| `tool` | calls `lookup_order`, then "Order 1042 has shipped." |
| `fail` | "Half an ", then raises "scripted failure" |
| `think` | reasoning, then "4" |
| `custom` | `custom_outputs` that hold the request's `custom_inputs` and `context` |
| `count` | the user's prompts in the request, joined by " / " |
| `recall` | ResponsesAgent only: the same, of the request's thread in `agent.memory` |
| `slow [n]`, `burst [n]` | "w0 w1 ...": n words, 50 ms apart or at once |
| `hold` | "Before ", then "after." once `agent.release` is set |
| `refund [two]` | ResponsesAgent only: MCP approval requests; `agent.refunds` lists what ran |
| `cite`, `team`, `error` | ResponsesAgent only: a citation, sub-agents, an error event |
| anything else | "You said: <prompt>" |
"""

import json
import os
import re
import threading
import time
import uuid

import mlflow
from mlflow.pyfunc import ChatAgent, ChatModel, ResponsesAgent
from mlflow.types import llm
from mlflow.types.agent import ChatAgentChunk, ChatAgentResponse
from mlflow.types.responses import ResponsesAgentResponse, ResponsesAgentStreamEvent

from .content_parts import text_of
from .memory import Memory, memory_key, prompts_in

if "MLFLOW_TRACKING_URI" not in os.environ:
    mlflow.tracing.disable()  # Or MLflow would create a database in the current folder.

LOOKUP = json.dumps({"order_id": 1042})
SHIPPED = json.dumps({"order_id": 1042, "status": "shipped"})
SOURCE = {"type": "url_citation", "url": "https://example.com/returns", "title": "Return policy"}
USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


class Script:
    """What the three interfaces share. `requests` holds one dict for each run."""

    def __init__(self):
        self.requests = []
        self.refunds = []
        self.release = threading.Event()

    def begin(self, messages, custom_inputs=None, context=None):
        """The script's name, the pieces of its answer, and its custom outputs."""
        extras = {"custom_inputs": custom_inputs, "context": context and context.model_dump()}
        self.requests.append({"messages": messages, **extras})
        prompts = [text_of(m["content"]) for m in messages if m.get("role") == "user"]
        word = (prompts[-1].lower().split() or [""])[0] if prompts else ""
        return word, self._pieces(word, prompts), extras if word == "custom" else None

    def _pieces(self, word, prompts):
        if word == "fail":
            yield "Half an "
            raise RuntimeError("scripted failure")
        if word == "hold":
            yield "Before "
            self.release.wait(60)
            yield "after."
        elif word in ("slow", "burst"):
            for number in range(int([*prompts[-1].split(), 40][1])):
                if word == "slow":
                    time.sleep(0.05)
                yield f"w{number} "
        else:
            text = {
                "tool": "Order 1042 has shipped.",
                "think": "4",
                "cite": "Returns take 30 days.",
                "count": " / ".join(prompts),
            }.get(word, f"You said: {''.join(prompts[-1:])}")
            yield from re.findall(r"\s*\S+", text)


class ScriptedResponsesAgent(Script, ResponsesAgent):
    """Its `memory` trims history that is sent again, unless another `Memory` is given."""

    def __init__(self, memory=None):
        super().__init__()
        self.memory = memory or Memory()

    def predict(self, request):
        return whole_response(self.events(request))

    def predict_stream(self, request):
        for event in self.events(request):
            yield ResponsesAgentStreamEvent(**event)

    def events(self, request):
        """The stream, as plain dicts."""
        items = [item.model_dump(exclude_none=True) for item in request.input]
        key = memory_key(request.custom_inputs, request.context and request.context.model_dump())
        for event in self._script(request, items, self.memory.take_in(key, items)):
            if "item" in event:
                self.memory.add(key, event["item"])
            yield event

    def _script(self, request, items, known):
        word, pieces, custom = self.begin(items, request.custom_inputs, request.context)
        if any(len(item.get(key, "")) > 64 for item in items for key in ("id", "call_id")):
            raise ValueError("an item id is longer than 64 characters")
        if items[-1].get("type") == "mcp_approval_response":
            # Memory does not make up for a fault in a history that the client chose to send.
            yield from self._carry_out(items, items if prompts_in(items) else known)
        elif word == "recall":
            yield from self._say([" / ".join(prompts_in(known))])
        elif word == "refund":
            for order_id in (1042, 1043) if "two" in items[-1]["content"] else (1042,):
                arguments = json.dumps({"order_id": order_id, "amount": 89})
                call = {"id": new_id("apr"), "name": "refund_order", "arguments": arguments}
                yield done({"type": "mcp_approval_request", "server_label": "shop", **call})
        elif word == "error":
            yield {"type": "error", "code": "quota", "message": "scripted error event"}
        elif word == "team":
            for name, text in (("billing", "It is paid."), ("shipping", "It is on its way.")):
                yield done(self.create_text_output_item(f"<name>{name}</name>", new_id("msg")))
                yield from self._say([text])
        else:
            yield from self._prelude(word)
            yield from self._say(pieces, [SOURCE] if word == "cite" else None, custom)

    def _prelude(self, word):
        if word == "tool":
            id = new_id("call")
            yield done(self.create_function_call_item(new_id("fc"), id, "lookup_order", LOOKUP))
            yield done(self.create_function_call_output_item(id, SHIPPED))
        elif word == "think":
            yield done(self.create_reasoning_item(new_id("rs"), "Two and two."))

    def _carry_out(self, items, history):
        """Runs every approval that it is sent, so that one sent twice shows in `refunds`."""
        asked = {i["id"]: i for i in history if i.get("type") == "mcp_approval_request"}
        said = []
        for answer in (item for item in items if item.get("type") == "mcp_approval_response"):
            call = asked[answer["approval_request_id"]]
            arguments = json.loads(call["arguments"])
            if answer["approve"]:
                self.refunds.append(arguments)
                yield done(self.create_function_call_output_item(call["id"], "refunded"))
            said.append(f"{'Refunded' if answer['approve'] else 'Kept'} {arguments['order_id']}.")
        yield from self._say([" ".join(said)])

    def _say(self, pieces, annotations=None, custom_outputs=None):
        id, text = new_id("msg"), []
        for piece in pieces:
            text.append(piece)
            yield self.create_text_delta(piece, id)
        item = self.create_text_output_item("".join(text), id, annotations)
        yield done(item) | ({"custom_outputs": custom_outputs} if custom_outputs else {})


class UnstreamedResponsesAgent(ResponsesAgent):
    """Has no `predict_stream` of its own."""

    def __init__(self):
        self.script = ScriptedResponsesAgent()

    def predict(self, request):
        return whole_response(self.script.events(request))


def done(item):
    return {"type": "response.output_item.done", "item": item}


def whole_response(events):
    events = list(events)
    return ResponsesAgentResponse(
        output=[event["item"] for event in events if "item" in event],
        custom_outputs=events[-1].get("custom_outputs"),
    )


def lookup_call(id):
    return {"id": id, "type": "function", "function": {"name": "lookup_order", "arguments": LOOKUP}}


class ScriptedChatAgent(Script, ChatAgent):
    def predict(self, messages, context=None, custom_inputs=None):
        chunks = list(self._chunks(messages, context, custom_inputs))
        whole = {}
        for delta in (chunk["delta"] for chunk in chunks):
            message = whole.setdefault(delta["id"], delta | {"content": ""})
            message["content"] += delta["content"]
        custom = chunks[-1].get("custom_outputs")
        return ChatAgentResponse(messages=list(whole.values()), custom_outputs=custom, usage=USAGE)

    def predict_stream(self, messages, context=None, custom_inputs=None):
        for chunk in self._chunks(messages, context, custom_inputs):
            yield ChatAgentChunk(**chunk)

    def _chunks(self, messages, context, custom_inputs):
        dumps = [message.model_dump(exclude_none=True) for message in messages]
        word, pieces, custom = self.begin(dumps, custom_inputs, context)
        speaker = {"id": new_id("msg"), "role": "assistant"}
        if word == "tool":
            call = lookup_call(new_id("call"))
            yield {"delta": speaker | {"id": new_id("msg"), "content": "", "tool_calls": [call]}}
            result = {"role": "tool", "name": "lookup_order", "tool_call_id": call["id"]}
            yield {"delta": result | {"id": new_id("msg"), "content": SHIPPED}}
        elif word == "think":
            yield {"delta": speaker | {"content": "<think>Two and two.</think>"}}
        for piece in pieces:
            yield {"delta": speaker | {"content": piece}}
        yield {"delta": speaker | {"content": ""}, "custom_outputs": custom, "usage": USAGE}


class ScriptedChatModel(Script, ChatModel):
    """Its `tool` script only answers, as this interface has no place for a tool's result."""

    def predict(self, messages, params):
        pieces, custom = self._answer(messages, params)
        message = llm.ChatMessage(role="assistant", content="".join(pieces))
        return llm.ChatCompletionResponse(
            choices=[llm.ChatChoice(message=message)],
            usage=llm.TokenUsageStats(**USAGE),
            custom_outputs=custom,
        )

    def predict_stream(self, messages, params):
        pieces, custom = self._answer(messages, params)
        for piece in pieces:
            delta = llm.ChatChoiceDelta(content=piece)
            yield llm.ChatCompletionChunk(choices=[llm.ChatChunkChoice(delta=delta)])
        last = llm.ChatChunkChoice(delta=llm.ChatChoiceDelta(), finish_reason="stop")
        usage = llm.TokenUsageStats(**USAGE)
        yield llm.ChatCompletionChunk(choices=[last], usage=usage, custom_outputs=custom)

    def _answer(self, messages, params):
        word, pieces, custom = self.begin([m.to_dict() for m in messages], params.custom_inputs)
        return ["<think>Two and two.</think>", *pieces] if word == "think" else pieces, custom
