"""Takes the session's own lookup one stage at a time, and says which stage an error belongs to."""

from __future__ import annotations

import contextlib
import dataclasses

from ..backends.base import Address, Agent
from ..backends.detect import detect_protocol
from ..backends.options import Options, changed
from ..backends.registry import connect, locate
from ..backends.server import Hosted, Server
from ..conversation.errors import AgentError, RequestError, SignInError
from ..session.restore import learn_secrets
from ..workspace.catalog import Endpoint, Record
from ..workspace.discovery import Workspace
from ..workspace.targets import Target
from .redaction import Redactor
from .step import Status, Step

_STEPS = ("sign-in", "agent", "permission", "protocol")
_NAMED_OPTIONS = ("profile", "actor", "model", "experiment", "tracking_uri")
NOT_REACHED = "Not checked, as an earlier step failed."


class ConnectionCheck:
    """The steps from a target to an agent. None of them starts a run.

    Attributes:
        address: What a session takes to use the agent that was found; None if a step failed.
    """

    def __init__(
        self, options: Options, redactor: Redactor, resources: contextlib.ExitStack
    ) -> None:
        self.address: Address | None = None
        self.agent: Agent | None = None
        self._options = options
        self._redactor = redactor
        self._resources = resources
        self._steps: dict[str, Step] = {}
        self._stage = "agent"
        self._is_signed_in = False
        for name, value in options.items():
            if name in _NAMED_OPTIONS:
                redactor.learn(name, value)

    def run(self, target: object) -> list[Step]:
        try:
            self._connect(locate(target))
        except Exception as error:
            blamed = self._blamed(error)
            self._note(blamed, "failed", self._redactor.error(error))
            if blamed == "sign-in":  # What came before it was only the attempt.
                self._steps = {blamed: self._steps[blamed]}
            if blamed == "permission" and "agent" not in self._steps:
                self._note("agent", "skipped", "It cannot be seen without the permission.")
        return [self._steps.get(name) or Step(name, "skipped", NOT_REACHED) for name in _STEPS]

    def _connect(self, address: Address) -> None:
        options, target = self._options, address.target
        learn_secrets(self._redactor.secrets, address, options)
        if isinstance(target, Target):
            self._redactor.learn("agent", target.name, target.conversation)
            self._sign_in(target)
            self._stage = "agent"
            # With a protocol named, the lookup ends before it asks the server anything.
            found = address.connect(changed(options, protocol=options["protocol"] or "responses"))
        else:
            self._redactor.learn("agent", address.label)
            self._note("sign-in", "skipped", "The agent is in this process.")
            self._note("permission", "skipped", "The agent is in this process.")
            found = address.connect(options)
        self._note_found(found, address)
        self._stage, caveat = "protocol", ""
        if isinstance(found, Server):
            self._resources.callback(found.http.close)
            found, caveat = self._probe(found)
        elif isinstance(found, Hosted):
            self._check_permission(found.record)
        agent = connect(found, options)
        self._resources.callback(agent.close)
        protocol = f', with protocol "{agent.protocol}"' if agent.protocol else ""
        detail = f"{agent.kind}{protocol}. Modes: {', '.join(agent.modes)}.{caveat}"
        self._note("protocol", "passed", detail)
        self.agent, self.address = agent, dataclasses.replace(address, connect=lambda _: agent)

    def _sign_in(self, target: Target) -> None:
        """Sign in before the lookup does, so that a failure is blamed on the right step."""
        options = self._options
        if target.origin and (options["headers"] or target.headers):
            self._note("sign-in", "skipped", "The server gets your headers, and no other sign-in.")
        elif target.kind == "url" and not target.on_databricks:
            self._note("sign-in", "skipped", "No Databricks credential is sent to this address.")
        else:
            self._stage = "sign-in"
            workspace = Workspace.sign_in(options["workspace"], options["profile"])
            with contextlib.closing(workspace.api):
                self._learn(workspace)
                self._note_sign_in(workspace, workspace.user_name())

    def _learn(self, workspace: Workspace) -> None:
        names = ("token", "client_secret", "password", "azure_client_secret")
        self._redactor.secrets.learn({n: getattr(workspace.config, n, None) for n in names})
        self._redactor.learn("workspace", workspace.host)

    def _note_sign_in(self, workspace: Workspace, user: str | None) -> None:
        self._is_signed_in = user is not None
        name = self._redactor.name
        who = f"as {name('user', user)}" if user else "as a user that it would not name"
        how = workspace.config.auth_type if workspace.config else "your headers"
        self._note("sign-in", "passed", f"To {name('workspace', workspace.host)} {who}, by {how}.")

    def _note_found(self, found: object, address: Address) -> None:
        kind, name = "agent", address.label
        if isinstance(found, Server | Hosted) and found.workspace:
            self._learn(found.workspace)
            self._note_sign_in(found.workspace, found.user)
        if record := getattr(found, "record", None) or getattr(found, "app", None):
            self._redactor.learn("agent", record.name)
            name = record.target
        elif isinstance(found, Server):
            kind = "url"
        self._note("agent", "passed", f"Found {self._redactor.name(kind, name)}.")

    def _probe(self, server: Server) -> tuple[Server, str]:
        """The server with its protocol, and a caveat. Probing also shows that we have access."""
        named, caveat = self._options["protocol"] or server.target.protocol, ""
        admitted = "The app lets you in." if server.app else "The server lets you in."
        try:
            detected = detect_protocol(server.http, is_app=server.app is not None)
        except AgentError as error:
            is_unrecognized = not isinstance(error, RequestError)
            if is_unrecognized:
                self._note("permission", "passed", admitted)
            if not (named and (is_unrecognized or getattr(error, "status", None) == 200)):
                raise
            detected, caveat = named, " It is named, and only a run can confirm it: pass ask=True."
        self._note("permission", "passed", admitted)
        if named and named != detected:
            caveat = f' It is named, but the server looks like "{detected}": pass ask=True to try.'
        return dataclasses.replace(server, protocol=named or detected), caveat

    def _check_permission(self, record: Record) -> None:
        """Check for CAN QUERY. Of all kinds of agent, only an endpoint says whether we have it."""
        level = None
        if isinstance(record, Endpoint) and not record.is_foundation_model:
            level = record.permission_level
        if level == "CAN_VIEW":
            raise SignInError(
                "You may view the endpoint, but not query it. Ask its owner for CAN QUERY.",
                status=403,
            )
        if level in ("CAN_QUERY", "CAN_MANAGE"):
            self._note("permission", "passed", f"You have {level.replace('_', ' ')}.")
        else:
            unknown = "You may see it. Only a run shows whether you may use it: pass ask=True."
            self._note("permission", "skipped", unknown)

    def _blamed(self, error: Exception) -> str:
        """The name of the step that an error belongs to."""
        if isinstance(error, SignInError):
            is_found = self._stage == "protocol"
            if error.status == 403 and (self._is_signed_in or is_found):
                return "permission"
            if self._is_signed_in:  # An app can refuse a token that its workspace takes.
                return "permission" if is_found else "agent"
            return "protocol" if error.status == 200 and is_found else "sign-in"
        if isinstance(error, RequestError) and error.transient and self._stage == "protocol":
            return "agent"  # A URL is first contacted by the probe.
        return self._stage

    def _note(self, name: str, status: Status, detail: str) -> None:
        self._steps[name] = Step(name, status, detail)
