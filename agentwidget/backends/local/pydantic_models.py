"""Lets a Pydantic AI model that cannot stream answer in one piece."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import AsyncIterator
from typing import Any


async def with_streaming_model(_: Any, request: Any) -> Any:
    """The hook that is called before each request to a model."""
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
