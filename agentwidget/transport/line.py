"""One reusable connection that another thread can cut."""

from __future__ import annotations

import contextlib
import functools
import socket
import ssl
from typing import Any

import httpx

# Below the 5 s after which uvicorn closes an idle connection. A POST that met the closing
# connection could not be told from one that reached the agent.
_KEEP_IDLE_S = 2.0
_PROBE_AFTER_S = 30


@functools.cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


class Line:
    """An httpx client of its own, because a shared pool does not reveal a request's socket."""

    def __init__(self) -> None:
        limits = httpx.Limits(keepalive_expiry=_KEEP_IDLE_S)
        self.client = httpx.Client(verify=_tls(), limits=limits)
        self._socket: socket.socket | None = None
        self.cut = False

    def trace(self, step: str, info: dict[str, Any]) -> None:
        """The callback for httpcore's `trace` extension."""
        if step.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = opened = info["return_value"].get_extra_info("socket")
            # Streams have no read timeout, so TCP has to notice a peer that has vanished.
            opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if hasattr(socket, "TCP_KEEPIDLE"):
                opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _PROBE_AFTER_S)
            if self.cut:
                self.hang_up()

    def hang_up(self) -> None:
        """Wake a blocked read. Closing the socket would not."""
        self.cut = True
        if self._socket is not None:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
