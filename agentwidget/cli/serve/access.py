"""Who a request is from, and which kernel it may reach."""

from __future__ import annotations

import hashlib
from typing import Any

from jupyter_server.auth import Authorizer, IdentityProvider, User

from ...workspace.visitor import forwarded_name


class Browsers(IdentityProvider):
    """Outside an app, a visitor is a browser, known by a cookie. It may need a token first."""

    @property
    def auth_enabled(self) -> bool:
        return bool(self.token)

    def generate_anonymous_user(self, handler: Any) -> User:
        """The name is the agent's `actor`, so no two visitors share what it remembers."""
        key = super().generate_anonymous_user(handler).username
        return User(key, name=f"visitor-{hashlib.sha256(key.encode()).hexdigest()[:10]}")


class AppUsers(IdentityProvider):
    """In an app, a visitor is whoever Databricks' proxy has signed in."""

    def get_user(self, handler: Any) -> User | None:
        headers = handler.request.headers
        if host := headers.get("X-Forwarded-Host"):  # Jupyter compares a page's origin with it.
            headers["Host"] = host
        name = forwarded_name(headers.get)
        return User(_as_sent(name)) if name else None


class OwnKernelOnly(Authorizer):
    """An authorizer that lets a visitor reach only the kernel that their page started."""

    def is_authorized(self, handler: Any, user: User, action: str, resource: str) -> bool:
        owner = handler.kernel_manager.owners.get(handler.path_kwargs.get("kernel_id"))
        return resource == "kernels" and owner == user.username


def _as_sent(header: str) -> str:
    """A header's UTF-8 text, which Tornado has read as Latin-1."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeError:
        return header
