"""Calls a function, or any other agent in the kernel, and reads what it returns or yields."""

from __future__ import annotations

import copy
import inspect
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import AgentError, RunFailed
from ...transport.run_context import Stopped
from ..base import Request
from ..formats.history import function_messages
from .async_bridge import awaited
from .pieces import PieceReader, is_whole, not_an_answer


@dataclass(frozen=True)
class Context:
    """What a function with a parameter named `context` is told about its conversation."""

    session_id: str
    actor: str | None
    custom_inputs: dict[str, Any] = field(repr=False)


class FunctionBackend:
    """A backend that calls a function with the conversation's messages."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._names: list[str] = []
        with suppress(ValueError):  # Some built-in functions have no signature.
            self._names += inspect.signature(function).parameters

    def run(self, request: Request) -> Iterator[ev.Output]:
        return call_agent(partial(self._call, request), request)

    def _call(self, request: Request) -> Any:
        messages = function_messages(request)
        if "context" not in self._names or self._names == ["context"]:
            return self._function(messages)
        inputs = copy.deepcopy(request.options["custom_inputs"] or {})
        context = Context(request.session_id, request.actor, inputs)
        if self._names[0] == "context":
            return self._function(context, messages)
        return self._function(messages, context=context)


def call_agent(agent: Callable[[], Any], request: Request) -> Iterator[ev.Output]:
    reader = PieceReader()
    yield ev.Sending()
    try:
        with closing(pieces_of(agent, request)) as pieces:
            for piece in pieces:
                request.context.check()  # A piece may give no event, and Stop must end it too.
                yield from reader.read(piece)
    except RunFailed:
        yield from reader.flush()
        raise
    yield from reader.flush()
    if reader.failure:
        raise reader.failure


def pieces_of(agent: Callable[[], Any], request: Request) -> Generator[Any, None, None]:
    """What the agent returns or yields, whether it is plain or async."""
    with agent_errors():
        result = agent()
        if inspect.isawaitable(result):
            (result,) = awaited(_once(result), request.context)
        if hasattr(result, "__aiter__"):
            yield from awaited(result, request.context)
        elif isinstance(result, Iterable) and not is_whole(result):
            yield from result
        elif result is None:
            raise not_an_answer(result)
        else:
            yield result


@contextmanager
def agent_errors(passed: type[AgentError] = RunFailed) -> Iterator[None]:
    """Words an error as a fault in the agent's code, unless it is of the kind that is `passed`."""
    try:
        yield
    except (Stopped, passed):
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise RunFailed(
            f"The agent raised {type(error).__name__}: {error} (in {place.name}, line "
            f"{place.lineno}). Fix it and retry; `session.ask` shows the whole traceback."
        ) from error


async def _once(awaitable: Awaitable[Any]) -> AsyncIterator[Any]:
    yield await awaitable
