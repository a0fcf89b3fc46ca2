"""AgentChat with default settings, on an async generator or on the reply server's URL."""

import os
from collections.abc import AsyncIterator

import workload

from agentwidget import AgentChat


def reply(messages: list[dict[str, str]]) -> AsyncIterator[str]:
    return workload.stream(messages[-1]["content"])


def make() -> AgentChat:
    target = os.environ.get("BENCH_AGENT_URL") or reply
    return AgentChat(target, history=workload.history(), placeholder="bench-input")
