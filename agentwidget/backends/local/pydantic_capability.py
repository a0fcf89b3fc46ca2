"""What we add to a Pydantic AI run: a look at each tool, and a stream from any model."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any


def capability(around_tool: Callable[..., Awaitable[Any]]) -> Any:
    ours = _capability_class()()
    ours.around_tool = around_tool
    return ours


@functools.cache
def _capability_class() -> Any:
    from pydantic_ai.capabilities import AbstractCapability

    class AgentWidget(AbstractCapability):  # type: ignore[misc]
        """A capability with two hooks. The library's `Hooks` would also wrap every event."""

        around_tool: Callable[..., Awaitable[Any]]

        async def before_model_request(self, _: Any, request_context: Any) -> Any:
            return _with_streaming_model(request_context)

        async def wrap_tool_execute(self, context: Any, **call: Any) -> Any:
            return await self.around_tool(context, **call)

    return AgentWidget


def _with_streaming_model(request: Any) -> Any:
    from pydantic_ai import models

    if _can_stream(request.model) or not hasattr(models, "CompletedStreamedResponse"):
        return request
    return dataclasses.replace(request, model=_whole_model_class()(request.model))


@functools.cache
def _whole_model_class() -> Any:
    from pydantic_ai.models import CompletedStreamedResponse
    from pydantic_ai.models.wrapper import WrapperModel

    class Whole(WrapperModel):  # type: ignore[misc]
        """A model whose stream is its one whole answer."""

        @contextlib.asynccontextmanager
        async def request_stream(
            self, messages: Any, settings: Any, parameters: Any, *_: Any, **__: Any
        ) -> AsyncIterator[Any]:
            response = await self.request(messages, settings, parameters)
            yield CompletedStreamedResponse(
                response, model_request_parameters=parameters, replay_events=True
            )

    return Whole


def _can_stream(model: Any) -> bool:
    from pydantic_ai.models import Model

    if inner := getattr(model, "models", None) or getattr(model, "wrapped", None):
        return all(map(_can_stream, inner if isinstance(inner, list) else [inner]))
    has_method = type(model).request_stream is not Model.request_stream
    return has_method and getattr(model, "stream_function", True) is not None
