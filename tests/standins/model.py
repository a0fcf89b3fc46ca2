"""A model behind OpenAI's two routes, as strict as OpenAI about the history that it is sent.

    with ModelServer() as model:
        OpenAI(base_url=model.url, api_key="none"), model.requests

`model.script(prompt, results, prompts, body)` gives each `Step`; by default `shop_script` does.
"""

import contextlib
import itertools
import json
import uuid

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.concurrency import run_in_threadpool

from .content_parts import Invalid, files_of, text_of
from .loopback import serve
from .shop_script import Shop, next_step

NAME = "shop-model"
TOKENS = (10, 5)
"""What each call reports, in and out."""
_BESIDE_RESULTS = ("The tools returned", "This is file", "<tool_result")
"""How a user's message begins that only carries a tool's picture: ours, and Pydantic AI's."""


class ModelServer(contextlib.ExitStack):
    """`shop.release()` ends the scenes that hold. `refusals` has the reason for each 400."""

    def __init__(self, shop=None):
        super().__init__()
        self.shop = shop or Shop()
        self.script = lambda prompt, results, prompts, body: next_step(prompt, results, prompts)
        self.requests, self.refusals = [], []
        self.takes_files = True
        self.app = FastAPI(openapi_url=None)
        self.app.get("/v1/models")(lambda: {"object": "list", "data": [{"id": NAME}]})
        self.app.post("/v1/chat/completions")(self._chat)
        self.app.post("/v1/responses")(self._responses)

    def __enter__(self):
        self.url = self.enter_context(serve(self.app)) + "/v1"
        self.callback(self.shop.release)
        return self

    async def _chat(self, request: Request):
        return await self._answer(await request.json(), _chat_history, _chat_chunks, _completion)

    async def _responses(self, request: Request):
        whole = lambda events: events[-1]["response"]  # noqa: E731
        return await self._answer(await request.json(), _item_history, _response_events, whole)

    async def _answer(self, body, history_of, events_of, whole):
        self.requests.append(body)
        try:
            if files_of(body) and not self.takes_files:
                raise Invalid("This model takes only text.")
            prompts, results = _checked(list(history_of(body)))
        except Invalid as refusal:
            self.refusals.append(str(refusal))
            return _error(400, "invalid_request_error", refusal)
        step = self.script(prompts[-1], results, prompts, body)
        events = events_of(step, self.shop.speak(step))
        if body.get("stream"):
            return StreamingResponse(_frames(events), media_type="text/event-stream")
        try:
            return JSONResponse(whole(await run_in_threadpool(list, events)))
        except RuntimeError as error:
            return _error(400, "server_error", error)


def _error(status, type, cause):
    return JSONResponse({"error": {"message": str(cause), "type": type}}, status)


def _frames(events):
    try:
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {json.dumps(event)}\n\n"
    except RuntimeError as error:
        yield f"data: {json.dumps({'error': {'message': str(error), 'type': 'server_error'}})}\n\n"
    else:
        yield "" if name else "data: [DONE]\n\n"


def _chat_history(body):
    """Each step of the history as its kind, its call's id and its text."""
    for message in body["messages"]:
        if message["role"] == "tool":
            yield "result", message["tool_call_id"], text_of(message["content"])
        elif message.get("content") is None and not message.get("tool_calls"):
            raise Invalid("A message needs content or tool_calls.")
        else:
            yield message["role"], None, text_of(message.get("content") or "")
            yield from (("call", call["id"], "") for call in message.get("tool_calls") or ())


def _item_history(body):
    given = body["input"]
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        if item.get("type") == "function_call":
            yield "call", item["call_id"], ""
        elif item.get("type") == "function_call_output":
            yield "result", item["call_id"], text_of(item["output"])
        elif item.get("role") == "user":
            yield "user", None, text_of(item["content"])


def _checked(steps):
    """The user's prompts, and the results since the last one."""
    prompts, results, made, waiting = [], [], set(), set()
    for kind, id, text in [*steps, ("end", None, "")]:
        if kind == "call":
            if id in made:
                raise Invalid(f"Duplicate call id {id}.")
            made.add(id)
            waiting.add(id)
        elif kind == "result":
            if id not in waiting:
                raise Invalid(f"No tool call found for the output of {id}.")
            waiting.remove(id)
            results.append(text)
        elif waiting:
            raise Invalid(f"No tool output found for the call {min(waiting)}.")
        elif kind == "user" and (text or not results) and not text.startswith(_BESIDE_RESULTS):
            prompts, results = [*prompts, text], []
    if not prompts:
        raise Invalid("There is no user message.")
    return prompts, results


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:12]}"


def _chat_chunks(step, words):
    head = {"id": _new_id("chatcmpl"), "object": "chat.completion.chunk", "created": 1}
    head["model"] = NAME

    def chunk(finish_reason=None, **delta):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}

    yield chunk(role="assistant")
    if step.reasoning:
        yield chunk(reasoning_content=step.reasoning)
    yield from (chunk(content=word) for word in words)
    for index, (name, arguments) in enumerate(step.calls):
        text, call = json.dumps(arguments), {"id": _new_id("call"), "type": "function"}
        function = {"name": name, "arguments": text[:1]}
        yield chunk(tool_calls=[{"index": index, **call, "function": function}])
        yield chunk(tool_calls=[{"index": index, "function": {"arguments": text[1:]}}])
    yield chunk("tool_calls" if step.calls else "stop")
    usage = {"prompt_tokens": TOKENS[0], "completion_tokens": TOKENS[1]}
    yield head | {"choices": [], "usage": usage | {"total_tokens": sum(TOKENS)}}


def _completion(chunks):
    *said, end, counted = chunks
    message, calls = {"role": "assistant", "content": None}, {}
    for delta in (chunk["choices"][0]["delta"] for chunk in said):
        for name in delta.keys() & {"content", "reasoning_content"}:
            message[name] = (message.get(name) or "") + delta[name]
        for call in delta.get("tool_calls", ()):
            if (known := calls.setdefault(call.pop("index"), call)) is not call:
                known["function"]["arguments"] += call["function"]["arguments"]
    message |= {"tool_calls": list(calls.values())} if calls else {}
    choice = {"index": 0, "message": message, "finish_reason": end["choices"][0]["finish_reason"]}
    return counted | {"object": "chat.completion", "choices": [choice]}


def _response_events(step, words):
    numbers, output = itertools.count(), []
    response = {"id": _new_id("resp"), "object": "response", "created_at": 1, "model": NAME}
    response |= {"output": [], "tools": [], "tool_choice": "auto", "parallel_tool_calls": True}

    def event(type, **fields):
        return {"type": f"response.{type}", "sequence_number": next(numbers), **fields}

    def item(begun, deltas, finished):
        at = {"output_index": len(output)}
        yield event("output_item.added", item=begun, **at)
        for type, fields in deltas:
            yield event(type, item_id=begun["id"], **at, **fields)
        output.append(begun | finished())
        yield event("output_item.done", item=output[-1], **at)

    yield event("created", response=response | {"status": "in_progress"})
    if step.reasoning:
        part = {"type": "summary_text", "text": step.reasoning}
        deltas = [
            ("reasoning_summary_part.added", {"summary_index": 0, "part": part | {"text": ""}}),
            ("reasoning_summary_text.delta", {"summary_index": 0, "delta": step.reasoning}),
        ]
        begun = {"type": "reasoning", "id": _new_id("rs"), "summary": []}
        yield from item(begun, deltas, lambda: {"summary": [part], "encrypted_content": "sealed"})
    if step.words:
        said, part = [], {"type": "output_text", "text": "", "annotations": []}

        def spoken():
            yield "content_part.added", {"content_index": 0, "part": part}
            for word in words:
                said.append(word)
                yield "output_text.delta", {"content_index": 0, "delta": word, "logprobs": []}

        begun = {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": []}
        yield from item(
            begun | {"status": "in_progress"},
            spoken(),
            lambda: {"status": "completed", "content": [part | {"text": "".join(said)}]},
        )
    for name, arguments in step.calls:
        text = json.dumps(arguments)
        begun = {"type": "function_call", "id": _new_id("fc"), "call_id": _new_id("call")}
        yield from item(
            begun | {"name": name, "arguments": ""},
            [("function_call_arguments.delta", {"delta": text})],
            lambda text=text: {"arguments": text, "status": "completed"},
        )
    usage = {"input_tokens": TOKENS[0], "output_tokens": TOKENS[1], "total_tokens": sum(TOKENS)}
    usage["input_tokens_details"] = {"cached_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 0}
    yield event(
        "completed", response=response | {"status": "completed", "output": output, "usage": usage}
    )
