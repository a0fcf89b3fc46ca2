"""Opens the store that has an agent's traces: a workspace, an MLflow server, or a local store."""

from __future__ import annotations

import os
import sys
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import url2pathname

from ..backends.base import TraceLocation
from ..backends.options import Options
from ..transport.credentials import FixedHeaders
from ..transport.http import Http
from ..workspace.discovery import Workspace
from ..workspace.targets import basic_auth, parse_target
from .advice import advised, for_server
from .links import TracePage
from .local_store import LocalTraces
from .rest_store import ServerTraces
from .store import TraceStore
from .workspace_store import WorkspaceTraces


def open_store(location: TraceLocation, options: Options) -> TraceStore | None:
    """The store that the options name, or else the agent, or else this kernel's MLflow."""
    workspace, url, given = location.workspace, location.url, options["tracking_uri"]
    experiment = _experiment(options, location.experiment)
    if workspace and not given:
        return WorkspaceTraces(workspace, experiment)
    if url and not given and url.startswith("http") and "/#" in url:
        return _store_at(url, experiment, signed_in=False)
    uri = given or _configured_tracking_uri()
    if uri.startswith("databricks"):
        return WorkspaceTraces(workspace or _workspace(options), experiment)
    return _store_at(uri, experiment, signed_in=True)


def store_of(page: TracePage, options: Options) -> TraceStore | None:
    """The store behind a link. It gets a credential only if the user has named it elsewhere too."""
    if page.is_workspace:
        profile = options["profile"]
        workspace = Workspace.sign_in(None, profile) if profile else _workspace(options)
        workspace.require_own(page.site)
        return WorkspaceTraces(workspace, page.experiment)
    uri = _configured_tracking_uri()
    if _is_url(uri) and parse_target(uri).label == page.site.label:
        return _store_at(uri, page.experiment, signed_in=True, scope=page.scope)
    own = page.site.headers  # The user name and password that the link itself holds.
    return _store_at(page.address, page.experiment, signed_in=bool(own), scope=page.scope)


def workspace_store(options: Options) -> TraceStore:
    return WorkspaceTraces(_workspace(options), _experiment(options))


def _experiment(options: Options, default: str | None = None) -> str | None:
    return default if options["experiment"] is None else str(options["experiment"])


def _workspace(options: Options) -> Workspace:
    """The workspace of the tracking URI's profile, or else that of the session's sign-in."""
    uri = options["tracking_uri"] or _configured_tracking_uri()
    profile = uri.partition("://")[2] if uri.startswith("databricks") else None
    return Workspace.sign_in(options["workspace"], profile or options["profile"])


def _is_url(uri: str) -> bool:
    return uri.lower().startswith(("http://", "https://"))


def _store_at(
    uri: str, experiment: str | None, *, signed_in: bool, scope: str | None = None
) -> TraceStore | None:
    """The store at a URI, within `scope` if the server has workspaces of its own.

    `signed_in` sends MLflow's credentials, so it is only for a URI that the user set.
    """
    if not _is_url(uri):
        return LocalTraces(uri, experiment) if signed_in and _exists(uri) else None
    target = parse_target(uri.partition("#")[0])
    headers = (target.headers or _mlflow_headers()) if signed_in else {}
    named = {}
    if name := scope or (signed_in and os.environ.get("MLFLOW_WORKSPACE", "").strip()):
        headers, named = headers | {"X-MLFLOW-WORKSPACE": name}, {"workspace": name}
    http = Http(target.label, FixedHeaders(target.label, headers), f"MLflow at {target.label}")

    def page(path: str, **query: str) -> str:
        return f"{target.label}/#{path}?{urlencode(query | named)}".removesuffix("?")

    return ServerTraces(advised(http, partial(for_server, signed_in=signed_in)), page, experiment)


def _configured_tracking_uri() -> str:
    """The tracking URI that this kernel uses, without importing MLflow to ask."""
    mlflow = sys.modules.get("mlflow")
    if mlflow and hasattr(mlflow, "get_tracking_uri"):
        return str(mlflow.get_tracking_uri())
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def _exists(uri: str) -> bool:
    """Whether a local store is there. MLflow would create one that it is asked to open."""
    if uri.startswith("sqlite:///"):
        path = uri.removeprefix("sqlite:///").partition("?")[0]
        return Path(path).is_file() or Path(url2pathname(path)).is_file()
    if uri.startswith("file:"):
        return Path(url2pathname(uri.removeprefix("file:").removeprefix("//"))).is_dir()
    return "://" in uri or (bool(uri) and Path(uri).is_dir())


def _mlflow_headers() -> dict[str, str]:
    user, password, token = (
        os.environ.get(f"MLFLOW_TRACKING_{name}") for name in ("USERNAME", "PASSWORD", "TOKEN")
    )
    if user and password:
        return basic_auth(user, password)
    return {"Authorization": f"Bearer {token}"} if token else {}
