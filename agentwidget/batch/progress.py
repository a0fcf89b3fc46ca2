"""What a batch tells the person while it runs."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable

from .results import Result

_log = logging.getLogger("agentwidget")


class Progress:
    """A widget in a notebook and a line in a terminal. Use it from the caller's thread only."""

    def __init__(self, total: int | None, *, shown: bool, settled: Iterable[Result] = ()) -> None:
        from tqdm.auto import tqdm

        self._statuses = Counter(result.status for result in settled)
        self._bar = tqdm(total=total, initial=self._statuses.total(), unit="row", disable=not shown)

    def add(self, results: Iterable[Result] = ()) -> None:
        """With no results, it keeps the clock moving."""
        statuses = [result.status for result in results]
        self._statuses.update(statuses)
        others = (f"{n} {status}" for status, n in self._statuses.items() if status != "completed")
        self._bar.set_postfix_str(", ".join(others), refresh=not statuses)
        self._bar.update(len(statuses))

    def close(self) -> None:
        self._bar.close()


def ended_early(cause: str) -> None:
    """Logged rather than raised, because an exception would take the finished rows with it."""
    _log.warning("%s The finished rows are returned; see the status column for the others.", cause)
