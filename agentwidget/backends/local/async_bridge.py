"""Runs an async agent for a worker thread."""

from __future__ import annotations

import asyncio
import contextlib
import queue
import threading
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Coroutine, Iterator
from concurrent import futures
from typing import Any

from ...conversation.events import ToolCalled
from ...forks import renew_in_children
from ...private_api import running_module
from ...transport.pacing import until_next_frame
from ...transport.run_context import RunContext
from .text_runs import TextRuns

Relay = Callable[[Any], bool]
"""Passes a piece on to the worker thread. It gives False once no more are wanted."""

_GATHER_S = 0.01
_FLOOD_PIECES, _FLOOD_S = 30, 0.1
"""A loop that gives this many at once is never idle, and each wake-up fights it for the GIL."""
_START_S = 0.05
_MOST_THREADS = 256
_NAME = "agentwidget-async"
_WAITING_MODULES = ("threading", "agentwidget.session.blocking_client", "agentwidget.batch.pool")


class _Loops:
    """The event loops of async agents. There is one, unless an agent holds it to ask another.

    Async clients stay bound to the first loop that they meet. The kernel's own loop will not do:
    it stands still while `ask` blocks a cell.
    """

    def __init__(self) -> None:
        self.after_fork()
        renew_in_children(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._loops: list[tuple[asyncio.AbstractEventLoop, threading.Thread]] = []

    def start(
        self, work: Callable[[], Coroutine[Any, Any, None]], context: RunContext
    ) -> futures.Future[None]:
        """Begins the work on the first loop that is not held. One that is only busy is awaited."""

        async def attempt(offer: futures.Future[None]) -> None:
            if offer.set_running_or_notify_cancel():
                context.loop_thread = threading.current_thread()
                offer.set_result(None)
                await work()

        number = 0
        while True:
            loop, thread = self._nth(number)
            offer: futures.Future[None] = futures.Future()
            task = asyncio.run_coroutine_threadsafe(attempt(offer), loop)
            while not futures.wait([offer], _START_S).done:
                if (context.stopped or _is_held(thread)) and offer.cancel():
                    break
            else:
                return task
            context.check()
            number += 1

    def _nth(self, number: int) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
        with self._lock:
            if number == len(self._loops):
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=_serve, args=[loop], name=_NAME, daemon=True)
                thread.start()
                self._loops.append((loop, thread))
            return self._loops[number]


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    # Frameworks run sync tools on its executor, whose usual size would throttle a batch.
    loop.set_default_executor(futures.ThreadPoolExecutor(_MOST_THREADS, _NAME))
    while True:
        # A task that calls `sys.exit` stops its loop, which every other agent shares.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _is_held(thread: threading.Thread) -> bool:
    """Whether it waits for another thread, which may well be the one that asks this."""
    return running_module(thread) in _WAITING_MODULES


_loops = _Loops()


def awaited(source: AsyncIterable[Any], context: RunContext) -> Iterator[Any]:
    """What an async iterator yields, until it ends or the work is stopped."""

    async def pump(relay: Relay) -> None:
        async for piece in source:
            if not relay(piece):  # Cancelling misses one that never awaits.
                if isinstance(source, AsyncGenerator):  # Or its clean-up waits for the collector.
                    await asyncio.shield(source.aclose())
                return

    return relayed(pump, context)


def relayed(work: Callable[[Relay], Awaitable[None]], context: RunContext) -> Iterator[Any]:
    """Runs the work on a loop, and gives what it passes to its relay."""
    pieces: deque[Any] = deque()
    wakes: queue.SimpleQueue[object] = queue.SimpleQueue()
    is_waiting = is_left = False

    def relay(piece: Any) -> bool:
        nonlocal is_waiting
        pieces.append(piece)
        if is_waiting or type(piece) is ToolCalled:  # A call is timed from when it is taken.
            is_waiting = False
            wakes.put(None)
        return not (is_left or context.stopped)

    async def run() -> None:
        try:
            await work(relay)
        except (SystemExit, KeyboardInterrupt) as error:  # These would end the shared loop.
            raise RuntimeError(repr(error)) from error

    task, runs = _loops.start(run, context), TextRuns()
    task.add_done_callback(wakes.put)
    try:
        with context.interruptible(task.cancel):
            while not (is_done := task.done()) or pieces:
                is_waiting = True
                if not (pieces or is_done):
                    wakes.get()
                is_waiting = False
                yield from runs.joined(taken := [pieces.popleft() for _ in range(len(pieces))])
                if not task.done():  # Waking for every token costs more than the token.
                    seconds = _FLOOD_S if len(taken) > _FLOOD_PIECES else _GATHER_S
                    seconds = until_next_frame() if context.may_wait_for_frame else seconds
                    with contextlib.suppress(queue.Empty):
                        wakes.get(timeout=seconds)
        context.check()
        task.result()
    finally:
        is_left = True
        task.cancel()
