"""Turns a target into an agent. Whatever needs httpx or the SDK is imported only here."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..workspace.targets import Target
from .base import Agent
from .options import Options

if TYPE_CHECKING:
    from ..workspace.traces import TraceStore


def connect(target: Target | Any, options: Options) -> Agent:
    if not isinstance(target, Target):
        return _in_kernel(target, options)
    if target.kind == "demo":
        from .demo import demo_agent

        return demo_agent()
    from .remote import remote_agent

    return remote_agent(target, options)


def label_of(target: Target | Any) -> str:
    if isinstance(target, Target):
        return target.label
    return str(getattr(target, "__name__", type(target).__name__))


def _in_kernel(agent: Any, options: Options) -> Agent:
    from .local import FunctionBackend, ModelBackend, interface_of

    def open_traces() -> TraceStore | None:
        from .remote import trace_store

        return trace_store(options, None)

    interface = interface_of(agent)
    return Agent(
        backend=ModelBackend(agent, interface) if interface else FunctionBackend(agent),
        name=label_of(agent),
        kind=f"{interface or 'Function'} in this kernel",
        modes=("stream", "wait") if interface else ("stream",),
        open_traces=open_traces,
    )
