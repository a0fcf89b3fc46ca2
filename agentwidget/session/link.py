"""The session's agent, found on first use and never on the caller's thread."""

from __future__ import annotations

import threading
from typing import Any

from ..backends.base import Agent
from ..backends.connect import connect
from ..backends.options import Options
from ..workspace.targets import Target


class Link:
    """A failed attempt is not remembered, so a retry finds an agent that has come up since."""

    def __init__(self, target: Target | Any, options: Options) -> None:
        self.target = target
        self.agent: Agent | None = None
        self._options = options
        self._lock = threading.Lock()

    def connect(self) -> Agent:
        with self._lock:
            if self.agent is None:
                self.agent = connect(self.target, self._options)
            return self.agent

    def close(self) -> None:
        if self.agent:
            self.agent.close()
