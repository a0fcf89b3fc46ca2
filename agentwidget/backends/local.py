"""Agents that live in the kernel: functions, and MLflow's three agent interfaces."""

from __future__ import annotations

import inspect
import json
import reprlib
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

from ..conversation import events as ev
from ..conversation.errors import AgentError, RunFailed, UsageError
from ..transport.control import Stopped
from ..transport.failures import run_failure
from .awaiting import awaited
from .base import Request
from .fields import has_riders
from .formats import FORMATS, Reader
from .history import approval_items, plain_messages

_WHOLE = (str, bytes, dict)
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
        return _call(lambda: self._function(messages), FORMATS["responses"].reader(), request)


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
            yield from _call(lambda: self._predict(request), self._format.reader(), request)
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


def _call(agent: Callable[[], Any], reader: Reader, request: Request) -> Iterator[ev.Event]:
    yield ev.Sending()
    try:
        with closing(_pieces(agent(), request)) as pieces:
            for piece in pieces:
                yield from _read(piece, reader)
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
    if reader.error:
        raise run_failure(reader.error)


def _pieces(result: Any, request: Request) -> Generator[Any, None, None]:
    if inspect.isawaitable(result):
        (result,) = awaited(_once(result), request.control)
    if hasattr(result, "__aiter__"):
        yield from awaited(result, request.control)
    elif isinstance(result, Iterable) and not (isinstance(result, _WHOLE) or _dumper(result)):
        yield from result
    elif result is None:
        raise _not_an_answer(result)
    else:
        yield result


async def _once(awaitable: Awaitable[Any]) -> AsyncIterator[Any]:
    yield await awaitable


def _dumper(piece: Any) -> Callable[[], Any] | None:
    if hasattr(piece, "model_dump"):
        return lambda: piece.model_dump(mode="json", exclude_none=True)
    return getattr(piece, "to_dict", None)


def _read(piece: Any, reader: Reader) -> Iterable[ev.Event]:
    if isinstance(piece, str):
        return reader.frame({"type": "response.output_text.delta", "delta": piece})
    if piece is None:
        return ()
    data = dump() if (dump := _dumper(piece)) else piece
    if not isinstance(data, dict):
        raise _not_an_answer(piece)
    data = json.loads(json.dumps(data, default=str))
    if "role" in data:
        return reader.answer({"output": [data]})
    if "type" not in data and reader.is_answer(data):
        return reader.answer(data)
    if data.keys().isdisjoint(("type", "delta")) and not has_riders(data):
        raise _not_an_answer(piece)
    return reader.frame(data)


def _not_an_answer(piece: Any) -> RunFailed:
    return RunFailed(
        f"The agent gave {reprlib.repr(piece)}, which is not an answer. Return a string, or "
        "yield strings or Responses events."
    )
