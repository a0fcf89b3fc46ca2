"""The built-in demo: a scripted support agent with real tools, and no network."""

__lazy_modules__ = ["agentwidget.backends.demo.script"]

from ..base import Address, Agent
from .script import SUGGESTIONS, DemoBackend


def locate(target: object) -> Address | None:
    is_demo = isinstance(target, str) and target.strip() == "demo"
    return Address("demo", lambda _: _agent()) if is_demo else None


def _agent() -> Agent:
    return Agent(
        backend=DemoBackend(),
        name="Support demo",
        kind="Scripted, no model",
        intro=(
            "A scripted support agent with real tools on an in-memory shop. Lookups just run; "
            "a refund waits for your approval. It also draws charts, and answers from a table "
            "that you attach."
        ),
        suggestions=SUGGESTIONS,
        refuses_file=lambda _: None,
    )
