"""What looking up a name or a URL finds. Each is the target of a backend that speaks to it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeGuard, TypeVar

from msgspec.structs import replace

from ..conversation.errors import AgentError
from ..transport.http import Http
from ..workspace.catalog import App, Record
from ..workspace.discovery import Workspace
from ..workspace.targets import Target
from .base import Address, Agent, Backend, TraceLocation
from .options import Options

_Record = TypeVar("_Record", bound=Record)


@dataclass(frozen=True)
class Server:
    """A server whose protocol is known: a Databricks app, or whatever is at a URL."""

    http: Http
    protocol: str
    target: Target
    workspace: Workspace | None = None
    app: App | None = None
    user: str | None = None

    @property
    def traces(self) -> TraceLocation:
        return TraceLocation(self.workspace, self.app.experiment if self.app else None)

    def address(self, connect: Callable[[Server], Agent]) -> Address:
        def connect_or_close(_: Options) -> Agent:
            try:
                return connect(self)
            except AgentError:
                self.http.close()
                raise

        return Address(self.target.label, connect_or_close)

    def agent(self, backend: Backend, kind: str) -> Agent:
        """The agent, with what is known of any server."""
        agent = Agent(
            backend=backend,
            name=self.target.base.partition("://")[2],
            kind=kind,
            protocol=self.protocol,
            modes=("stream", "wait"),
            user=self.user,
            traces=self.traces,
            refuses_file=lambda _: None,
            close=self.http.close,
        )
        if (app := self.app) is None:
            return agent
        return replace(
            agent,
            name=app.name,
            intro=app.description or None,
            links={"Open app": app.url},
            deployment=app.deployment,
        )


@dataclass(frozen=True)
class Hosted(Generic[_Record]):
    """An agent that the workspace serves itself, such as an endpoint, and that is ready."""

    record: _Record
    workspace: Workspace
    target: Target
    user: str | None


def is_hosted(target: object, kind: type[_Record]) -> TypeGuard[Hosted[_Record]]:
    return isinstance(target, Hosted) and isinstance(target.record, kind)
