"""The columns of one conversation in `Compare`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..conversation.state import TurnState
from ..workbench.comparison import Differences, differences
from ..workbench.rerun import last_attempt
from .pane import Pane
from .protocol import OtherConversation
from .views import title_of


@dataclass
class Columns:
    """One conversation, held with every agent.

    Attributes:
        rounds: For each prompt, the index of its turn in each column.
        compared: By the number of a prompt, its turns and where they differ.
    """

    panes: list[Pane]
    rounds: list[Sequence[int]] = field(default_factory=list)
    compared: dict[int, tuple[Sequence[TurnState], Differences]] = field(default_factory=dict)

    def paired(self) -> list[Sequence[TurnState]]:
        """For each prompt, every column's latest attempt at it."""
        rounds = list(self.rounds)
        columns = [pane.controller.snapshot().conversation.turns for pane in self.panes]
        return [list(map(last_attempt, columns, asked)) for asked in rounds]

    def differences(self, number: int, turns: Sequence[TurnState]) -> Differences:
        known = self.compared.get(number)
        if not (known and all(map(operator.is_, known[0], turns))):
            known = self.compared[number] = turns, differences(turns)
        return known[1]

    def listed(self) -> OtherConversation:
        rounds = self.paired()
        waiting = (turn for turn in rounds[-1] if turn.status in ("running", "interrupted"))
        status, prompt = next(waiting, rounds[-1][0]).status, title_of(rounds[0][0])
        return OtherConversation(self.panes[0].key, "", prompt, len(rounds), status)
