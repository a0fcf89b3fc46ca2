"""Events a second for each way of reading 100,000 deltas over HTTP: reading.py URL."""

from __future__ import annotations

import functools
import json
import sys
import time

import httpx
import openai
from replies import FLOOD_DELTAS, ROUTES

from agentwidget import Session

FLOOD = [{"role": "user", "content": "flood"}]


def bare(url: str) -> str:
    with httpx.stream("POST", f"{url}/responses", json={"input": FLOOD}) as response:
        lines = (line[6:] for line in response.iter_lines() if line.startswith("data: {"))
        return "".join(json.loads(line)["delta"] for line in lines)


def openai_client(url: str) -> str:
    client = openai.OpenAI(base_url=url, api_key="none")
    events = client.responses.create(model="agent", input=FLOOD, stream=True)
    return "".join(event.delta for event in events)


def session(protocol: str, url: str) -> str:
    with Session(url + ROUTES[protocol]) as opened:
        return opened.ask("flood").text


def session_stream(url: str) -> str:
    with Session(url + ROUTES["responses"]) as opened:
        return "".join(e.text for e in opened.stream("flood") if e.type == "text_delta")


READERS = {
    "bare": bare,
    "openai": openai_client,
    "stream": session_stream,
    **{protocol: functools.partial(session, protocol) for protocol in ROUTES},
}

if __name__ == "__main__":
    url = sys.argv[1]
    expected = bare(url)
    for protocol in ROUTES:  # Untimed, so that the server has its floods encoded.
        session(protocol, url)
    rates = {}
    for name, read in READERS.items():
        start = time.perf_counter()
        text = read(url)
        rates[f"{name}_per_s"] = FLOOD_DELTAS / (time.perf_counter() - start)
        assert text == expected, name
    print(json.dumps(rates))
