"""Requests to one server. Redirects are never followed, so credentials stay with it."""

from __future__ import annotations

import contextlib
import email.utils
import itertools
import json
import logging
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

import httpx

from ..conversation.errors import AgentError, RequestError, SignInError
from .connection_pool import pool
from .credentials import Credentials
from .exchange import Exchange
from .failures import (
    Explain,
    agents_refusal,
    capitalized,
    cause_in,
    error_code,
    is_agents_own,
    status_failure,
)
from .reply import Reply
from .run_context import RunContext

_log = logging.getLogger("agentwidget")

CONNECT_S = 4.0
QUICK_S = 10.0
PROBE_PATH = "/api/invocations/probe"
"""A GET of it starts nothing, and an app's ingress admits tokens there."""
_BUSY_TRIES = 5
_LONGEST_RETRY_AFTER_S = 120.0
_WAKING_S = 600.0
_WAKING = re.compile(r"scal\w+ (up )?from zero|scaled to zero|waking", re.IGNORECASE)
_NEVER_LEFT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError)
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Http:
    """A server at `base`, which errors call `subject`. Safe to share between threads.

    `is_gateway` says that the platform sets every status there, and an agent none.
    `fault_advice` is the next step after a 5xx, where no agent's log would have the cause.
    `explain` sees each failure last, and may ask elsewhere for its cause.
    """

    def __init__(
        self,
        base: str,
        credentials: Credentials,
        subject: str,
        params: Mapping[str, str] | None = None,
        *,
        is_gateway: bool = False,
        fault_advice: str | None = None,
        explain: Explain = lambda error, _: error,
    ) -> None:
        self.base = base
        self.subject = subject
        self._credentials = credentials
        self._params = dict(params or {})
        self._is_gateway = is_gateway
        self._fault_advice = fault_advice
        self.explain = explain

    def close(self) -> None:
        pool.close(self)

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
        once: bool = False,
    ) -> Iterator[Reply]:
        """A successful reply. The request is sent again only if it was plainly turned away.

        `idle` is how long the server may be silent, and `any_status` also passes error replies on.
        `once` marks a request that runs an agent each time that it arrives.
        """
        extra, content = dict(headers or {}), b""
        if body is not None:
            content, extra["Content-Type"] = _encode(body).encode(), "application/json"
        elif form:
            content = urlencode(form).encode()
            extra["Content-Type"] = "application/x-www-form-urlencoded"
        url = self.base + path + (f"?{urlencode(params)}" if params else "")
        refreshed, began = False, time.monotonic()
        is_first = not context.has_sent
        context.has_sent |= method != "GET"
        may_be_agents = once and not self._is_gateway
        for attempt in itertools.count():
            exchange = Exchange(method, url, extra, body, len(content))
            signed = self._credentials.headers()
            context.observe(exchange)
            context.secrets.learn_request(signed, self._params)
            with self._send(path, context, exchange, signed, idle, params, content) as reply:
                status = reply.status
                if status < 300 and not reply.is_page:
                    context.report(None)
                    yield reply
                    return
                is_refusal = status < 400 or status in (401, 403)
                if any_status and not is_refusal:
                    yield reply
                    return
                answer = context.secrets.hide(reply.body())
            cause = cause_in(status, answer)
            if is_refusal and not error_code(answer):
                if may_be_agents and not self._was_barred(status, answer, context, signed):
                    with contextlib.suppress(AgentError):  # Its errors say that nothing was sent.
                        self._credentials.refresh()
                    advice = self._credentials.refusal(status, "")
                    raise agents_refusal(self.subject, status, answer, advice)
                if refreshed or not self._has_other_token(signed):
                    refusal = SignInError(self._credentials.refusal(status, cause), status=status)
                    raise self.explain(refusal, cause)
                refreshed = True
                continue
            asked = _retry_after(reply.headers.get("retry-after"))
            is_waking = status == 503 and not may_be_agents and _WAKING.search(cause)
            waited = time.monotonic() - began if is_waking else None
            if (pause := _pause(status, asked, attempt, waited)) is None:
                error = status_failure(
                    self.subject, status, answer, asked, may_be_agents, self._fault_advice
                )
                raise self.explain(error, cause) if isinstance(error, RequestError) else error
            context.nothing_arrived = is_first
            if status == 429:
                context.on_rate_limit()
            context.report(pause[1])
            context.sleep(pause[0])
            context.nothing_arrived = False

    def _has_other_token(self, refused: Mapping[str, str]) -> bool:
        self._credentials.refresh()
        return self._credentials.headers() != refused

    def _was_barred(
        self, status: int, answer: Any, context: RunContext, signed: Mapping[str, str]
    ) -> bool:
        """Whether a refusal came from before the agent, which could have passed one on itself.

        It did if the same credential meets the same refusal on a request that runs nothing.
        """
        if status in (302, 307, 308) or (status == 401 and not is_agents_own(status, answer)):
            return True
        probe = Exchange("GET", self.base + PROBE_PATH, {}, None)
        with (
            contextlib.suppress(AgentError),
            self._send(PROBE_PATH, context, probe, signed, CONNECT_S) as reply,
        ):
            # Any path of a chat page may answer with a page, so two pages prove nothing.
            is_same = reply.status == status != 200
            return is_same and context.secrets.hide(reply.body()) == answer
        return False

    @contextlib.contextmanager
    def _send(
        self,
        path: str,
        context: RunContext,
        exchange: Exchange,
        signed: Mapping[str, str],
        idle: float | None,
        params: Mapping[str, Any] | None = None,
        content: bytes = b"",
    ) -> Iterator[Reply]:
        query = {**self._params, **(params or {})}
        url = self.base + path + (f"?{httpx.QueryParams(query)}" if query else "")
        headers = [*exchange.headers.items(), *signed.items()]
        timeout = {"connect": CONNECT_S, "read": idle}
        connection = pool.take(self)
        try:
            with (
                context.interruptible(connection.hang_up),
                contextlib.closing(
                    connection.send(exchange.method, url, headers, content, timeout)
                ) as response,
            ):
                exchange.status = response.status_code
                _log.info("%s %s%s -> %d", exchange.method, self.base, path, exchange.status)
                yield Reply(response, context, connection.hang_up, exchange.heard)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            _log.info("%s %s%s -> %s", exchange.method, self.base, path, type(error).__name__)
            context.check()
            raise self.explain(self._broken(error), "") from None
        finally:
            if connection.cut or context.stopped:
                connection.close()
            else:
                pool.put(self, connection)

    def _broken(self, error: Exception) -> RequestError:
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
        if isinstance(error, httpx.ReadTimeout):
            return RequestError(
                f"{capitalized(self.subject)} did not answer in time. Check your network, and any "
                "VPN or proxy, then retry.",
                transient=True,
            )
        return RequestError(f"The connection to {self.subject} broke: {cause}.", transient=True)


def _pause(
    status: int, asked: float | None, attempt: int, waking_for: float | None
) -> tuple[float, str] | None:
    """How long to wait before asking again, and why; None if the request must not be repeated."""
    backoff = min(0.5 * 2.0**attempt, 5.0) if asked is None else asked
    if waking_for is not None and waking_for + backoff < _WAKING_S:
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
