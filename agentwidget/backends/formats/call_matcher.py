"""Pairs calls, results and approvals where the server gives no ids to pair them by."""

from __future__ import annotations

import itertools
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.parts import Call
from .common_fields import tool_result

_Calls = OrderedDict[str, ev.ToolCalled]


class CallMatcher:
    """One run's calls that have no result yet. `carried` are those of earlier runs."""

    def __init__(self, id_prefix: str, carried: Iterable[Call] = ()) -> None:
        self._new_ids = (f"{id_prefix}-{number}" for number in itertools.count())
        self._carried: dict[str, ev.ToolCalled] = {}
        self._open: _Calls = OrderedDict()
        self._gated: _Calls = OrderedDict()
        self._abandoned: _Calls = OrderedDict()
        self._held: list[Any] = []
        for call in carried:
            made = ev.ToolCalled(call.id, call.name, call.proposed_arguments)
            self._carried[call.id] = made
            if not call.is_question:
                self._open[made.id] = made

    def is_carried(self, id: str | None) -> bool:
        """Whether an earlier run made the call, and it still has no result."""
        return id in self._carried and id in self._open

    def call(self, id: str | None, name: str, arguments: Any) -> Iterator[ev.Event]:
        if not id:
            yield from self.settle()
            if again := _take(self._abandoned, name, arguments):
                self._open[again.id] = again
                return
        made = ev.ToolCalled(id or next(self._new_ids), name, arguments)
        if self._carried.pop(made.id, None) != made:  # LangGraph repeats calls after a resume.
            self._open[made.id] = made
            yield made

    def result(
        self, id: str | None, output: Any, failed: bool, name: str | None
    ) -> Iterator[ev.Event]:
        if id:
            self._open.pop(id, None)
            yield tool_result(id, output, failed, name)
            return
        # Held until it is clear whose it is: an earlier call may turn out to be gated.
        self._held.append(output)
        if len(self._held) >= len(self._open):
            yield from self.settle()

    def gate(self, name: str, arguments: Any, id: str | None = None) -> str:
        """The id of the call that an approval request is about. It gets no result in this run."""
        call = self._open.pop(id, None) if id else None
        call = call or _take(self._open, name, arguments) or _take(self._abandoned, name, arguments)
        call = call or ev.ToolCalled(self.new_id(), name, arguments)
        self._gated[call.id] = call
        return call.id

    def blame(self, error: str) -> None:
        """Make a tool's error, which came as the run's, its result, if only one call is open."""
        if len(self._open) == 1 and not self._held:
            self._held.append(error)

    def new_id(self) -> str:
        return next(self._new_ids)

    def settle(self) -> Iterator[ev.Event]:
        for output in self._held:
            waiting = self._open or self._abandoned
            yield tool_result(waiting.popitem(last=False)[0] if waiting else self.new_id(), output)
        self._held.clear()

    def restart(self) -> None:
        for calls in (self._gated, self._open):
            self._abandoned.update(calls)
            calls.clear()


def _take(calls: _Calls, name: str, arguments: Any) -> ev.ToolCalled | None:
    for id, call in calls.items():
        if call.name == name and call.arguments == arguments:
            return calls.pop(id)
    return None
