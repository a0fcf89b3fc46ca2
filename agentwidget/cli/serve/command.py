"""The arguments of `agentwidget serve`, and the checks that come before the server starts."""

from __future__ import annotations

import argparse
import math
import os
from importlib.util import find_spec
from typing import Any

from ...conversation.errors import AgentError, UsageError
from ...workspace.visitor import APP_IDENTITY_VARIABLE
from .site import PORT, Site

_LOOK = ("title", "theme", "suggestions", "placeholder")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", help='An agent\'s name or URL, "demo", or the file of a saved conversation.')
    add("--host", help="By default, 127.0.0.1. Beyond loopback, the link has a token.")
    add("--port", type=int, help=f"By default {PORT}, or the app's own. 0 takes a free one.")
    add("--max-visitors", type=int, default=20, metavar="N", help="Open pages. By default, 20.")
    idle = "How long a conversation may be idle before it ends. By default, 30."
    add("--idle-minutes", type=float, default=30, metavar="N", help=idle)
    identity = "In a Databricks app, act as the app for a visitor whose token is not forwarded."
    add("--app-identity", action="store_true", help=identity)
    add("--title", help="The page's title. By default, the agent's name.")
    add("--theme", choices=("auto", "light", "dark"), help="By default, the visitor's own.")
    offer = "A prompt to offer in an empty chat. It may be repeated."
    add("--suggestion", dest="suggestions", action="append", metavar="PROMPT", help=offer)
    add("--placeholder", help="The hint in the empty prompt box.")
    add("--speed", type=float, help="For a saved conversation: 2 is twice the recorded pace.")


def run(given: argparse.Namespace, options: dict[str, Any]) -> None:
    """Check the arguments and the agent, then serve. `options` are the session's."""
    if given.max_visitors < 1:
        raise UsageError("--max-visitors must be 1 or more.")
    if not 0 < given.idle_minutes < 1e6:
        raise UsageError("--idle-minutes must be above 0, and below a million.")
    if not (find_spec("voila") and find_spec("ipykernel")):
        raise AgentError('This command needs Voilà. Run: pip install "agentwidget[serve]".')
    from .page import Page

    site = Site.of(given.host, given.port)
    if site.is_app and "profile" in options:
        raise UsageError("In an app, each visitor signs in as themselves. Leave out profile=.")
    look = {name: value for name in _LOOK if (value := getattr(given, name))}
    page = Page.of(given.target, options, look, given.speed)
    # In an app there is nobody to sign in as until a visitor comes.
    name = page.check(may_connect=not site.is_app)
    from .server import serve

    serve(
        page,
        name,
        site,
        most=given.max_visitors,
        idle_s=math.ceil(given.idle_minutes * 60),
        app_identity=given.app_identity or os.environ.get(APP_IDENTITY_VARIABLE) == "1",
    )
