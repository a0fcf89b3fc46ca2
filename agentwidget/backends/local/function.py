"""Takes a function from messages to an answer. Other agents in the kernel get a like address."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.backends.local.function_call"]

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ..base import Address, Agent, Backend, TraceLocation
from ..options import Mode
from .function_call import FunctionBackend
from .trace_watch import TraceWatch


def locate(target: object) -> Address | None:
    if not callable(function := unwrapped(target)):
        return None
    # The lambda keeps the import lazy.
    return kernel_address(function, lambda own: FunctionBackend(own), "Function")


def kernel_address(
    target: object,
    backend_for: Callable[[Any], Backend],
    kind: str,
    modes: Sequence[Mode] = ("stream",),
    name: str | None = None,
) -> Address:
    """The backend is made on connecting, so its code loads in neither the cell nor a turn.

    It takes any file, unless it has a `refuses_file`.
    """
    label = name or str(getattr(target, "__name__", type(target).__name__))

    @functools.cache
    def agent() -> Agent:
        backend = backend_for(target)
        return Agent(
            backend=TraceWatch(backend),
            name=label,
            kind=f"{kind} in this kernel",
            modes=modes,
            traces=TraceLocation(),
            refuses_file=getattr(backend, "refuses_file", None) or (lambda _: None),
        )

    return Address(label, lambda _: agent(), target, in_kernel=True)


def is_a(target: object, package: str, name: str) -> bool:
    """`isinstance` by name, so that no framework is imported to find that it is not in use."""
    kinds = type(target).__mro__
    return any(k.__name__ == name and k.__module__.partition(".")[0] == package for k in kinds)


def unwrapped(target: Any) -> Any:
    """The object to call, which `mlflow.pyfunc.load_model` puts inside a model of its own."""
    if hasattr(target, "get_raw_model"):
        with suppress(NotImplementedError):
            return target.get_raw_model()
    return target
