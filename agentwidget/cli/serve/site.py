"""Where the server listens, and whom it lets in."""

from __future__ import annotations

import ipaddress
import os
import secrets
import socket
from dataclasses import dataclass, field

from ...conversation.errors import UsageError
from ...workspace.visitor import app_port

TOKEN_VARIABLE = "AGENTWIDGET_TOKEN"
PORT = 8866
_SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Site:
    """An address, and the token that it asks for. An app's proxy signs visitors in instead."""

    host: str
    port: int
    is_app: bool
    token: str = field(repr=False)
    is_token_new: bool

    @classmethod
    def of(cls, host: str | None, port: int | None) -> Site:
        """The site for the command's flags. It raises if nothing can listen there."""
        apps_port = app_port()
        if host is None:
            host = "0.0.0.0" if apps_port else "127.0.0.1"
        port = _usable_port(host, (apps_port or PORT) if port is None else port)
        if apps_port:
            return cls(host, port, True, "", False)
        given = os.environ.get(TOKEN_VARIABLE, "")
        if 0 < len(given) < _SHORTEST_TOKEN:
            raise UsageError(
                f"{TOKEN_VARIABLE} could be guessed. Give it {_SHORTEST_TOKEN} characters or more."
            )
        is_new = not (given or _is_loopback(host))
        return cls(host, port, False, secrets.token_hex(24) if is_new else given, is_new)

    @property
    def is_guarded(self) -> bool:
        return self.is_app or bool(self.token)

    @property
    def link(self) -> str:
        """The URL to print. It holds the token only if that was made here."""
        host = socket.gethostname() if self.host in ("", "0.0.0.0", "::") else self.host
        query = f"?token={self.token}" if self.is_token_new else ""
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}/{query}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _usable_port(host: str, port: int | str) -> int:
    """The port, or for 0 a free one. Voilà would silently take another if it were in use."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, int(port)), family=family) as trial:
            return int(trial.getsockname()[1])
    except (OSError, OverflowError, ValueError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0].removesuffix(".")
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {cause}. Pass another --host or --port."
        ) from None
