"""Reads the link to a trace's page, as people paste it or a conversation holds it. No I/O."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, unquote

from ..conversation.errors import UsageError
from ..workspace.targets import Target, parse_target, workspace_in

_ID_NAMES = ("selectedEvaluationId", "selectedTraceId", "traceId")
_ROUTE = re.compile(r"/(?P<workspace>ml/)?experiments/(?P<experiment>[^/]+)(?P<rest>/.*)?$")
_HEADER_VALUE = re.compile(r"[!-~]+")
_PAGE = re.compile(r"/(?P<kind>traces|chat-sessions)/(?P<id>[^/]+)")


@dataclass(frozen=True)
class TracePage:
    """A page of MLflow's, on an open-source server or in a workspace.

    Attributes:
        site: The server or the workspace, and `address` the same as it was written.
        session: The session that it shows, if it shows a whole one.
        scope: An open-source server's own workspace.
    """

    site: Target
    address: str = field(repr=False)
    is_workspace: bool
    experiment: str
    trace_id: str | None
    session: str | None
    scope: str | None

    @classmethod
    def read(cls, url: str) -> TracePage | None:
        """None if it is no page of an experiment."""
        outer, _, fragment = url.strip().partition("#")
        address, _, outer_query = outer.partition("?")
        route, _, inner_query = fragment.partition("?")
        is_workspace = route.startswith("mlflow/")  # As a workspace's links used to be.
        if not (found := _ROUTE.search(f"/{route}")):
            if not ((found := _ROUTE.search(address)) and found["workspace"]):
                return None
            address, is_workspace = address[: found.start()], True
        try:
            site = parse_target(f"{address}?{outer_query}")
        except UsageError:
            return None
        if site.origin is None:
            return None
        query = dict(parse_qsl(outer_query) + parse_qsl(inner_query))
        page = _PAGE.match(found["rest"] or "")
        named = {page["kind"]: unquote(page["id"])} if page else {}
        trace_id = next(filter(None, map(query.get, _ID_NAMES)), named.get("traces"))
        scope = query.get("workspace", "")
        return cls(
            site=replace(site, name=trace_id or "", workspace_id=workspace_in(query)),
            address=address,
            is_workspace=is_workspace,
            experiment=unquote(found["experiment"]),
            trace_id=trace_id,
            session=named.get("chat-sessions"),
            scope=scope if _HEADER_VALUE.fullmatch(scope) else None,
        )
