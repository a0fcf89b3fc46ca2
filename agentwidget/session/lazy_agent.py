"""The session's agent, found on first use."""

from __future__ import annotations

import threading
from collections.abc import Callable

from ..backends.base import Address, Agent
from ..backends.options import Options
from ..backends.registry import connect
from ..forks import renew_in_children


class LazyAgent:
    """An agent that is looked up once, and again if an option comes to name another.

    A failed attempt is not remembered, so a retry can work.
    """

    def __init__(
        self, address: Address, options: Options, on_found: Callable[[], None] = lambda: None
    ) -> None:
        self._address = address
        self._options = options
        self._found: tuple[list[object], Agent] | None = None
        self._on_found = on_found
        self._is_closed = False
        self.after_fork()
        renew_in_children(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    @property
    def agent(self) -> Agent | None:
        found = self._found
        return found[1] if found and found[0] == self._name(self._options) else None

    def configure(self, options: Options) -> bool:
        """True if they name another agent. It does not wait for a lookup that is under way."""
        earlier, self._options = self._options, options
        return self._name(earlier) != self._name(options)

    def connect(self) -> Agent:
        while (agent := self.agent) is None:
            with self._lock:
                if self.agent is None:
                    options = self._options
                    self._found = self._name(options), connect(self._address, options)
            if self._is_closed:
                self.close()
            self._on_found()
        return agent

    def close(self) -> None:
        self._is_closed = True
        self._on_found = lambda: None  # It refers back to the session.
        if self._found:
            self._found[1].close()

    def _name(self, options: Options) -> list[object]:
        return [options.get(name) for name in self._address.named_by]
