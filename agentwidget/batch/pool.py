"""Asks the rows from this machine, a limited number at a time."""

from __future__ import annotations

import contextlib
import functools
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from ..backends.base import Agent
from ..backends.options import Options, changed
from ..conversation.errors import FileError, RequestError
from ..jobs import as_agent_error, start_thread
from ..tracing.by_session import Untraced, find_traces
from ..transport.run_context import RunContext, Stopped
from .journal import BatchJournal, Key
from .progress import Progress, ended_early
from .results import NOT_ASKED, Result, result_of, skipped, unsendable
from .row import Checkpoint, Row
from .throttle import Throttle

_ROUNDS = 4
"""How often a row that only meets 429s lines up. The HTTP client tries several times in each."""
_ROUND_PAUSE_S = 0.25
_WAKE_S = 0.5
_WIND_DOWN_S = 5.0
_STOPPED = Result(status="stopped", error="Stopped. The agent may already have had this question.")


class Pool:
    """A batch's workers. The caller's thread only waits, so an interrupt never lands in a row."""

    def __init__(
        self, agent: Agent, options: Options, concurrency: int, journal: BatchJournal | None
    ) -> None:
        self._agent = agent
        self._options = changed(options, journal=None)
        self._concurrency = concurrency
        self._journal = journal
        self._throttle = Throttle(concurrency)
        self._context = RunContext()
        self._keys: dict[int, Key] = {}
        self._waiting: deque[tuple[int, Checkpoint | None]] = deque()
        self._untraced: dict[int, Untraced] = {}
        self._results: dict[int, Result] = {}
        self._news: queue.SimpleQueue[Result | None] = queue.SimpleQueue()
        self._cause: str | None = None

    def ask(self, cells: Sequence[Any], *, progress: bool) -> list[Result]:
        self._line_up(cells)
        bar = Progress(len(cells), shown=progress, settled=self._results.values())
        workers: list[threading.Thread] = []
        try:
            for _ in range(min(self._concurrency, len(self._waiting))):
                workers.append(start_thread(self._work, "batch"))
            self._watch(len(workers), bar)
            self._find_traces()
        except KeyboardInterrupt:
            self._cause = "The batch was interrupted."
        finally:
            self._wind_down(workers)
            bar.close()
        if self._cause:
            ended_early(self._cause)
        unasked = skipped(f"{NOT_ASKED} {self._cause}")
        return [self._results.get(position, unasked) for position in range(len(cells))]

    def _line_up(self, cells: Sequence[Any]) -> None:
        seen: Counter[str] = Counter()
        for position, cell in enumerate(cells):
            if refusal := unsendable(cell):
                self._results[position] = refusal
                continue
            key = self._keys[position] = (str(cell), seen[cell])
            seen[cell] += 1
            found = self._journal.found.get(key) if self._journal else None
            if isinstance(found, Result):
                self._results[position] = found
            else:
                self._waiting.append((position, found))

    def _watch(self, workers: int, bar: Progress) -> None:
        while workers:
            try:
                result = self._news.get(timeout=_WAKE_S)
            except queue.Empty:
                bar.add()
                continue
            if result:
                bar.add([result])
            else:
                workers -= 1

    def _wind_down(self, workers: list[threading.Thread]) -> None:
        with contextlib.suppress(KeyboardInterrupt):  # Pressed twice: the rows still count.
            self._halt()
            deadline = time.monotonic() + _WIND_DOWN_S  # A policy may be blocked for good.
            for worker in workers:
                worker.join(max(0, deadline - time.monotonic()))

    def _find_traces(self) -> None:
        found = find_traces(self._agent, self._options, self._untraced, self._context)
        for position, trace_id in found:
            result = self._results[position] = replace(self._results[position], trace_id=trace_id)
            with contextlib.suppress(FileError):
                self._keep(self._keys[position], result)

    def _halt(self, cause: str | None = None) -> None:
        """With a cause, the rows that are running may finish. Without, they are stopped."""
        self._cause = self._cause or cause
        self._throttle.close()
        if cause is None:
            self._context.stop()

    def _work(self) -> None:
        try:
            for position, earlier in self._take():
                self._results[position] = _STOPPED
                try:
                    result = self._settle(position, earlier)
                except Exception as error:
                    result = Result(status="failed", error=str(as_agent_error(error)))
                if result is None:
                    del self._results[position]
                    return
                self._results[position] = result
                self._news.put(result)
        finally:
            self._news.put(None)

    def _take(self) -> Iterator[tuple[int, Checkpoint | None]]:
        with contextlib.suppress(IndexError):
            while True:
                yield self._waiting.popleft()

    def _settle(self, position: int, earlier: Checkpoint | None) -> Result | None:
        """None if the batch ended before the question could leave."""
        key = self._keys[position]
        keep = functools.partial(self._keep, key) if self._journal else None
        row = Row(self._agent, self._options, key[0], earlier, keep)
        try:
            with self._context.interruptible(row.close):
                self._drive(row)
        except Stopped:
            pass
        finally:
            row.close()
        result = result_of(turn) if (turn := row.turn) else None
        if turn and result and not result.trace_id and turn.runs[-1].accepted and not row.can_go_on:
            self._untraced[position] = Untraced(row.session_id, len(turn.runs))
        with contextlib.suppress(FileError):
            if row.reached_agent:
                self._keep(key, row.checkpoint() if row.can_go_on else result)
            elif result:
                self._keep(key, None)
        return result if row.reached_agent or (result and result.status == "failed") else None

    def _drive(self, row: Row) -> None:
        pause, patience = 0.0, self._options["reconnect_timeout"]
        for round in range(1, _ROUNDS + 1):
            if pause:
                self._context.sleep(pause)
            with self._throttle.slot() as ticket:
                row.on_rate_limit = functools.partial(self._throttle.refused, ticket)
                # A stop cuts a request short, but an agent in the kernel has to be left behind.
                error = row.advance(on_this_thread=self._agent.protocol is not None)
                if not (isinstance(error, RequestError) and error.status == 429 and error.unsent):
                    self._throttle.admitted()
                    return
                self._throttle.refused(ticket)
            pause = max(round * _ROUND_PAUSE_S, error.retry_after or 0)
            if self._throttle.refused_for + (error.retry_after or 0) > patience:
                self._halt(f"The agent's rate limit (HTTP 429) lasts for over {patience:g} s.")
                return

    def _keep(self, key: Key, state: Result | Checkpoint | None) -> None:
        try:
            if self._journal:
                self._journal.write(key, state)
        except FileError as error:
            self._halt(str(error))
            raise
