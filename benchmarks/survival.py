"""Fault schedules, many sessions at once, Stop, and growth with size.

    python -m benchmarks.survival [schedules] [sessions] [stop] [growth] [--schedules N]

Run it from the repository's root, with the dev dependencies.
"""

import argparse
import contextlib
import multiprocessing
import random
import statistics
import tempfile
import time
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tests.conftest  # noqa: F401  Turns telemetry off.
from agentwidget import Session
from tests.survival.canned import DONE, CannedServer, frames

BATCH = 250
ROTATION = [
    *[("openai", "stream")] * 3,
    *[("long-running", "stream")] * 3,
    ("langgraph", "stream"),
    ("openai", "wait"),
    ("openai", "background"),
    ("long-running", "stream"),
]


def run_batch(kind, mode, seeds, at_once):
    """The seeds whose transcript differs, and how far the tools' counts are off."""
    from tests.standins.invocations import InvocationsServer
    from tests.standins.long_running import LongRunningServer
    from tests.survival.schedules import EXPECTED_TOOLS, converse, random_fault

    def differs(seed):
        chance = random.Random(seed)
        schedule = [[random_fault(chance) for _ in range(chance.randint(1, 3))] for _ in range(3)]
        try:
            return converse(server.url, schedule, kind=kind, mode=mode) != expected
        except Exception as error:
            print(f"seed {seed}: {error}")
            return True

    server = (
        LongRunningServer(poll=0) if kind == "long-running" else InvocationsServer(kind, poll=0)
    )
    with server, ThreadPoolExecutor(at_once) as pool:
        expected = converse(server.url, [[], [], []], kind=kind, mode=mode)
        wrong = [seed for seed, bad in zip(seeds, pool.map(differs, seeds), strict=True) if bad]
    due = {name: count * (len(seeds) + 1) for name, count in EXPECTED_TOOLS.items()}
    ran = server.shop.ran
    return wrong, sum(abs(ran[name] - due.get(name, 0)) for name in {*ran, *due})


def schedules(total):
    size = max(1, min(BATCH, total // len(ROTATION)))
    began, wrong, miscounted, done = time.monotonic(), [], 0, Counter()
    for first in range(0, total, size):
        kind, mode = ROTATION[first // size % len(ROTATION)]
        differing, off = run_batch(kind, mode, range(first, first + size), at_once=30)
        wrong, miscounted = wrong + differing, miscounted + off
        done[f"{kind}, {mode}"] += size
        print(f"{first + size} schedules, {len(wrong)} wrong", flush=True)
    print(f"{dict(done)} in {time.monotonic() - began:.0f} s")
    print(f"wrong transcripts: {wrong}; tool runs too many or too few: {miscounted}")


def sessions():
    began = time.monotonic()
    wrong, off = run_batch("langgraph", "stream", range(10_000, 10_050), at_once=50)
    print(f"50 sessions at once in {time.monotonic() - began:.1f} s")
    print(f"wrong transcripts: {wrong}; tool runs too many or too few: {off}")


def stop(times=50):
    from tests.standins.in_background import held
    from tests.standins.invocations import InvocationsServer

    waits = []
    with InvocationsServer("openai", poll=0) as server:
        for _ in range(times):
            with Session(server.url) as session:
                answer, began = held(session), time.perf_counter()
                session.stop()
                answer.result()
                waits.append((time.perf_counter() - began) * 1000)
    print(f"Stop: median {statistics.median(waits):.1f} ms, longest {max(waits):.1f} ms")


def _serve(chunks, state, address):
    with CannedServer() as server:
        server.chunks, server.state = chunks, state or server.state
        address.put(server.url)
        time.sleep(3600)


@contextlib.contextmanager
def elsewhere(chunks, state=None):
    """A canned server in another process, so that only the client is measured."""
    address = multiprocessing.Queue()
    process = multiprocessing.Process(target=_serve, args=[chunks, state, address], daemon=True)
    process.start()
    try:
        yield address.get()
    finally:
        process.kill()


def cpu_seconds(work, repeats=3):
    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(repeats))


def report(name, work):
    seconds = cpu_seconds(work)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{name:36}{seconds * 1000:9.0f} ms{peak / 1e6:9.1f} MB", flush=True)


def deltas(count):
    delta = {"type": "response.output_text.delta", "item_id": "m"}
    return [*frames(*(delta | {"delta": f"w{n} "} for n in range(count))), DONE]


def one_event(megabytes):
    item = {"type": "function_call_output", "call_id": "c", "output": "x" * megabytes * 10**6}
    return [*frames({"type": "response.output_item.done", "item": item}), DONE]


def durable(*messages):
    events = [{"type": "message", "message": message} for message in messages]
    return frames({"type": "run.started"}, *events, {"type": "run.completed"})


def tool_calls(count):
    calls = [{"id": str(n), "name": "square", "args": {"n": n}} for n in range(count)]
    results = [{"type": "tool", "tool_call_id": str(n), "content": n * n} for n in range(count)]
    return durable({"type": "ai", "tool_calls": calls}, *reversed(results))


def growth():
    for name, make, usual, protocol in [
        ("deltas", deltas, 10_000, "responses"),
        ("MB in one event", one_event, 5, "responses"),
        ("tool calls", tool_calls, 500, "invocations"),
    ]:
        for size in (usual, usual * 10):
            with elsewhere(make(size)) as url:
                report(f"{size} {name}", lambda u=url, p=protocol: Session(u, protocol=p).ask("Go"))
    words = frames(*({"type": "delta", "id": "m", "content": f"w{n} "} for n in range(100)))
    with elsewhere([*words, *durable()[1:]]) as url, tempfile.TemporaryDirectory() as folder:
        session, path, costs = Session(url, protocol="invocations"), Path(folder, "chat"), []
        Session(url, protocol="invocations").ask("Warm up")
        for number in range(1, 1001):
            costs.append(cpu_seconds(lambda: session.ask("Go"), repeats=1))
            if number in (100, 1000):
                report(f"save {number} turns", lambda: session.save(path))
                report(f"load {number} turns", lambda: Session.load(path))
    early, late = (statistics.median(part) * 1000 for part in (costs[:20], costs[-20:]))
    print(f"turns 1 to 20: {early:.2f} ms each; turns 981 to 1000: {late:.2f} ms each")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (schedules, sessions, stop, growth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", type=parts.get, metavar="|".join(parts))
    parser.add_argument("--schedules", type=int, default=10_000)
    given = parser.parse_args()
    chosen = given.parts
    if None in chosen:
        parser.error(f"choose from {', '.join(parts)}")
    for part in chosen or (schedules, sessions, stop, growth):
        if part is schedules:
            schedules(given.schedules)
        else:
            part()
