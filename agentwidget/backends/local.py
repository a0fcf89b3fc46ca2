"""Agents that live in the kernel: functions, and MLflow's three agent interfaces."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from ..conversation import events as ev
from ..conversation.errors import AgentError, RunFailed, UsageError
from ..transport.control import Stopped
from .async_bridge import awaited
from .base import Request
from .formats.history import approval_items, plain_messages
from .formats.wire_format import FORMATS
from .pieces import PieceReader, is_whole, not_an_answer

_INTERFACES = {"ResponsesAgent": "responses", "ChatAgent": "chat", "ChatModel": "chat"}


def interface_of(agent: Any) -> str | None:
    """The MLflow class that the agent extends, told without importing MLflow."""
    ours = (c.__name__ for c in type(agent).__mro__ if c.__module__.startswith("mlflow."))
    return next((name for name in ours if name in _INTERFACES), None)


def unwrapped(target: Any) -> Any:
    """The object to call, which `mlflow.pyfunc.load_model` puts inside a model of its own."""
    if hasattr(target, "get_raw_model"):
        with suppress(NotImplementedError):
            return target.get_raw_model()
    return target


def require_agent(target: Any) -> None:
    if inspect.isclass(target):
        raise UsageError(f"{target.__name__} is a class. Pass an instance: {target.__name__}().")
    target = unwrapped(target)
    if not interface_of(target) and not callable(target):
        raise UsageError(
            f"A {type(target).__name__} is not a target. Pass a name, a URL, a function, or an "
            "MLflow ResponsesAgent, ChatAgent or ChatModel."
        )


class FunctionBackend:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def run(self, request: Request) -> Iterator[ev.Event]:
        messages = plain_messages(request) + approval_items(request)
        return _call(lambda: self._function(messages), request)


class ModelBackend:
    def __init__(self, model: Any, interface: str) -> None:
        self._model = unwrapped(model)
        # A loaded ChatModel is given its artifacts and settings with each call.
        self._context = getattr(getattr(model, "_model_impl", None), "context", None)
        self._interface = interface
        self._format = FORMATS[_INTERFACES[interface]]

    def run(self, request: Request) -> Iterator[ev.Event]:
        import mlflow

        before = mlflow.get_last_active_trace_id(thread_local=True)
        failure = None
        try:
            yield from _call(lambda: self._predict(request), request)
        except AgentError as error:
            failure = error
        trace_id = mlflow.get_last_active_trace_id(thread_local=True)
        if trace_id and trace_id != before:
            yield ev.Traced(trace_id)
        if failure:
            raise failure

    def _predict(self, request: Request) -> Any:
        body = self._format.body(request, with_context=self._interface != "ChatModel")
        owner = next(c for c in type(self._model).__mro__ if "predict_stream" in vars(c))
        streams = request.options.mode != "wait" and not owner.__module__.startswith("mlflow.")
        predict = self._model.predict_stream if streams else self._model.predict
        if self._interface != "ChatModel":
            return predict(body)
        from mlflow.types.llm import ChatMessage, ChatParams

        messages = [ChatMessage.from_dict(message) for message in body.pop("messages")]
        context = [self._context] if len(inspect.signature(predict).parameters) > 2 else []
        return predict(*context, messages, ChatParams.from_dict(body))


def _call(agent: Callable[[], Any], request: Request) -> Iterator[ev.Event]:
    reader = PieceReader()
    yield ev.Sending()
    try:
        with closing(_pieces(agent(), request)) as pieces:
            for piece in pieces:
                yield from reader.read(piece)
    except (Stopped, RunFailed):
        raise
    except Exception as error:
        yield from reader.flush()
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise RunFailed(
            f"The agent raised {type(error).__name__}: {error} (in {place.name}, line "
            f"{place.lineno}). Fix it and retry; `session.ask` shows the whole traceback."
        ) from error
    yield from reader.flush()
    if reader.failure:
        raise reader.failure


def _pieces(result: Any, request: Request) -> Generator[Any, None, None]:
    if inspect.isawaitable(result):
        (result,) = awaited(_once(result), request.control)
    if hasattr(result, "__aiter__"):
        yield from awaited(result, request.control)
    elif isinstance(result, Iterable) and not is_whole(result):
        yield from result
    elif result is None:
        raise not_an_answer(result)
    else:
        yield result


async def _once(awaitable: Awaitable[Any]) -> AsyncIterator[Any]:
    yield await awaitable
