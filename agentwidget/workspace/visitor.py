"""The visitor for whom a page's server started this kernel, and the app around that server."""

from __future__ import annotations

import os
from collections.abc import Callable

NAME_HEADERS = ("X-Forwarded-Email", "X-Forwarded-Preferred-Username", "X-Forwarded-User")
TOKEN_HEADER = "X-Forwarded-Access-Token"
NAME_VARIABLE = "AGENTWIDGET_VISITOR"
"""Set in each kernel of `agentwidget serve`."""
APP_IDENTITY_VARIABLE = "AGENTWIDGET_APP_IDENTITY"

EXPIRED = "Your sign-in has expired. Reload the page to sign in again."
NOT_PERMITTED = (
    "Your account may not use this agent, or your sign-in has expired. Reload the page, and if "
    "that does not help, ask its owner for access."
)
NO_TOKEN = (
    "This app cannot act as you, as it was not given your sign-in. Ask its owner to turn on user "
    "authorization."
)
FOR_VISITORS = (EXPIRED, NOT_PERMITTED, NO_TOKEN)
"""The sentences of an error that are written for a visitor."""


def app_port() -> str | None:
    """The port that a Databricks app must listen on; None outside an app."""
    port = os.environ.get("DATABRICKS_APP_PORT")
    return port if port and os.environ.get("DATABRICKS_APP_NAME") else None


def forwarded_name(header: Callable[[str], str | None]) -> str | None:
    """Who the app's proxy says that a request is from."""
    return next(filter(None, map(header, NAME_HEADERS)), None)


def visitor_name() -> str | None:
    return os.environ.get(NAME_VARIABLE) or (app_port() and forwarded_name(_forwarded))


def visitor_token() -> str | None:
    return _forwarded(TOKEN_HEADER)


def is_visitors(token: str | None) -> bool:
    return token is not None and token == visitor_token()


def lacks_token() -> bool:
    """Whether a visitor of an app would act as the app, which nobody has asked for."""
    is_allowed = os.environ.get(APP_IDENTITY_VARIABLE) == "1"
    return bool(app_port() and visitor_name() and not visitor_token() and not is_allowed)


def _forwarded(header: str) -> str | None:
    """A header as Voilà hands it to a kernel. Outside an app, a visitor could forge it."""
    variable = f"HTTP_{header.upper().replace('-', '_')}"
    return (os.environ.get(variable) or None) if app_port() else None
