"""Asks the rows from this machine, a limited number at a time."""

from __future__ import annotations

import contextlib
import functools
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from ..backends.base import Agent
from ..backends.options import Options, changed
from ..conversation.errors import FileError, RequestError
from ..conversation.file import File
from ..jobs import start_thread
from ..tracing.by_session import Untraced, find_traces
from ..transport.run_context import RunContext, Stopped
from .checkpoint import Checkpoint
from .ending import despite_interrupts
from .fingerprint import agent_digest, row_name
from .journal import BatchJournal
from .lineup import Lineup, Waiting
from .progress import Progress
from .provenance import Provenance, gated_calls, input_digest
from .question import Question
from .questions import Questions
from .results import STOPPED, Result, conversation_result, result_of
from .row import Row
from .throttle import Throttle

_ROUNDS = 4
"""How often a row that only meets 429s lines up. The HTTP client tries several times in each."""
_ROUND_PAUSE_S = 0.25
_WAKE_S = 0.2
_WIND_DOWN_S = 5.0


class Pool:
    """A batch's workers. The caller's thread only waits, so an interrupt never lands in a row.

    Attributes:
        provenance: What each row's result rests on, by position, if there is a journal.
        unsent: The positions of the rows that failed without reaching the agent.
    """

    def __init__(
        self,
        questions: Questions,
        connect: Callable[[Options], Agent],
        options: Options,
        concurrency: int,
        journal: BatchJournal | None,
    ) -> None:
        self.unsent: set[int] = set()
        self._questions, self._results = questions, questions.results
        self._connect = connect
        self._options = changed(options, journal=None)
        self._lineup = Lineup(questions, connect, self._options, journal)
        self.provenance = self._lineup.provenance
        self._concurrency = concurrency
        self._journal = journal
        self._throttle = Throttle(concurrency)
        self._context = RunContext()
        self._lanes: deque[list[Waiting]] = deque()
        self._untraced: dict[int, tuple[Agent, dict[int, Untraced]]] = {}
        self._unshown: deque[Result] = deque()
        self._exits: queue.SimpleQueue[None] = queue.SimpleQueue()

    def ask(self, bar: Progress, repeats: Mapping[int, int] | None = None) -> None:
        """`repeats` say how often each question has come up before, in a part of a larger batch."""
        self._lanes += self._lineup.lanes(repeats)
        bar.add(self._results.values())
        workers: list[threading.Thread] = []
        try:
            for _ in range(min(self._concurrency, len(self._lanes))):
                workers.append(start_thread(self._work, "batch"))
            self._watch(len(workers), bar)
            self._find_traces()
        finally:
            despite_interrupts(self._halt)
            deadline = time.monotonic() + _WIND_DOWN_S  # A policy may be blocked for good.
            for worker in workers:
                worker.join(max(0, deadline - time.monotonic()))

    def _watch(self, workers: int, bar: Progress) -> None:
        """It looks at intervals, as waking it for each row would cost a switch of threads."""
        while workers:
            wake_at = time.monotonic() + _WAKE_S
            with contextlib.suppress(queue.Empty):
                while workers:
                    self._exits.get(timeout=max(0, wake_at - time.monotonic()))
                    workers -= 1
            bar.add([self._unshown.popleft() for _ in range(len(self._unshown))])

    def _find_traces(self) -> None:
        for agent, rows in self._untraced.values():
            for position, trace_id in find_traces(agent, self._options, rows, self._context):
                result = self._results[position] = _traced(self._results[position], trace_id)
                with contextlib.suppress(FileError):
                    self._keep(position, result)

    def _halt(self, cause: str | None = None) -> None:
        """With a cause, the rows that are running may finish. Without, they are stopped."""
        self._questions.cause = self._questions.cause or cause
        self._throttle.close()
        if cause is None:
            self._context.stop()

    def _work(self) -> None:
        try:
            for position, earlier in self._take():
                question = self._questions.asked[position]
                self._results[position] = STOPPED
                try:
                    result = self._settle(position, question, earlier)
                except Exception as error:
                    result = self._lineup.failure(question, error)
                if result is None:
                    del self._results[position]
                    return
                self._results[position] = result
                self._unshown.append(result)
        finally:
            self._exits.put(None)

    def _take(self) -> Iterator[Waiting]:
        with contextlib.suppress(IndexError):
            while True:
                yield from self._lanes.popleft()

    def _settle(
        self, position: int, question: Question, earlier: Checkpoint | None
    ) -> Result | None:
        """None if the batch ended before the question could leave."""
        options, keep = question.options_over(self._options), None
        agent, files = self._connect(options), self._files(position, question)
        if self._journal:
            if to_input := options["input"]:  # Called once, so that what is noted is what is sent.
                options = changed(options, input=functools.cache(to_input))
            self.provenance[position] = Provenance(
                input=input_digest(question.prompts, options),
                agent=None if self._journal.has_agent else agent_digest(agent),
            )
            keep = functools.partial(self._keep, position)
        secrets = self._lineup.secrets_of(question)
        row = Row(
            agent,
            options,
            question.prompts,
            files=files,
            secrets=secrets,
            earlier=earlier,
            keep=keep,
        )
        try:
            with self._context.interruptible(row.close):
                self._drive(row, agent)
                while row.is_between_prompts:
                    self._drive(row, agent)
        except Stopped:
            pass
        finally:
            row.close()
        return self._conclude(position, question, row, agent)

    def _conclude(self, position: int, question: Question, row: Row, agent: Agent) -> Result | None:
        if not (turns := row.turns):
            return None
        is_one = not question.is_conversation
        result = result_of(turns[-1]) if is_one else conversation_result(turns, len(row.prompts))
        reached, can_go_on = row.reached_agent, row.can_go_on
        if not result.trace_id and turns[-1].runs[-1].accepted and not can_go_on:
            _, rows = self._untraced.setdefault(id(agent), (agent, {}))
            rows[position] = Untraced(row.session_id, sum(len(turn.runs) for turn in turns))
        if self._journal:
            self.provenance[position] = replace(self.provenance[position], gated=gated_calls(turns))
        with contextlib.suppress(FileError):
            if reached and can_go_on:
                row.checkpoint()
            elif reached:
                self._keep(position, result)
            else:
                self.unsent.add(position)
                self._keep(position, None)
        return result if reached or result.status == "failed" else None

    def _files(self, position: int, question: Question) -> Sequence[File]:
        files = question.read_files()
        if files and self._journal and row_name(question, files) != self._lineup.keys[position][0]:
            raise FileError(
                "A file of this row changed while the batch ran, so it was not sent. Call again."
            )
        return files

    def _drive(self, row: Row, agent: Agent) -> None:
        """Take one prompt as far as it goes."""
        pause, patience = 0.0, self._options["reconnect_timeout"]
        for round in range(1, _ROUNDS + 1):
            if pause:
                self._context.sleep(pause)
            with self._throttle.slot() as ticket:
                refused = functools.partial(self._throttle.refused, ticket)
                # A stop cuts a request short, but an agent in the kernel has to be left behind.
                error = row.advance(
                    on_this_thread=agent.protocol is not None, on_rate_limit=refused
                )
                _drop_tracebacks(error)
                if not (isinstance(error, RequestError) and error.status == 429 and error.unsent):
                    self._throttle.admitted()
                    return
                refused()
            pause = max(round * _ROUND_PAUSE_S, error.retry_after or 0)
            if self._throttle.refused_for + (error.retry_after or 0) > patience:
                self._halt(f"The agent's rate limit (HTTP 429) lasts for over {patience:g} s.")
                return

    def _keep(self, position: int, state: Result | Checkpoint | None) -> None:
        try:
            if self._journal:
                self._journal.write(self._lineup.keys[position], state, self.provenance[position])
        except FileError as error:
            self._halt(str(error))
            raise


def _drop_tracebacks(error: BaseException | None) -> None:
    """Their frames refer back to the error, so the row's files would wait for the collector."""
    if error is not None:
        error.__traceback__ = None
        for earlier in (error.__cause__, error.__context__):
            if earlier is not None and earlier.__traceback__:
                _drop_tracebacks(earlier)


def _traced(result: Result, trace_id: str) -> Result:
    turns = list(result.turns)
    if sent := [at for at, turn in enumerate(turns) if turn.status != "skipped"]:
        turns[sent[-1]] = replace(turns[sent[-1]], trace_id=trace_id)
    return replace(result, trace_id=trace_id, turns=tuple(turns))
