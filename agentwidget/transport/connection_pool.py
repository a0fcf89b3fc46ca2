"""The idle connections of the whole process: few, and not for long."""

from __future__ import annotations

from functools import partial

from ..forks import renew_in_children
from .connection import KEEP_IDLE_S, Connection
from .watchdog import watchdog

MOST_IDLE = 64


class ConnectionPool:
    """Idle connections, each for one owner. Whoever pops one has it, so there is no lock."""

    def __init__(self) -> None:
        self._owners: dict[Connection, object] = {}
        renew_in_children(self)

    def take(self, owner: object) -> Connection:
        for connection, its in reversed(self._owners.copy().items()):
            if its is owner and self._owners.pop(connection, None):
                watchdog.forget(connection)
                return connection
        return Connection()

    def put(self, owner: object, connection: Connection) -> None:
        watchdog.watch(connection, KEEP_IDLE_S, partial(self._close, connection))
        self._owners[connection] = owner
        self._drop(list(self._owners)[:-MOST_IDLE])

    def close(self, owner: object) -> None:
        self._drop([connection for connection, its in self._owners.copy().items() if its is owner])

    def after_fork(self) -> None:
        """Two processes on one connection would read each other's answers."""
        for connection in list(self._owners):
            self._close(connection)

    def _drop(self, connections: list[Connection]) -> None:
        for connection in connections:
            if self._close(connection):
                watchdog.forget(connection)

    def _close(self, connection: Connection) -> bool:
        if is_idle := self._owners.pop(connection, None) is not None:
            connection.close()
        return is_idle


pool = ConnectionPool()
