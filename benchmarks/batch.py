"""How close `ask_many` comes to the ideal time: rows * latency / concurrency.

    python benchmarks/batch.py [--rows 320 3200 10000] [--latency 0.2] [--journal] [--turns 1]

The agent is another process on loopback. It waits, then streams 20 Responses deltas and the
finished message. `--bare` runs a pool of plain httpx clients instead, to show the floor.
"""

import argparse
import asyncio
import json
import multiprocessing
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import uvicorn

from agentwidget import ask_many

WORDS = [f"w{number} " for number in range(20)]
MESSAGE = {"type": "message", "id": "m", "role": "assistant", "content": "".join(WORDS)}
EVENTS = [
    *({"type": "response.output_text.delta", "item_id": "m", "delta": word} for word in WORDS),
    {"type": "response.output_item.done", "item": MESSAGE},
]
FRAMES = [f"data: {data}\n\n".encode() for data in (*map(json.dumps, EVENTS), "[DONE]")]


def serve(listener, latency):
    """Any GET gets a 404, with the number of connections that have posted since the last one."""
    ports = set()

    async def app(scope, receive, send):
        if scope["method"] == "GET":
            await send({"type": "http.response.start", "status": 404})
            await send({"type": "http.response.body", "body": str(len(ports)).encode()})
            ports.clear()
            return
        ports.add(scope["client"][1])
        await asyncio.sleep(latency)
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        for frame in FRAMES:
            await send({"type": "http.response.body", "body": frame, "more_body": True})
        await send({"type": "http.response.body"})

    uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error")).run([listener])


def with_agentwidget(url, questions, settings):
    if settings.turns > 1:
        questions = [[question] * settings.turns for question in questions]
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "batch.jsonl") if settings.journal else None
        options = {"protocol": "responses", "journal": journal, "version": "1"}
        rows = ask_many(url, questions, settings.concurrency, **options)
    assert [row["answer"] for row in rows] == [MESSAGE["content"]] * len(questions)


def with_httpx(url, questions, settings):
    own, tls = threading.local(), httpx.create_ssl_context()

    def post(question):
        own.client = getattr(own, "client", None) or httpx.Client(verify=tls)
        own.client.post(f"{url}/responses", json={"input": question}).raise_for_status()

    with ThreadPoolExecutor(settings.concurrency) as pool:
        list(pool.map(post, questions))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[320, 3200, 10_000])
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--turns", type=int, default=1, help="prompts in each row; not for --bare")
    parser.add_argument("--journal", action="store_true")
    parser.add_argument("--bare", action="store_true")
    settings = parser.parse_args()
    ask = with_httpx if settings.bare else with_agentwidget

    listener = socket.create_server(("127.0.0.1", 0), backlog=512)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    multiprocessing.Process(target=serve, args=[listener, settings.latency], daemon=True).start()
    ask(url, ["Imports are not timed."], settings)
    httpx.get(url)

    print("| Rows | Ideal | Took | Ratio | CPU per row | Connections |\n|--:|--:|--:|--:|--:|--:|")
    for count in settings.rows:
        began, cpu = time.perf_counter(), time.process_time()
        ask(url, [f"Question {number}" for number in range(count)], settings)
        took, cpu = time.perf_counter() - began, time.process_time() - cpu
        ideal = count * settings.turns * settings.latency / settings.concurrency
        print(
            f"| {count:,} | {ideal:.1f} s | {took:.1f} s | {took / ideal:.2f} "
            f"| {1000 * cpu / count:.1f} ms | {httpx.get(url).text} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
