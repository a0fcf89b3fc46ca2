"""One reusable connection that another thread can cut."""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import ssl
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import httpx

from ..conversation.errors import RequestError
from ..private_api import transport_for

# Below the 5 s after which uvicorn closes an idle connection. A POST that met the closing
# connection could not be told from one that reached the agent.
KEEP_IDLE_S = 2.0
_PROBE_AFTER_S = 30
_parsed = functools.lru_cache(maxsize=256)(httpx.URL)


@functools.cache
def tls() -> ssl.SSLContext:
    """Also trusts the bundle that the SDK and MLflow take from `requests`, which httpx ignores."""
    context = httpx.create_ssl_context()
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        with contextlib.suppress(OSError):  # A server that needs it is then refused.
            kind = "capath" if Path(bundle).is_dir() else "cafile"
            context.load_verify_locations(**{kind: bundle})
    return context


class Connection:
    """One connection. It has an httpx client of its own, as a pool hides a request's socket.

    The client only chooses the proxy and the default headers. Requests go straight to its
    transport: `Client.send` costs half as much again, and logs each query, which may hold a key.
    """

    def __init__(self) -> None:
        limits = httpx.Limits(keepalive_expiry=KEEP_IDLE_S)
        try:
            self._client = httpx.Client(
                verify=tls(), limits=limits, headers={"Accept-Encoding": "gzip"}
            )
        except (ImportError, ValueError, httpx.InvalidURL):  # Their text may quote a password.
            raise RequestError(
                "httpx cannot use the proxy settings. Check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and "
                'NO_PROXY: it takes no IPv6 ranges, and needs "httpx[socks]" for socks5://.',
                unsent=True,
            ) from None
        self._headers = [(name.decode(), text.decode()) for name, text in self._client.headers.raw]
        self._socket: socket.socket | None = None
        self.cut = False

    def send(
        self,
        method: str,
        address: str,
        headers: Iterable[tuple[str, str]],
        content: bytes,
        timeout: Mapping[str, float | None],
    ) -> httpx.Response:
        """The response, with its body unread. Of two headers with one name, the later counts."""
        url, cookies = _parsed(address), self._client.cookies
        length = [] if method == "GET" else [("Content-Length", str(len(content)))]
        pairs = [("Host", url.netloc.decode()), *self._headers, *length, *headers]
        request = httpx.Request(
            method,
            url,
            headers=list({pair[0].lower(): pair for pair in pairs}.values()),
            cookies=cookies,
            stream=httpx.ByteStream(content),
            extensions={"timeout": timeout, "trace": self._trace},
        )
        response: httpx.Response = transport_for(self._client, url).handle_request(request)
        if "set-cookie" in response.headers:  # A load balancer may keep us on one replica by it.
            response.request = request
            cookies.extract_cookies(response)
        return response

    def close(self) -> None:
        self._client.close()

    def _trace(self, step: str, info: dict[str, Any]) -> None:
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
