"""Asks a Spark batch's rows from the driver, one part at a time, with any agent and options."""

from __future__ import annotations

import contextlib
import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from ..backends.base import Agent
from ..backends.options import Options
from . import ai_query as sql
from .fingerprint import Fingerprint, digest
from .journal import BatchJournal
from .pool import Pool
from .progress import Progress
from .provenance import Provenance
from .questions import Questions
from .results import COLUMNS, table_cell
from .spark_store import KEY, RESULT_TYPES, Part

_SCRATCH = "agentwidget-batch-"
_SCHEMA = ", ".join(f"{name} {kind}" for name, kind in {KEY: "STRING", **RESULT_TYPES}.items())


@dataclass(frozen=True)
class Driver:
    """What the parts share. `fingerprint` is None unless answers outlive the call."""

    agent: Agent
    options: Options
    concurrency: int
    fingerprint: Fingerprint | None
    journal: BatchJournal | None

    def followed(self, part: Part) -> Part:
        """The part with a journal, which tells after a crash which of its rows were sent."""
        if self.journal:
            return replace(part, journal=digest(self.journal.path))
        return replace(part, journal=Path(tempfile.mkdtemp(prefix=_SCRATCH)).name)

    def can_resume(self, part: Part) -> bool:
        if scratch := _scratch(part):
            return scratch.exists()
        journal = self.journal
        return journal is not None and not journal.is_new and part.journal == digest(journal.path)

    @contextlib.contextmanager
    def journal_of(self, part: Part) -> Iterator[BatchJournal | None]:
        if (scratch := _scratch(part)) and self.fingerprint:
            with contextlib.closing(BatchJournal(scratch, self.fingerprint, self.options)) as own:
                yield own
        else:
            yield self.journal


class DriverPart:
    """One part on the driver. Only its keys and questions come here, not its other columns."""

    def __init__(
        self, driver: Driver, journal: BatchJournal | None, rows: Any, every_row: Any, column: str
    ) -> None:
        question = sql.quoted(column)
        repeat = (
            f"row_number() OVER (PARTITION BY {question} ORDER BY {KEY}) - 1" if journal else "0"
        )
        numbered = every_row.selectExpr(KEY, f"{question} AS question", f"{repeat} AS repeat")
        self._rows, self._journal = rows, journal
        self._listed = sorted(numbered.join(rows, KEY, "left_semi").collect())
        self.questions = Questions([row.question for row in self._listed])
        self._pool = Pool(
            self.questions, lambda _: driver.agent, driver.options, driver.concurrency, journal
        )

    @property
    def refusal(self) -> str | None:
        """The error of a row that did not reach the agent, if there is one."""
        failed = (self.questions.results.get(at) for at in list(self._pool.unsent))
        return next((result.error for result in failed if result), None)

    @property
    def needs_journal(self) -> bool:
        """Whether it ended early, with a row left that an earlier call had sent."""
        found = self._journal.found if self._journal else {}
        left = (row for at, row in enumerate(self._listed) if at not in self.questions.results)
        return any((row.question, row.repeat) in found for row in left)

    def ask(self, bar: Progress) -> None:
        self._pool.ask(bar, {at: row.repeat for at, row in enumerate(self._listed)})

    def answered(self, *, with_unsent: bool) -> Any:
        """The rows that have a result so far, as a frame."""
        records = [
            (self._listed[at][KEY], *(table_cell(result, n) for n in COLUMNS), self._provenance(at))
            for at, result in self.questions.results.copy().items()
            if with_unsent or at not in self._pool.unsent
        ]
        return self._rows.join(self._rows.sparkSession.createDataFrame(records, _SCHEMA), KEY)

    def _provenance(self, at: int) -> str | None:
        fields = msgspec.to_builtins(self._pool.provenance.get(at, Provenance()))
        return json.dumps(fields) if fields else None


def discard_scratch(part: Part) -> None:
    if scratch := _scratch(part):
        shutil.rmtree(scratch.parent, ignore_errors=True)


def _scratch(part: Part) -> Path | None:
    """The part's temporary journal. Its name comes from a table, so it may not be a path."""
    is_scratch = re.fullmatch(rf"{_SCRATCH}\w+", part.journal)
    return Path(tempfile.gettempdir(), part.journal, "rows.jsonl") if is_scratch else None
