"""Turns a target into an agent. Whatever needs httpx or the SDK is imported only here."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..workspace.targets import Target, parse_target
from .base import Agent
from .options import Options

if TYPE_CHECKING:
    from ..workspace.traces import TraceStore


def checked_target(target: Any) -> Target | Any:
    """What `connect` takes. A parsed `Target`, or an `Agent` that was found, passes as it is."""
    if isinstance(target, str):
        return parse_target(target)
    if isinstance(target, Target | Agent):
        return target
    from .local import require_agent

    require_agent(target)
    return target


def connect(target: Target | Any, options: Options) -> Agent:
    if isinstance(target, Agent):
        return target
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
    if isinstance(target, Agent):
        return target.name
    from .local import unwrapped

    agent = unwrapped(target)
    return str(getattr(agent, "__name__", type(agent).__name__))


def _in_kernel(target: Any, options: Options) -> Agent:
    from .local import FunctionBackend, ModelBackend, interface_of, unwrapped

    def open_traces() -> TraceStore | None:
        from .remote import trace_store

        return trace_store(options, None)

    agent = unwrapped(target)
    interface = interface_of(agent)
    return Agent(
        backend=ModelBackend(target, interface) if interface else FunctionBackend(agent),
        name=label_of(agent),
        kind=f"{interface or 'Function'} in this kernel",
        modes=("stream", "wait") if interface else ("stream",),
        open_traces=open_traces,
    )
