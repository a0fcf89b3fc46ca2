"""Sorts a batch's rows into those that its journal has answered and those that wait."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ..backends.base import Agent
from ..backends.options import Options
from ..conversation.secrets import Secrets
from ..jobs import as_agent_error
from .checkpoint import Checkpoint
from .fingerprint import agent_digest, row_name
from .journal import BatchJournal, Found, Key
from .provenance import Provenance, require_current
from .question import Question
from .questions import Questions
from .results import Result

_MOST_SHARED_SPELLINGS = 1_000


class Waiting(NamedTuple):
    """A row that is still to be asked, or to be taken up from its checkpoint."""

    position: int
    earlier: Checkpoint | None


class Lineup:
    """What is known of the rows before any is asked.

    Attributes:
        keys: What each row is filed under, by position, if there is a journal.
        provenance: What each row's result rests on, likewise.
    """

    def __init__(
        self,
        questions: Questions,
        connect: Callable[[Options], Agent],
        options: Options,
        journal: BatchJournal | None,
    ) -> None:
        self.keys: dict[int, Key] = {}
        self.provenance: dict[int, Provenance] = {}
        self._questions, self._connect = questions, connect
        self._options, self._journal = options, journal
        # An agent may give one user's secret to another. But each secret slows every row down.
        spellings = {each for question in questions.asked.values() for each in question.secrets}
        self._secrets = tuple(spellings) if len(spellings) <= _MOST_SHARED_SPELLINGS else ()

    def secrets_of(self, question: Question) -> tuple[str, ...]:
        return self._secrets or question.secrets

    def lanes(self, repeats: Mapping[int, int] | None) -> list[list[Waiting]]:
        """The rows that wait. Those of a lane share a thread of the agent's, so they go in order.

        It raises if the journal holds a row that would go differently today.
        """
        lanes: dict[object, list[Waiting]] = {}
        names: dict[Question, str] = {}
        seen: Counter[str] = Counter()
        for position, question in self._questions.asked.items():
            state = None
            if journal := self._journal:
                try:
                    options = question.options_over(self._options)
                    if (name := names.get(question)) is None:
                        name = names[question] = row_name(question, question.read_files())
                    key = self.keys[position] = name, repeats[position] if repeats else seen[name]
                    seen[name] += 1
                    found = journal.found.get(key)
                    agent = self._connect(options) if found and not journal.has_agent else None
                except Exception as error:
                    self._questions.results[position] = self.failure(question, error)
                    continue
                if found:
                    self._require_current(journal, question, options, found, agent)
                    state, self.provenance[position] = found
            if isinstance(state, Result):
                self._questions.results[position] = state
            else:
                lanes.setdefault(question.thread or position, []).append(Waiting(position, state))
        return list(lanes.values())

    def failure(self, question: Question, error: Exception) -> Result:
        secrets = Secrets(self.secrets_of(question))
        return Result(status="failed", error=secrets.hide(str(as_agent_error(error))))

    def _require_current(
        self,
        journal: BatchJournal,
        question: Question,
        options: Options,
        found: Found,
        agent: Agent | None,
    ) -> None:
        require_current(
            question.prompts,
            found.provenance,
            options,
            Secrets([*journal.secrets.spellings, *self.secrets_of(question)]),
            f"The journal {journal.path}",
            "another journal",
            agent_digest(agent) if agent else None,
        )
