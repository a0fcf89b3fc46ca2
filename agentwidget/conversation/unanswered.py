"""Finds the call that a result answers or an event repeats, however many share its id."""

from __future__ import annotations

import itertools
from collections import OrderedDict, defaultdict
from typing import Any

from .parts import Call


class UnansweredCalls:
    """The keys of a turn's calls that have no result."""

    __slots__ = ("_by_arguments", "_by_id", "_positions")

    def __init__(self) -> None:
        self._by_id: dict[str, OrderedDict[str, int]] = defaultdict(OrderedDict)
        self._by_arguments: dict[tuple[str, int], set[str]] = defaultdict(set)
        self._positions = itertools.count()

    def add(self, call: Call) -> None:
        self._by_id[call.id][call.key] = next(self._positions)
        self.note_arguments(call)

    def note_arguments(self, call: Call) -> None:
        """An edited call is known by both its proposed and its present arguments."""
        self._by_arguments[call.id, _digest(call.proposed_arguments)].add(call.key)
        if call.arguments is not call.proposed_arguments:
            self._by_arguments[call.id, _digest(call.arguments)].add(call.key)

    def remove(self, id: str, key: str) -> None:
        if self._by_id[id].pop(key, None) is None:
            raise ValueError("a call is answered twice")

    def oldest(self, id: str) -> str | None:
        return next(iter(self._by_id[id]), None)

    def resembling(self, id: str, arguments: Any) -> list[str]:
        """Those that may have these arguments, oldest first."""
        positions, keys = self._by_id[id], self._by_arguments[id, _digest(arguments)]
        keys -= {key for key in keys if key not in positions}
        return sorted(keys, key=positions.__getitem__)


def _digest(value: Any) -> int:
    """The same for equal JSON values, such as 10 and 10.0."""
    if isinstance(value, dict):
        return hash(frozenset((name, _digest(member)) for name, member in value.items()))
    return hash(tuple(map(_digest, value)) if isinstance(value, list | tuple) else value)
