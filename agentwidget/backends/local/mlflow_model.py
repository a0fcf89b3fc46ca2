"""Takes MLflow's three agent interfaces, as objects or as `mlflow.pyfunc.load_model` gives them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from ...conversation import events as ev
from ...private_api import model_context
from ..base import Address, Request
from ..formats.file_limits import ANY_FILE, TEXT_ONLY
from ..formats.wire_format import FORMATS
from .function import kernel_address, unwrapped
from .function_call import call_agent

_PROTOCOL_BY_INTERFACE = {"ResponsesAgent": "responses", "ChatAgent": "chat", "ChatModel": "chat"}


def locate(target: object) -> Address | None:
    """MLflow's classes are told by name, so that it need not be imported."""
    model = unwrapped(target)
    names = (base.__name__ for base in type(model).__mro__ if base.__module__.startswith("mlflow."))
    if not (kind := next((name for name in names if name in _PROTOCOL_BY_INTERFACE), None)):
        return None
    return kernel_address(model, lambda _: ModelBackend(target, kind), kind, ("stream", "wait"))


class ModelBackend:
    """A backend that calls a model's `predict_stream`, or its `predict`."""

    def __init__(self, model: Any, interface: str) -> None:
        self._model = unwrapped(model)
        self._context = model_context(model)
        self._interface = interface
        self._format = FORMATS[_PROTOCOL_BY_INTERFACE[interface]]
        takes_parts = interface == "ResponsesAgent" or (interface == "ChatModel" and _has_parts())
        self._files = ANY_FILE if takes_parts else TEXT_ONLY
        self.refuses_file = self._files.refusal

    def run(self, request: Request) -> Iterator[ev.Output]:
        request = self._files.fitted(request)
        return call_agent(lambda: self._predict(request), request)

    def _predict(self, request: Request) -> Any:
        body = self._format.body(request, with_context=self._interface != "ChatModel")
        owner = next(c for c in type(self._model).__mro__ if "predict_stream" in vars(c))
        streams = request.options["mode"] != "wait" and not owner.__module__.startswith("mlflow.")
        predict = self._model.predict_stream if streams else self._model.predict
        if self._interface != "ChatModel":
            return predict(body)
        from mlflow.types.llm import ChatMessage, ChatParams

        messages = [ChatMessage.from_dict(message) for message in body.pop("messages")]
        context = [self._context] if len(inspect.signature(predict).parameters) > 2 else []
        return predict(*context, messages, ChatParams.from_dict(body))


def _has_parts() -> bool:
    """Whether a ChatModel's message may have parts, which older releases of MLflow refuse."""
    from mlflow.types.llm import ChatMessage

    return "list" in str(ChatMessage.__dataclass_fields__["content"].type).lower()
