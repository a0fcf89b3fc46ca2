"""Takes a backend from outside the package: any object with a `run(request)` method."""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import json
import reprlib
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Sequence
from typing import Any, cast

import msgspec

from ...conversation import events as ev
from ...conversation import file_events
from ...conversation.decisions import DECISION_TYPES
from ...conversation.errors import RunFailed
from ...conversation.state import TurnState
from ..base import Address, Request
from ..formats.returned_files import split_files, with_files
from ..options import changed
from .function import kernel_address
from .function_call import pieces_of
from .pieces import file_of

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
    return kernel_address(target, CustomBackend, "Backend")


class CustomBackend:
    """A user's backend, held to the contract: a run counts as sent, and its events are JSON."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self.refuses_file = getattr(backend, "refuses_file", None)

    def run(self, request: Request) -> Iterator[ev.Event]:
        is_checked = False

        def start() -> Any:
            nonlocal is_checked
            events = self._backend.run(_private_copy(request))
            is_checked = isinstance(events, AsyncIterable)
            return _checked_as_yielded(events) if is_checked else events

        yield ev.Sending()
        for event in pieces_of(start, request):
            yield from (event,) if is_checked else _checked(event)


class _Copies(Sequence[TurnState]):
    """Turns that are each copied when first read, since most backends read few of them."""

    def __init__(self, shared: Sequence[TurnState]) -> None:
        self.shared = shared
        self._copy = functools.cache(lambda at: copy.deepcopy(shared[at]))

    def __len__(self) -> int:
        return len(self.shared)

    def __getitem__(self, at: Any) -> Any:
        chosen = range(len(self))[at]
        return tuple(map(self._copy, chosen)) if isinstance(at, slice) else self._copy(chosen)


class _PrivateRequest(Request):
    """A request whose `messages`, which are new anyway, need no copies of the turns."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        shared = getattr(self.earlier, "shared", self.earlier)
        return dataclasses.replace(Request(**vars(self)), earlier=shared).messages


def _private_copy(request: Request) -> Request:
    """Arguments and state are plain dicts and lists, which the log shares."""
    turn, state, inputs = copy.deepcopy(
        (request.turn, request.state, request.options["custom_inputs"])
    )
    options = changed(request.options, custom_inputs=inputs)
    earlier = _Copies(request.earlier)
    own = _PrivateRequest(**vars(request))
    return dataclasses.replace(own, turn=turn, earlier=earlier, state=state, options=options)


async def _checked_as_yielded(events: AsyncIterable[Any]) -> AsyncIterator[ev.Event]:
    """An async generator runs ahead of the turn's thread, and may change what it has yielded."""
    async for event in events:
        for each in _checked(event):
            yield each


def _checked(given: Any) -> Sequence[ev.Event]:
    """The events for what the backend yielded, which may be a file or have some in its result."""
    is_delta = type(given) is ev.TextDelta and type(given.text) is str
    if is_delta and (given.id is None or type(given.id) is str):
        return (given,)
    if type(given) is ev.Sending:
        return ()
    if file := file_of(given):
        return file_events.produced(file)
    if type(given) is ev.ToolReturned and (found := split_files(given.output))[1]:
        event = cast(ev.ToolReturned, _copied(msgspec.structs.replace(given, output=found[0])))
        return with_files(event, found[1])
    return (_copied(given),)


def _copied(event: Any) -> ev.Event:
    """A copy of the event as a saved file would give it back."""
    try:
        if not (kind := next((k for k in type(event).__mro__ if k in _AGENTS_EVENTS), None)):
            raise TypeError("it is not one of an agent's events")
        if isinstance(event, ev.ApprovalRequested) and not (
            event.allowed and set(event.allowed) <= set(DECISION_TYPES)
        ):
            raise ValueError(f"`allowed` must hold some of {', '.join(DECISION_TYPES)}")
        fields = json.loads(json.dumps(msgspec.to_builtins(event)))
        fields |= {"type": kind.__struct_config__.tag, "key": "", "run": None, "files": []}
        return cast(ev.Event, msgspec.convert(fields, kind))
    except (TypeError, ValueError, RecursionError, msgspec.ValidationError) as error:
        raise RunFailed(
            f"The backend yielded {reprlib.repr(event)}: {error}. Yield events from "
            "agentwidget.events, such as TextDelta, with JSON in their fields; or a table, a "
            "figure or an image."
        ) from None
