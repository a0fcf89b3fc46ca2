"""Checks several conversations, a limited number at a time."""

from __future__ import annotations

import contextlib
import queue
from collections import deque
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..backends.base import Address
from ..conversation.errors import FileError, UsageError
from ..jobs import WAKE_S, as_agent_error, start_thread
from ..session.session import Session
from ..transport.run_context import RunContext, Stopped
from .check_report import CheckedPrompt, CheckReport
from .conversation_check import ConversationCheck, Rules
from .rerun import Rerun

_INTERRUPTED = "The check was interrupted first."


class Source(NamedTuple):
    """A conversation to check, and its name in the report."""

    name: str
    saved: Path | Session


class CheckPool:
    """A check's workers. The caller's thread only waits, so an interrupt never lands in a turn."""

    def __init__(self, sources: Sequence[Source], rules: Rules) -> None:
        self._sources, self._rules = sources, rules
        self._results = [_unchecked(source, _INTERRUPTED) for source in sources]
        """For each source, what the report would say if the check ended now."""
        self._waiting = deque(range(len(sources)))
        self._done: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._context = RunContext()

    def report(self) -> CheckReport:
        return CheckReport([result for results in self._results for result in results])

    def run(
        self, agent: Address, options: Mapping[str, Any], concurrency: int, *, progress: bool
    ) -> None:
        from tqdm.auto import tqdm

        total, not_passed = len(self._sources), 0
        with tqdm(total=total, unit="conversation", disable=not progress or total < 2) as bar:
            try:
                for _ in range(min(concurrency, total)):
                    start_thread(lambda: self._work(agent, options), "check")
                for _ in range(total):
                    not_passed += not CheckReport(self._results[self._next_done()])
                    bar.set_postfix_str(f"{not_passed} not passed" * bool(not_passed), False)
                    bar.update()
            finally:
                self._context.stop()

    def _next_done(self) -> int:
        while True:
            with contextlib.suppress(queue.Empty):
                return self._done.get(timeout=WAKE_S)  # Windows ignores Ctrl+C in a long wait.

    def _work(self, agent: Address, options: Mapping[str, Any]) -> None:
        while not self._context.stopped:
            try:
                position = self._waiting.popleft()
            except IndexError:
                return
            try:
                self._check(position, agent, options)
            except Stopped:
                return
            except BaseException as error:  # Even `pytest.fail` in a judge must be reported.
                cause = str(as_agent_error(error))
                self._results[position] = _unchecked(self._sources[position], cause)
            self._done.put(position)

    def _check(self, position: int, agent: Address, options: Mapping[str, Any]) -> None:
        name, saved = self._sources[position]
        with contextlib.ExitStack() as cleanup:
            if isinstance(saved, Path):
                if saved.is_dir():
                    raise FileError("The folder has no .jsonl file. Save a conversation into it.")
                saved = cleanup.enter_context(Session.load(saved))
            rerun = Rerun(saved, agent, **options)
            cleanup.callback(rerun.close)
            if not rerun.prompts:
                raise UsageError("It has no prompt to ask again. Ask something, and save it.")
            conversation = ConversationCheck(name, rerun, self._rules)
            results = self._results[position] = conversation.unasked(_INTERRUPTED)
            with self._context.interruptible(rerun.close):
                for result in conversation.results():
                    self._context.check()
                    results[result.number - 1] = result


def _unchecked(source: Source, reason: str) -> list[CheckedPrompt]:
    return [CheckedPrompt(source.name, 0, "", "unchecked", [reason])]
