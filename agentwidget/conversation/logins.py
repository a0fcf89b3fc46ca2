"""Tells when a tool needs the user to sign in somewhere, from its output or from an error."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from .events import ToolReturned
from .parts import Call

CONSENT_ITEM = "oauth_consent_request"
_LONGEST = 4_000
"""Characters in a request to sign in. A longer result only quotes one, as a search may."""
_MOST_VALUES = 50
_NO_CREDENTIAL = re.compile(
    r"Credential for user identity\([^()]*\) is not found for the connection\W{0,4}([\w.-]*\w)?"
)
_VISIT = re.compile(r"""to the connection by visiting\s+([^\s"'<>\\]+)""")
# With a user name before the host, a reader could take that for the host.
_LINK = re.compile(r"https://[a-z\d.-]+(:\d{1,4})?([/?#][!-~]*)?", re.IGNORECASE)


class Login(NamedTuple):
    """A connection that the user must sign in to. `url` is None unless it is plain HTTPS."""

    connection: str | None
    url: str | None


def is_consent(output: Any) -> bool:
    """Whether it is a request for consent, which comes in place of any call."""
    return isinstance(output, dict) and output.get("type") == CONSENT_ITEM


def login_in(output: Any) -> Login | None:
    """The login that a tool's output or an error asks for, however it is wrapped."""
    if is_consent(output):
        label = output.get("server_label")
        return Login(label if isinstance(label, str) else None, _link(output.get("consent_link")))
    for text in _texts(output):
        if len(text) <= _LONGEST and (missing := _NO_CREDENTIAL.search(text)):
            visit = _VISIT.search(text, missing.end())
            return Login(missing[1], _link(visit and visit[1].rstrip(".,;)}]")))
    return None


def failed_if_login(result: ToolReturned) -> ToolReturned:
    """The result, as failed if it asks to sign in. Servers pass that on as an ordinary one."""
    return replace(result, failed=True) if login_in(result.output) else result


def logins_for(calls: Iterable[Call], error: str | None) -> list[Login]:
    """Each login that a turn's failed calls or its error ask for, once."""
    found = map(login_in, [*(call.output for call in calls if call.failed), error])
    return list(dict.fromkeys(login for login in found if login))


def how_to_sign_in(logins: Iterable[Login]) -> str:
    places = ", and ".join(
        f"to {connection or 'its connection'}"
        + (f" at {url}" if url else " (the agent gave no HTTPS link)")
        for connection, url in logins
    )
    return f"A tool needs you to sign in {places} and then try again."


def _link(url: Any) -> str | None:
    return url if isinstance(url, str) and _LINK.fullmatch(url) else None


def _texts(output: Any) -> Iterator[str]:
    """The texts in a small value. This runs on every result, and a table never asks to sign in."""
    values = [output]
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list) and len(values) + len(value) <= _MOST_VALUES:
            values += value.values() if isinstance(value, dict) else value
