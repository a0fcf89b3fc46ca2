"""Streams the workload over HTTP in each protocol: replies.py PORT.

The prompts in `FLOODS` give 100,000 deltas that were encoded beforehand, to time a reader alone:
as one body, or each in an HTTP chunk of its own.
"""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import AsyncIterator
from typing import Any

import uvicorn
import workload
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

ROUTES = {"invocations": "/api/invocations", "responses": "/responses", "chat": "/chat/completions"}
FLOODS = ("whole", "chunked")
FLOOD_DELTAS = 100_000


def delta(protocol: str, text: str) -> dict[str, Any]:
    if protocol == "invocations":
        return {"type": "delta", "content": text, "id": "m1"}
    if protocol == "responses":
        return {"type": "response.output_text.delta", "item_id": "m1", "delta": text}
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": None}
    return {"id": "m1", "object": "chat.completion.chunk", "choices": [choice]}


def frame(protocol: str, number: int, event: dict[str, Any]) -> str:
    label = f"id: {number}\nevent: {event['type']}\n" if protocol == "invocations" else ""
    return f"{label}data: {json.dumps(event)}\n\n"


def ending(protocol: str, number: int) -> str:
    if protocol == "invocations":
        return frame(protocol, number, {"type": "run.completed"})
    return "data: [DONE]\n\n"


@functools.cache
def flood(protocol: str) -> list[bytes]:
    texts = (text for text, _ in workload.tokens(FLOOD_DELTAS, 0))
    frames = (frame(protocol, n, delta(protocol, text)) for n, text in enumerate(texts))
    return [each.encode() for each in (*frames, ending(protocol, FLOOD_DELTAS))]


async def one_by_one(chunks: list[bytes]) -> AsyncIterator[bytes]:
    for chunk in chunks:
        yield chunk


async def frames(protocol: str, prompt: str) -> AsyncIterator[str]:
    number = 0
    async for text in workload.stream(prompt):
        yield frame(protocol, number, delta(protocol, text))
        number += 1
    yield ending(protocol, number)


async def answer(protocol: str, request: Request) -> Response:
    body = await request.json()
    messages = body.get("messages") or body["input"]
    prompt = (messages["messages"] if isinstance(messages, dict) else messages)[-1]["content"]
    if prompt == "whole":
        return Response(b"".join(flood(protocol)), media_type="text/event-stream")
    chunks = one_by_one(flood(protocol)) if prompt == "chunked" else frames(protocol, prompt)
    return StreamingResponse(chunks, media_type="text/event-stream")


async def status(request: Request) -> Response:
    return JSONResponse({"id": request.path_params["id"], "status": "completed", "output": None})


if __name__ == "__main__":
    routes = [
        Route(path, functools.partial(answer, protocol), methods=["POST"])
        for protocol, path in ROUTES.items()
    ]
    app = Starlette(routes=[*routes, Route("/api/invocations/{id}", status)])
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
