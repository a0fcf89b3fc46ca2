"""A workspace: which one it is, what it has, and the way to each of its hosts."""

from __future__ import annotations

import functools
import re
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from ..conversation.errors import RequestError, SignInError
from ..transport.credentials import Credentials, FixedHeaders
from ..transport.http import QUICK_S, Http
from ..transport.json_access import text_at
from ..transport.run_context import RunContext
from . import listing, names
from .catalog import App, Endpoint, Record
from .credentials import AppCredentials, DataPlaneCredentials, WorkspaceCredentials
from .diagnosis import explain_app, explain_endpoint
from .identity import WorkspaceClient
from .notebook import Notebook
from .refusals import PLATFORM_FAULT
from .signin import SignIn, workspace_id
from .targets import Target, origin_of, parse_target

if TYPE_CHECKING:
    from databricks.sdk.config import Config


class Workspace:
    """One workspace, and the only place that hands out its credentials.

    The SDK signs in, but the REST calls are ours: its own retry a dead host for five minutes,
    and its endpoint type lacks the field that marks a foundation model.
    """

    def __init__(
        self, host: str, sign_in: SignIn | None, headers: Mapping[str, str] | None
    ) -> None:
        self.host = origin_of(host)
        self._sign_in = sign_in
        self._headers = dict(headers or {})
        self._notebook = Notebook.of(self.config)
        self._reported_id: str | None = None
        self._select(workspace_id(self.config))

    @classmethod
    def sign_in(cls, client: WorkspaceClient | None, profile: str | None) -> Workspace:
        sign_in = SignIn.of(client, profile)
        return cls(sign_in.config.host, sign_in, None)

    @property
    def config(self) -> Config | None:
        return self._sign_in.config if self._sign_in else None

    @property
    def id(self) -> str | None:
        return self._reported_id or self._selected_id or self._notebook.workspace_id

    def page(self, path: str, **query: str) -> str:
        """A link to a page. It names the workspace, since one host may serve several."""
        if id := self.id:
            query[_parameter_for(id)] = id
        return self._page_host + path + (f"?{urlencode(query)}" if query else "")

    def canonical(self, link: str) -> str:
        """A link from `page` as it is in any notebook: on the API's host, and without the id."""
        link = re.sub(r"[?&][ow]=[^&]*$", "", link)
        return link.replace(f"{self._page_host}/", f"{self.host}/", 1)

    @property
    def _page_host(self) -> str:
        return next(iter(self._notebook.hosts), self.host)

    def http(self, permission: str, subject: str, fault_advice: str = PLATFORM_FAULT) -> Http:
        """The workspace's own host. A 403 there says that `permission` is missing."""
        credentials: Credentials = (
            WorkspaceCredentials(self._sign_in, permission, self._routing)
            if self._sign_in
            else FixedHeaders(self.host, self._routing | self._headers)
        )
        return Http(self.host, credentials, subject, is_gateway=True, fault_advice=fault_advice)

    def http_to_app(self, app: App, prefix: str = "") -> Http:
        """An app's host. It receives the token, so `app` must be the workspace's own answer."""
        credentials: Credentials = (
            AppCredentials(self._sign_in, app.name, app.oauth_client_id)
            if self._sign_in
            else FixedHeaders(app.url, self._headers)
        )
        explain = functools.partial(explain_app, self.api, app)
        return Http(app.url + prefix, credentials, f"the app {app.name}", explain=explain)

    def http_to_endpoint(self, endpoint: Endpoint) -> Http:
        """An endpoint's host. It gets a token, so `endpoint` must be the workspace's answer."""
        subject = f"the endpoint {endpoint.name}"
        advice = "Read its logs under Serving in the workspace, then retry."
        advice = PLATFORM_FAULT if endpoint.is_foundation_model else advice
        if endpoint.data_plane and (credentials := self._data_plane_credentials(endpoint)):
            base = endpoint.data_plane.base
            http = Http(base, credentials, subject, is_gateway=True, fault_advice=advice)
        else:
            http = self.http(f"CAN QUERY on {endpoint.name}", subject, advice)
        http.explain = functools.partial(explain_endpoint, self.api, endpoint)
        return http

    def http_to_warehouse(self, id: str) -> Http:
        return self.http(f"CAN USE on the SQL warehouse {id}", f"the SQL warehouse {id}")

    def user_name(self) -> str | None:
        """Who is signed in, if the token may ask. The answer also names the workspace."""
        try:
            path = "/api/2.0/preview/scim/v2/Me"
            with self.api.open("GET", path, RunContext(), idle=QUICK_S) as reply:
                self._note_id(reply.headers.get("x-databricks-org-id"))
                return text_at(reply.body(), "userName")
        except RequestError as error:
            if error.transient:
                raise
            return None

    def find(self, target: Target) -> Record:
        self.require_own(target)
        return names.find(target, lambda permission: self.http(permission, self.api.subject))

    def require_own(self, target: Target) -> None:
        """Raises if the target is a URL of another workspace. Its host is never contacted."""
        wanted = target.workspace_id
        if target.origin in (None, self.host) and wanted is None:
            return
        if target.origin == self.host and self.id is None:
            self._select(wanted)
        self.user_name()
        is_own_host = target.origin in (self.host, *self._notebook.hosts)
        # A host may ignore the id that we send, so the one that it reports comes first.
        is_alias = wanted == self._selected_id and not (wanted or "").isdecimal()
        if (wanted == self.id or is_alias) if wanted else is_own_host:
            return
        theirs, ours = target.origin, self.host
        if wanted:
            theirs = f"{theirs}/?{_parameter_for(wanted)}={wanted}"
            ours = self.page("/")
        raise SignInError(
            f"That URL belongs to {theirs}, but you are signed in to {ours}. Run "
            f"`databricks auth login --host {shlex.quote(theirs or '')}` and pass that profile as "
            f'profile=. If both are one workspace, use "{target.by_name}".'
        )

    def app_at(self, url: str) -> App | None:
        """The app that serves this URL, which may be any page of it."""
        apps = (app for app in listing.apps(self.api) if app.url)
        inside = (a for a in apps if f"{url}/".startswith(f"{parse_target(a.url).label}/"))
        return next(inside, None)

    def agents(self) -> listing.Listing:
        return listing.everything(self.api)

    def _select(self, id: str | None) -> None:
        """Names the workspace in every request, for a host that serves several."""
        self._selected_id = id
        self._routing = {"X-Databricks-Workspace-Id": id} if id else {}
        self.api = self.http("permission to see it", f"the workspace {self.host}")

    def _note_id(self, reported: str | None) -> None:
        if reported and reported != "0":
            self._reported_id = reported
            if self._notebook.workspace_id not in (None, reported):  # It only shares the region.
                self._notebook = Notebook()

    def _data_plane_credentials(self, endpoint: Endpoint) -> Credentials | None:
        """A route-optimized endpoint's credentials; None to use the workspace's URL instead."""
        if not (self._sign_in and (plane := endpoint.data_plane)):
            return None
        credentials = DataPlaneCredentials(
            self._sign_in, self._routing, endpoint.name, plane.authorization_details
        )
        try:
            credentials.headers()
        except SignInError:
            if plane.is_optional:
                return None
            raise
        return credentials


def _parameter_for(id: str) -> str:
    """The name under which a URL's query has a workspace's id."""
    return "o" if id.isdecimal() else "w"
