"""CPU seconds for each way of reading 100,000 deltas over HTTP: reading.py URL."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import httpx
import openai
from replies import FLOODS, ROUTES

from agentwidget import Session

TOKEN = {"Authorization": "Bearer dapi0123456789abcdef0123456789abcdef"}
"""A signed-in session also looks for its token in every delta."""
TEXT_IN: dict[str, Callable[[Any], str]] = {
    "responses": lambda frame: frame["delta"],
    "invocations": lambda frame: frame.get("content", ""),
    "chat": lambda frame: frame["choices"][0]["delta"]["content"],
}
CLIENT = httpx.Client()


def messages(flood: str) -> Any:
    return [{"role": "user", "content": flood}]


def bare(url: str, protocol: str, flood: str) -> str:
    body = {"messages": messages(flood)}
    with CLIENT.stream("POST", url + ROUTES[protocol], json=body) as response:
        lines = (line[6:] for line in response.iter_lines() if line.startswith("data: {"))
        return "".join(map(TEXT_IN[protocol], map(json.loads, lines)))


def ask(url: str, protocol: str, flood: str) -> str:
    with Session(url + ROUTES[protocol], headers=TOKEN) as session:
        return session.ask(flood).text


def stream(url: str, protocol: str, flood: str) -> str:
    with Session(url + ROUTES[protocol], headers=TOKEN) as session:
        return "".join(e.text for e in session.stream(flood) if e.type == "text_delta")


def openai_client(client: openai.OpenAI, flood: str) -> str:
    events = client.responses.create(model="agent", input=messages(flood), stream=True)
    return "".join(event.delta for event in events)


def main(url: str) -> None:
    client, seconds = openai.OpenAI(base_url=url, api_key="none"), {}
    for flood in FLOODS:
        for protocol in ROUTES:
            readers = {f.__name__: partial(f, url, protocol) for f in (bare, ask, stream)}
            if protocol == "responses":
                readers["openai"] = partial(openai_client, client)
            expected = ask(url, protocol, flood)  # Untimed: the server encodes its flood now.
            for name, read in readers.items():
                start = time.process_time()
                text = read(flood)
                seconds[f"{flood}_{protocol}_{name}_s"] = time.process_time() - start
                assert text == expected, name
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(sys.argv[1])
