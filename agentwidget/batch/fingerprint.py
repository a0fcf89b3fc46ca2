"""Digests of what all the answers of a batch depend on, so that they serve that batch only."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..backends.base import Address, Agent
from ..backends.options import MODEL_OPTIONS, Options
from ..backends.tools.tool import tools_by_name
from ..conversation.errors import UsageError
from ..conversation.file import File
from ..conversation.secrets import Secrets, is_credential
from ..session.restore import learn_secrets
from ..workspace.targets import Target
from .question import Question

_SHAPING = ("actor", "model", "custom_inputs", "databricks_options", "history", "send_history")


@dataclass(frozen=True)
class Fingerprint:
    """A digest for each fact. The policy and `input` are checked row by row instead.

    Attributes:
        secrets: Those of the batch, for which its kept rows hold marks.
        has_agent: False if the rows have agents of their own, which are checked row by row.
    """

    digests: dict[str, str]
    in_kernel: bool
    secrets: Secrets
    has_agent: bool

    def require_same(self, saved: Mapping[str, Any], holder: str, another: str) -> None:
        """`holder` names what holds the answers, and `another` what to use in its place."""
        names = dict.fromkeys([*self.digests, *MODEL_OPTIONS])
        changed = [name for name in names if saved.get(name) != self.digests.get(name)]
        if "target" in changed and "deployment" in changed:
            changed.remove("deployment")
        if changed:
            way_back = "The agent has been deployed again since, so"
            if "deployment" not in changed:
                way_back = "Call it as before, or"
            raise UsageError(
                f"{holder} holds answers for a different {' and '.join(changed)}, so nothing was "
                f"sent. {way_back} use {another}."
            )

    def completing(self, old: Mapping[str, Any]) -> dict[str, Any]:
        """An earlier release's digests, with ours for those that it lacked or made from code."""
        unknown = ["version", "deployment", *["target"] * self.in_kernel]
        had_input = old.get("input") != digest("None")
        return {**old, "input": digest(had_input), **{name: self.digests[name] for name in unknown}}


def fingerprint_of(
    address: Address, agent: Agent | None, options: Options, version: str | None
) -> Fingerprint:
    """Credentials are left out: they are renewed, and even their digest should not be stored."""
    target = address.target
    is_remote = isinstance(target, Target)
    name = agent.name if agent else address.label
    if address.in_kernel and not version:
        raise UsageError(
            f"The agent {name} is in this kernel, so kept answers could outlive a change to "
            'it. Pass a version, such as version="1", and change that when you change the agent.'
        )
    tools = tools_by_name(options["tools"]).values()
    if tools and not version:
        raise UsageError(
            "The tools are in this kernel, so kept answers could outlive a change to them. Pass a "
            'version, such as version="1", and change that when you change a tool.'
        )
    of_model = {
        "system": options["system"],
        "parameters": _public(options["parameters"]),
        "tools": [[tool.definition, tool.approval] for tool in tools],
    }
    route, params = (target.route, _public(target.params)) if is_remote else (None, {})
    facts = {
        **{name: value for name, value in options.items() if name in _SHAPING},
        "input": options["input"] is not None,
        "protocol": agent and agent.protocol,
        "user": agent and agent.user,
        "headers": _public(options["headers"]),
        "target": [name, agent and _links(agent), route, params],
        "deployment": agent and agent.deployment,
        "version": version,
        # Only where they are set, as answers that earlier releases kept have no digest of them.
        **{name: fact for name, fact in of_model.items() if fact},
    }
    digests = {name: digest(fact) for name, fact in facts.items()}
    learn_secrets(secrets := Secrets(), address, options)
    return Fingerprint(digests, address.in_kernel, secrets, agent is not None)


def agent_digest(agent: Agent) -> str:
    return digest([agent.name, _links(agent), agent.protocol, agent.user, agent.deployment])


def row_name(question: Question, files: Sequence[File]) -> str:
    """What a row is filed under: its question, or a digest if there is more to it than a text.

    A credential may be all that tells two users apart. Beside an actor it is free to be renewed.
    """
    if not (question.is_conversation or question.own or files):
        return question.prompts[0]
    own = {name: value for name, value in question.own.items() if name != "mode"}
    if "actor" in own and "headers" in own:
        own["headers"] = _public(own["headers"])
    references = [[file.name, file.mime_type, file.digest, file.note] for file in files]
    facts = [question.prompts, question.is_conversation, own, references]
    return f"<row {digest(Secrets(question.secrets).mark(facts))}>"


def digest(fact: Any) -> str:
    return hashlib.sha256(json.dumps(fact, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _links(agent: Agent) -> dict[str, str]:
    """They say where the agent is: two workspaces may each have one of its name."""
    workspace = agent.traces and agent.traces.workspace
    return {
        name: workspace.canonical(url) if workspace else url for name, url in agent.links.items()
    }


def _public(pairs: dict[str, Any] | None) -> dict[str, Any]:
    return {name: value for name, value in (pairs or {}).items() if not is_credential(name)}
