"""The session's agent, found on first use."""

from __future__ import annotations

import threading

from ..backends.base import Address, Agent
from ..backends.options import Options
from ..backends.registry import connect


class LazyAgent:
    """An agent that is looked up once. A failed attempt is not remembered, so a retry can work."""

    def __init__(self, address: Address, options: Options) -> None:
        self.agent: Agent | None = None
        self._address = address
        self._options = options
        self._lock = threading.Lock()

    def connect(self) -> Agent:
        with self._lock:
            self.agent = self.agent or connect(self._address, self._options)
            return self.agent

    def close(self) -> None:
        if self.agent:
            self.agent.close()
