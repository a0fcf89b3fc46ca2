"""Finds what a name stands for in a workspace."""

from __future__ import annotations

import contextlib
import difflib
import re
from collections.abc import Callable, Sequence
from functools import partial

from ..conversation.errors import AgentError, RequestError, suppress_status
from ..transport.http import Http
from . import listing
from .catalog import App, Endpoint, GenieAgent, ModelService, Record
from .refusals import MISSING_SCOPE
from .targets import Target

_GENIE_ID = re.compile(r"[0-9a-f]{32}")
_CLI_PREFIX = "agent-bricks-"
_PREFIXES = re.compile(rf"^({_CLI_PREFIX}|(system\.ai\.)?(databricks-)?)")
_PLACES = (
    ("app", f"{listing.APPS}/", App.read, "CAN USE on that app"),
    ("app", f"{listing.APPS}/{_CLI_PREFIX}", App.read, "CAN USE on that app"),
    ("endpoint", f"{listing.ENDPOINTS}/", Endpoint.read, "CAN QUERY on that endpoint"),
    ("genie", f"{listing.GENIE}/", GenieAgent.read, "CAN RUN on that Genie Agent"),
    ("model", f"{listing.MODEL_SERVICES}/", ModelService.read, ModelService.permission),
)
"""Where a name may be: the kind, the path before the name, its reader and what it takes to see."""
_KIND_IN_WORDS = {"name": "app or endpoint", "genie": "Genie Agent", "model": "model service"}


def find(target: Target, api_for: Callable[[str], Http]) -> Record:
    """The target's record. `api_for` gives the workspace's API, whose 403 names a permission."""
    with contextlib.closing(api_for("permission to see it")) as api:
        found = _genie(api, target, api_for) if target.kind == "genie" else _named(target, api_for)
        if target.kind == "model" and not found:
            found = _listed_model(api, target.name)
        if not found:
            raise _unknown(api, target)
    if len(found) > 1:
        choices = " or ".join(f'"{agent.target}"' for agent in found)
        raise AgentError(f"{target.name!r} is ambiguous. Use {choices}.", unsent=True)
    return found[0]


def successor(api: Http, name: str) -> str:
    """What to use in place of a model endpoint that Unity Gateway has replaced."""
    services = _or_nothing(lambda: listing.model_services(api, "system.ai"))
    same = (each.name for each in services if _bare(each.name) == _bare(name))
    if service := next(same, None):
        return f'Use the model service "{service}" as the target.'
    return (
        f'Use a model service as the target, such as "system.ai.{_bare(name)}". AgentChat() lists '
        "the ones there are."
    )


def _named(target: Target, api_for: Callable[[str], Http]) -> Sequence[Record]:
    found: list[Record] = []
    refusal = None
    for kind, prefix, read, permission in _PLACES:
        if kind not in (("app", "endpoint") if target.kind == "name" else (target.kind,)):
            continue
        try:
            with contextlib.closing(api_for(permission)) as api:
                found.append(read(api.get(prefix + target.name)))
        except RequestError as error:
            # 400 is the answer to a name that could not be an app's, such as one with "_".
            if error.status not in (400, 403, 404, 501):
                raise
            if kind == "model" and MISSING_SCOPE.search(str(error)):
                return [ModelService(target.name)]  # The token may query it, and not read it.
            if error.status == 403:
                refusal = refusal or error
        if found and target.kind != "name":
            break
    if refusal and not found:
        raise refusal
    return found


def _genie(api: Http, target: Target, api_for: Callable[[str], Http]) -> Sequence[Record]:
    """The Genie Agents with this id or title. Either the list or the record may be missing."""
    by_id, by_list = partial(_named, target, api_for), partial(_titled, api, target.name)
    if target.origin or _GENIE_ID.fullmatch(target.name):
        return by_id() or _or_nothing(by_list)
    return by_list() or (_or_nothing(by_id) if re.fullmatch(r"[\w-]+", target.name) else [])


def _or_nothing(look: Callable[[], Sequence[Record]]) -> Sequence[Record]:
    """What a look finds. One that fails finds nothing."""
    with contextlib.suppress(RequestError):
        return look()
    return []


def _titled(api: Http, title: str) -> Sequence[Record]:
    """The listed Genie Agents with this id or title. An exact match outranks one in any case."""
    listed: list[GenieAgent] = []
    with suppress_status(404):
        listed = listing.genie_agents(api)
    exact = [each for each in listed if title in (each.id, each.name.strip())]
    return exact or [each for each in listed if each.name.strip().casefold() == title.casefold()]


def _listed_model(api: Http, name: str) -> Sequence[Record]:
    """The model service with this name in any case. If none can be listed, it is assumed."""
    for schema in (name.rpartition(".")[0].lower(), None):
        with contextlib.suppress(RequestError):
            listed = listing.model_services(api, schema)
            return [each for each in listed if each.name.lower() == name.lower()]
    return [ModelService(name)]


def _unknown(api: Http, target: Target) -> AgentError:
    targets: dict[str, list[str]] = {}
    for agent in _or_nothing(lambda: listing.everything(api).agents):
        spelled = f"genie/{agent.name}" if isinstance(agent, GenieAgent) else agent.target
        targets.setdefault(_bare(agent.name), []).append(spelled)
    nearest = difflib.get_close_matches(_bare(target.name), targets)
    choices = dict.fromkeys(f'"{choice}"' for name in nearest for choice in targets[name])
    advice = (
        f"Did you mean {' or '.join(choices)}?"
        if choices
        else "AgentChat() lists the ones there are."
    )
    kind = _KIND_IN_WORDS.get(target.kind, target.kind)
    return AgentError(f"{api.base} has no {kind} {target.name!r}. {advice}", unsent=True)


def _bare(name: str) -> str:
    """A name without the prefix that the platform gave it."""
    return _PREFIXES.sub("", name.casefold())
