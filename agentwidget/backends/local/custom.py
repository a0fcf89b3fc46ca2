"""Takes a backend from outside the package: any object with a `run(request)` method."""

from __future__ import annotations

import inspect
import json
import reprlib
from collections.abc import Iterator
from typing import Any

import msgspec

from ...conversation import events as ev
from ...conversation.errors import RunFailed
from ..base import Address, Request
from .function import kernel_address, pieces_of

_AGENTS_EVENTS = (
    *(ev.TextDelta, ev.TextDone, ev.TextWithdrawn, ev.ReasoningDelta, ev.ReasoningDone),
    *(ev.HandedOver, ev.ToolCalled, ev.ToolReturned, ev.ApprovalRequested, ev.StateSaved),
    *(ev.Cited, ev.TokensUsed, ev.CustomOutputs, ev.Traced, ev.Restarted, ev.Unknown),
)


def locate(target: object) -> Address | None:
    """Agent frameworks have a `run` too, but theirs take more than one argument."""
    run = getattr(target, "run", None)
    if not inspect.ismethod(run) or len(inspect.signature(run).parameters) != 1:
        return None
    return kernel_address(target, CustomBackend(target), "Backend", takes_input=True)


class CustomBackend:
    """A user's backend, held to the contract: a run counts as sent, and its events are JSON."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend

    def run(self, request: Request) -> Iterator[ev.Event]:
        yield ev.Sending()
        for event in pieces_of(lambda: self._backend.run(request), request):
            if not isinstance(event, ev.Sending):
                yield _checked(event)


def _checked(event: Any) -> ev.Event:
    """A copy of the event as a saved file would give it back."""
    if type(event) is ev.TextDelta and type(event.text) is str and isinstance(event.id, str | None):
        return event
    try:
        if not isinstance(event, _AGENTS_EVENTS):
            raise TypeError("it is not one of an agent's events")
        fields = json.loads(json.dumps(msgspec.to_builtins(event))) | {"key": "", "run": None}
        return msgspec.convert(fields, type(event))
    except (TypeError, ValueError, msgspec.ValidationError) as error:
        raise RunFailed(
            f"The backend yielded {reprlib.repr(event)}: {error}. Yield events from "
            "agentwidget.events, such as TextDelta, with JSON in their fields."
        ) from None
