"""The built-in demo: a scripted support agent with real tools, and no network."""

from ..base import Agent
from .script import SUGGESTIONS, DemoBackend


def demo_agent() -> Agent:
    return Agent(
        backend=DemoBackend(),
        name="Support demo",
        kind="Scripted, no model",
        intro=(
            "A scripted support agent with real tools on an in-memory shop. Lookups just run; "
            "a refund waits for your approval."
        ),
        suggestions=SUGGESTIONS,
    )
