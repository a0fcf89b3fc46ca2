"""Picks one turn's events out of the log, run by run."""

from __future__ import annotations

from collections.abc import Iterable

from . import events as ev

Timed = tuple[float, ev.Event]


def by_run(log: Iterable[ev.Entry], turn: int) -> list[list[Timed]]:
    """One list for each of the turn's runs, which begins with its `Started`."""
    runs: list[list[Timed]] = []
    for index, at, event in log:
        if index == turn:
            if type(event) is ev.Started:
                runs.append([])
            if runs:
                runs[-1].append((at, event))
    return runs


def final_reading(entries: list[Timed]) -> list[Timed]:
    """Without what the client read of a run before it began again from the first event."""
    rewinds = (at for at, (_, event) in enumerate(entries) if type(event) is ev.Rewound)
    return entries[max(rewinds, default=0) :]
