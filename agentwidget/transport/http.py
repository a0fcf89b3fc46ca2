"""Requests to one server. Redirects are never followed, so credentials stay with it."""

from __future__ import annotations

import contextlib
import email.utils
import itertools
import json
import logging
import re
import time
import weakref
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import httpx

from ..conversation.errors import AgentError, RequestError, SignInError
from .connection import Connection
from .credentials import Credentials
from .exchange import Exchange
from .failures import error_code, error_text, status_failure
from .reply import Reply
from .run_context import RunContext
from .secret_names import MAY_BE_SECRET

_log = logging.getLogger("agentwidget")

CONNECT_S = 4.0
QUICK_S = 10.0
_BUSY_TRIES = 5
_LONGEST_RETRY_AFTER_S = 120.0
_WAKING_S = 600.0
_WAKING = re.compile(r"scal\w+ (up )?from zero|scaled to zero|waking", re.IGNORECASE)
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)


class Http:
    """A server at `base`, which errors call `subject`. Safe to share between threads."""

    def __init__(
        self,
        base: str,
        credentials: Credentials,
        subject: str,
        params: Mapping[str, str] | None = None,
    ) -> None:
        self.base = base
        self.subject = subject
        self._credentials = credentials
        self._params = dict(params or {})
        self._idle: list[Connection] = []
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        _close_all(self._idle)

    def get(self, path: str, context: RunContext | None = None, **options: Any) -> Any:
        return self.call("GET", path, context, **options)

    def call(
        self, method: str, path: str, context: RunContext | None = None, **options: Any
    ) -> Any:
        """The body of a request that should be answered quickly."""
        with self.open(
            method, path, context or RunContext(), **{"idle": QUICK_S, **options}
        ) as reply:
            return reply.body()

    @contextlib.contextmanager
    def open(
        self,
        method: str,
        path: str,
        context: RunContext,
        *,
        body: Any = None,
        form: Mapping[str, str] | None = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        idle: float | None = None,
        any_status: bool = False,
    ) -> Iterator[Reply]:
        """A successful reply. The request is sent again only if it was plainly turned away.

        `idle` is how long the server may be silent; `any_status` also passes error replies on.
        """
        request: dict[str, Any] = {
            "params": {**self._params, **(params or {})},
            "data": form,
            "timeout": httpx.Timeout(None, connect=CONNECT_S, read=idle),
        }
        extra = dict(headers or {})
        if body is not None:
            request["content"] = json.dumps(body, separators=(",", ":"))
            extra["Content-Type"] = "application/json"
        url = self.base + path + (f"?{urlencode(params)}" if params else "")
        refreshed, began = False, time.monotonic()
        is_first, context.has_sent = not context.has_sent, True
        for attempt in itertools.count():
            exchange = Exchange(method, url, extra, body)
            context.observe(exchange)
            with self._send(path, context, exchange, request) as reply:
                status = exchange.status = reply.status
                _log.info("%s %s%s -> %d", method, self.base, path, status)
                if status < 300 and not reply.is_page:
                    context.report(None)
                    yield reply
                    return
                turned_away = status < 400 or status in (401, 403)
                if any_status and not turned_away:
                    yield reply
                    return
                content = reply.body()
            if turned_away and not error_code(content):
                if refreshed or not self._credentials.refresh():
                    raise SignInError(self._credentials.refusal(status), status=status)
                refreshed = True
                continue
            asked = _retry_after(reply.headers.get("retry-after"))
            pause = _pause(status, asked, content, attempt, time.monotonic() - began)
            if pause is None:
                raise status_failure(self.subject, status, content, asked)
            context.nothing_arrived = is_first
            context.report(pause[1], is_rate_limit=status == 429)
            context.sleep(pause[0])
            context.nothing_arrived = False

    @contextlib.contextmanager
    def _send(
        self, path: str, context: RunContext, exchange: Exchange, request: dict[str, Any]
    ) -> Iterator[Reply]:
        signed = self._credentials.headers()
        headers = httpx.Headers(exchange.headers)
        headers.update(signed)
        secrets = _secrets({**self._params, **signed})
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection()
        try:
            with (
                context.interruptible(connection.hang_up),
                connection.client.stream(
                    exchange.method,
                    self.base + path,
                    headers=headers,
                    extensions={"trace": connection.trace},
                    **request,
                ) as response,
            ):
                yield Reply(response, secrets, connection.hang_up, exchange.heard)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            _log.info("%s %s%s -> %s", exchange.method, self.base, path, type(error).__name__)
            context.check()
            raise self._broken(error) from None
        finally:
            if connection.cut or context.stopped:
                connection.client.close()
            else:
                self._idle.append(connection)

    def _broken(self, error: Exception) -> AgentError:
        if isinstance(error, httpx.LocalProtocolError | httpx.InvalidURL):
            # Their text quotes the offending header, which may be a credential.
            return RequestError(
                f"A header or the address for {self.subject} is not valid HTTP. Look for a "
                "line break or a stray space in it.",
                unsent=True,
            )
        cause = str(error).rstrip(".") or type(error).__name__
        if isinstance(error, _NEVER_LEFT):
            unreachable = RequestError(
                f"Cannot reach {self.subject}: {cause}. Check the address, and that the "
                "server is running.",
                transient=True,
                unsent=True,
            )
            unreachable.server_down = "refused" in cause
            return unreachable
        return RequestError(f"The connection to {self.subject} broke: {cause}.", transient=True)


def _close_all(lines: list[Connection]) -> None:
    with contextlib.suppress(IndexError):
        while True:
            lines.pop().client.close()


def _secrets(headers: Mapping[str, str]) -> list[str]:
    values = (v.split(" ")[-1] for name, v in headers.items() if MAY_BE_SECRET.search(name))
    return [value for value in values if len(value) >= 12]


def _pause(
    status: int, asked: float | None, body: Any, attempt: int, waited: float
) -> tuple[float, str] | None:
    """How long to wait before asking again, and why; None if the request must not be repeated."""
    backoff = min(0.5 * 2.0**attempt, 5.0) if asked is None else asked
    if status == 503 and _WAKING.search(error_text(body)) and waited + backoff < _WAKING_S:
        return max(backoff, 0.1), "Waking the endpoint"
    # A bare 503 may come from a proxy that lost the agent halfway through its run.
    busy = status == 429 or (status == 503 and asked is not None)
    if busy and attempt < _BUSY_TRIES - 1 and backoff <= _LONGEST_RETRY_AFTER_S:
        return backoff, "Rate limited, waiting" if status == 429 else "Server busy, waiting"
    return None


def _retry_after(value: str | None) -> float | None:
    if value is None:
        return None
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    with contextlib.suppress(ValueError, OverflowError):
        return max(0.0, email.utils.parsedate_to_datetime(value).timestamp() - time.time())
    return None
