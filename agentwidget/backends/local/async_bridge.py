"""Runs an async agent for a worker thread."""

from __future__ import annotations

import asyncio
import functools
import queue
import threading
import time
from collections.abc import AsyncIterable, Iterator
from typing import Any

from ...transport.run_context import RunContext

_GATHER_S = 0.002
_loop_lock = threading.Lock()


@functools.cache
def _loop() -> asyncio.AbstractEventLoop:
    """One loop for the process, because async clients stay bound to the first loop they meet.

    The kernel's own loop will not do: it stands still while `ask` blocks a cell.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="agentwidget-async", daemon=True).start()
    return loop


def awaited(source: AsyncIterable[Any], context: RunContext) -> Iterator[Any]:
    """What an async iterator yields, until it ends or the work is stopped."""
    pieces: queue.SimpleQueue[Any] = queue.SimpleQueue()
    left = threading.Event()

    async def pump() -> None:
        try:
            async for piece in source:
                if left.is_set() or context.stopped:  # Cancelling misses one that never awaits.
                    return
                pieces.put(piece)
        except (SystemExit, KeyboardInterrupt) as error:  # These would end the shared loop.
            raise RuntimeError(repr(error)) from error

    with _loop_lock:
        task = asyncio.run_coroutine_threadsafe(pump(), _loop())
    task.add_done_callback(pieces.put)
    try:
        with context.interruptible(task.cancel):
            while (piece := pieces.get()) is not task:
                yield piece
                if pieces.empty():
                    time.sleep(_GATHER_S)  # Waking for every token costs more than the token.
        context.check()
        task.result()
    finally:
        left.set()
        task.cancel()
