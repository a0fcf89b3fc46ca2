"""The stores that hold one session's traces, each opened on first use."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.tracing.unity_catalog"]

import contextlib
import threading

from ..backends.base import TraceLocation
from ..backends.options import Options
from ..conversation import events as ev
from ..conversation.errors import AgentError
from ..conversation.state import TurnState
from .host import Host
from .store import TraceStore
from .unity_catalog import CatalogTrace


class SessionStores:
    """The agent's own store, and those that inherited turns and old links lead to."""

    def __init__(self, host: Host, options: Options) -> None:
        self._host = host
        self._options = options
        self._lock = threading.Lock()
        self._own: TraceStore | None = None
        self._others: dict[object, TraceStore | None] = {}

    @property
    def needs_agent(self) -> bool:
        """Whether opening the agent's own store would contact the agent."""
        now = self._host.snapshot()
        return not (self._options["tracking_uri"] or now.agent or now.header.in_kernel)

    def own(self) -> TraceStore | None:
        from .stores import open_store  # It imports httpx.

        with self._lock:
            if self._own is None and (location := self._location()):
                self._own = open_store(location, self._options)
            return self._own

    def holding(self, turn: TurnState, traced: ev.Traced) -> TraceStore | None:
        """The store that has one of the turn's traces."""
        is_placed = traced.url or (
            turn.is_given and (traced.experiment or CatalogTrace.named(traced.trace_id))
        )
        if self._options["tracking_uri"] or not is_placed:
            return self.own()
        # An agent may be gone, or may not be the one that made the trace. The link still holds.
        own = None
        if not (turn.is_given and self.needs_agent):
            with contextlib.suppress(AgentError):
                own = self.own()
        link = own.link(traced.trace_id or "", traced.experiment or "0") if own else None
        if link and (link == traced.url or not turn.is_given):
            return own
        return self._other(traced) or own

    def close(self) -> None:
        for store in filter(None, (self._own, *self._others.values())):
            store.close()

    def _location(self) -> TraceLocation | None:
        uri, agent = self._options["tracking_uri"], self._host.snapshot().agent
        if agent or not uri:
            return (agent or self._host.connect()).traces
        if uri.startswith("databricks") and not self._options["experiment"]:
            with contextlib.suppress(AgentError):  # A workspace is searched only in the one named.
                return self._host.connect().traces
        return TraceLocation()

    def _other(self, traced: ev.Traced) -> TraceStore | None:
        """The store behind a trace's link. With none, it is Unity Catalog or this kernel's."""
        from .links import TracePage
        from .stores import open_store, store_of, workspace_store

        page = TracePage.read(traced.url or "")
        in_catalog = bool(CatalogTrace.named(traced.trace_id))
        key = (page.site.label, page.site.workspace_id, page.experiment) if page else in_catalog
        with self._lock:
            if self._others.get(key) is None:
                if page:
                    self._others[key] = store_of(page, self._options)
                elif in_catalog:
                    self._others[key] = workspace_store(self._options)
                else:
                    self._others[key] = open_store(TraceLocation(), self._options)
            return self._others[key]
