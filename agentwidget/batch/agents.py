"""The agents that a batch's rows talk to."""

from __future__ import annotations

from ..backends.base import Address, Agent
from ..backends.options import Options
from ..session.lazy_agent import LazyAgent


class Agents:
    """One for all the rows, unless they sign in differently or name different models.

    Attributes:
        named_by: The options that make that difference.
    """

    def __init__(self, address: Address) -> None:
        self.named_by = ("headers", "profile", *address.named_by)
        self._address = address
        self._known: dict[tuple[object, ...], LazyAgent] = {}

    def connect(self, options: Options) -> Agent:
        values = map(options.get, self.named_by)
        name = tuple([frozenset(v.items()) if isinstance(v, dict) else v for v in values])
        if name not in self._known:
            self._known.setdefault(name, LazyAgent(self._address, options))
        return self._known[name].connect()

    def close(self) -> None:
        for agent in list(self._known.values()):
            agent.close()
