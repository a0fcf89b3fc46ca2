"""The CPU for a row of `ask_many`, against a bare loop of httpx and `json.loads`.

    python benchmarks/batch.py [--protocols responses] [--deltas 20] [--rounds 5] [--one-piece]

The agent is another process on loopback. It waits, then sends each delta as an HTTP chunk, or with
`--one-piece` all of them as one. The bare loop runs with a client for each thread and with a shared
one, and the cheaper counts. The contenders take turns, and each figure is the median of the rounds.

A durable run takes two requests, as its result is not in its stream. The bare loop makes only the
first, unless `--with-result` is given.
"""

import argparse
import asyncio
import contextlib
import functools
import gc
import io
import json
import multiprocessing
import socket
import statistics
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from replies import ROUTES, delta, ending, frame

from agentwidget import ask_many

TEXT_OF = {
    "invocations": lambda event: event.get("content", ""),
    "responses": lambda event: event.get("delta", ""),
    "chat": lambda event: event["choices"][0]["delta"].get("content", ""),
}


def words(count):
    return [f"w{number} " for number in range(count)]


def response(status, kind, chunks):
    head = f"HTTP/1.1 {status}\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n"
    return (head + "".join(f"{len(chunk):x}\r\n{chunk}\r\n" for chunk in [*chunks, ""])).encode()


def serve(listener, settings):
    """Answers are encoded beforehand, so that the server leaves the cores to the client."""

    @functools.cache
    def stream(path):
        _, count, route = path.split("/", 2)
        protocol = next(name for name in ROUTES if ROUTES[name] == f"/{route}")
        frames = [frame(protocol, n, delta(protocol, w)) for n, w in enumerate(words(int(count)))]
        frames.append(ending(protocol, len(frames)))
        chunks = ["".join(frames)] if settings.one_piece else frames
        return response("200 OK", "text/event-stream", chunks)

    async def answer(reader, writer):
        with contextlib.suppress(EOFError, OSError), contextlib.closing(writer):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode().lower():
                method, path, _ = head.split(" ", 2)
                if method == "post":
                    await reader.readexactly(int(head.partition("content-length:")[2].split()[0]))
                    await asyncio.sleep(settings.latency)
                    writer.write(stream(path))
                elif "/api/invocations/" in path and not path.endswith("probe"):
                    writer.write(response("200 OK", "application/json", ['{"status":"completed"}']))
                else:
                    writer.write(response("404 Not Found", "application/json", ["{}"]))

    async def run():
        await (await asyncio.start_server(answer, sock=listener, backlog=512)).serve_forever()

    asyncio.run(run())


def with_agentwidget(url, protocol, questions, settings, *, has_journal=False):
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder, "batch.jsonl") if has_journal else None
        rows = ask_many(url, questions, settings.concurrency, protocol=protocol, journal=journal)
    return [row["answer"] or row["error"] for row in rows]


def bare(url, protocol, questions, settings, *, is_shared=False):
    own, clients, text_of = threading.local(), [], TEXT_OF[protocol]
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)

    def new_client():
        clients.append(client := httpx.Client(verify=tls(), limits=limits, timeout=None))
        return client

    def begin():
        own.client = shared or new_client()

    def ask(question):
        body = {"input": [{"role": "user", "content": question}], "stream": True}
        with own.client.stream("POST", url + ROUTES[protocol], json=body) as reply:
            events = (line[6:] for line in reply.iter_lines() if line.startswith("data: {"))
            text = "".join([text_of(json.loads(event)) for event in events])
        if settings.with_result and protocol == "invocations":
            own.client.get(f"{url}{ROUTES[protocol]}/{uuid.uuid4()}").json()
        return text

    shared = new_client() if is_shared else None
    with ThreadPoolExecutor(settings.concurrency, initializer=begin) as pool:
        answers = list(pool.map(ask, questions))
    for client in clients:
        client.close()
    return answers


tls = functools.cache(httpx.create_ssl_context)
CONTENDERS = {
    "own": bare,
    "shared": functools.partial(bare, is_shared=True),
    "plain": with_agentwidget,
    "journal": functools.partial(with_agentwidget, has_journal=True),
}


def milliseconds_per_row(ask, base, protocol, deltas, rows, settings):
    questions = [f"Question {number}" for number in range(rows)]
    with contextlib.redirect_stderr(io.StringIO()):  # The progress bar is drawn, but not shown.
        gc.collect()
        began = time.process_time()
        answers = ask(f"{base}/{deltas}", protocol, questions, settings)
        took = time.process_time() - began
    assert answers == ["".join(words(deltas))] * rows, answers[0]
    return 1000 * took / rows


def start_server(settings):
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    multiprocessing.Process(target=serve, args=[listener, settings], daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--protocols", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--deltas", type=int, nargs="+", default=[20, 500])
    parser.add_argument("--rows", type=int, help="by default 640, or 192 for long answers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--latency", type=float, default=0.02)
    parser.add_argument("--one-piece", action="store_true")
    parser.add_argument("--with-result", action="store_true")
    settings = parser.parse_args()
    base = start_server(settings)

    print(
        "| Server | Deltas | Bare, own clients, ms | Bare, shared client, ms | `ask_many`, ms "
        "| Ratio | With `journal=`, ms | Ratio |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for protocol in settings.protocols:
        for deltas in settings.deltas:
            rows = settings.rows or (640 if deltas < 100 else 192)
            times = {name: [] for name in CONTENDERS}
            for count in (1, *[rows] * settings.rounds):  # The first pays for imports.
                for name, ask in CONTENDERS.items():
                    case = base, protocol, deltas, count, settings
                    times[name].append(milliseconds_per_row(ask, *case))
            own, shared, plain, journal = (statistics.median(ms[1:]) for ms in times.values())
            floor = min(own, shared)
            print(
                f"| {protocol} | {deltas} | {own:.2f} | {shared:.2f} | {plain:.2f} "
                f"| {plain / floor:.2f} | {journal:.2f} | {journal / floor:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
