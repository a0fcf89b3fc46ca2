"""What the HTTP client needs to know about signing in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol


class Credentials(Protocol):
    """A source of sign-in headers for one server."""

    def headers(self) -> Mapping[str, str]:
        """Called for every request, so that the token is always a current one."""

    def refresh(self) -> bool:
        """Drop the cached token after a refusal. False if there is no other to be had."""

    def refusal(self, status: int) -> str:
        """What a refusal with this status means, and what to do about it."""


class FixedHeaders:
    """The credentials for a plain URL: the user's own headers, and never Databricks'."""

    def __init__(self, origin: str, headers: Mapping[str, str] | None = None) -> None:
        self._origin = origin
        self._headers = dict(headers or {})

    def headers(self) -> Mapping[str, str]:
        return self._headers

    def refresh(self) -> bool:
        return False

    def refusal(self, status: int) -> str:
        return (
            f"{self._origin} asks for a sign-in (HTTP {status}). For a Databricks app, use "
            '"apps/<name>"; for another server, pass headers={"Authorization": ...}.'
        )
