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
    """The options outrank what the agent says, and that outranks this kernel's MLflow."""
    workspace, url, given = location.workspace, location.url, options["tracking_uri"]
    experiment = (
        location.experiment if options["experiment"] is None else str(options["experiment"])
    )
    if workspace and not given:
        return WorkspaceTraces(workspace, experiment)
    if url and not given and url.startswith("http") and "/#" in url:
        return store_at(url, experiment, signed_in=False)
    uri = given or _configured_tracking_uri() or ""
    if uri.startswith("databricks"):
        return WorkspaceTraces(workspace or _workspace(options), experiment)
    return store_at(uri, experiment, signed_in=True) if uri else None


def store_of(page: TracePage, options: Options) -> TraceStore | None:
    """The store behind a link. It gets a credential only if the user has named it elsewhere too."""
    if page.is_workspace:
        profile = options["profile"]
        workspace = Workspace.sign_in(None, profile) if profile else _workspace(options)
        workspace.require_own(page.site)
        return WorkspaceTraces(workspace, page.experiment)
    uri = _configured_tracking_uri() or ""
    if _is_url(uri) and parse_target(uri).label == page.site.label:
        return store_at(uri, page.experiment, signed_in=True, scope=page.scope)
    own = page.site.headers  # The user name and password that the link itself holds.
    return store_at(page.address, page.experiment, signed_in=bool(own), scope=page.scope)


def workspace_store(options: Options) -> TraceStore:
    experiment = options["experiment"]
    return WorkspaceTraces(_workspace(options), None if experiment is None else str(experiment))


def _workspace(options: Options) -> Workspace:
    """With the profile that the tracking URI names, or else with the session's sign-in."""
    uri = options["tracking_uri"] or _configured_tracking_uri() or ""
    profile = uri.partition("://")[2] if uri.startswith("databricks") else None
    return Workspace.sign_in(options["workspace"], profile or options["profile"])


def _is_url(uri: str) -> bool:
    return uri.lower().startswith(("http://", "https://"))


def store_at(
    uri: str, experiment: str | None, *, signed_in: bool, scope: str | None = None
) -> TraceStore | None:
    """`signed_in` is only for a URI that the user set: it sends MLflow's credentials.

    `scope` is one of the server's workspaces.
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


def _configured_tracking_uri() -> str | None:
    """The tracking URI that this kernel uses, without importing MLflow to ask."""
    mlflow = sys.modules.get("mlflow")
    if mlflow and hasattr(mlflow, "get_tracking_uri"):
        return str(mlflow.get_tracking_uri())
    return os.environ.get("MLFLOW_TRACKING_URI")


def _exists(uri: str) -> bool:
    """MLflow creates the store that it is asked to open, and looking must not leave one behind."""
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
