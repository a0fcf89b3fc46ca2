"""Lists what a workspace has."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent import futures
from dataclasses import dataclass
from typing import Any

from ..conversation.errors import RequestError
from ..transport.http import Http
from ..transport.json_access import items, text_at
from ..transport.run_context import RunContext
from .catalog import App, Endpoint, GenieAgent, ModelService, Record

APPS = "/api/2.0/apps"
ENDPOINTS = "/api/2.0/serving-endpoints"
GENIE = "/api/2.0/genie/spaces"
MODEL_SERVICES = "/api/2.1/unity-catalog/model-services"


@dataclass(frozen=True)
class Listing:
    """Everything that can chat, and a sentence for each kind that could not be listed."""

    agents: list[Record]
    problems: list[str]


def apps(api: Http) -> list[App]:
    return [App.read(data) for data in paged(api, APPS, "apps")]


def endpoints(api: Http) -> list[Endpoint]:
    return [Endpoint.read(data) for data in paged(api, ENDPOINTS, "endpoints")]


def genie_agents(api: Http) -> list[GenieAgent]:
    return [GenieAgent.read(data) for data in paged(api, GENIE, "spaces")]


def model_services(api: Http, schema: str | None = None) -> list[ModelService]:
    """The services in a schema or in all. If not all can be listed, those in "system.ai"."""
    scope = {"parent": f"schemas/{schema}"} if schema else {}
    try:
        pages = paged(api, MODEL_SERVICES, "model_services", None, **scope)
        return [ModelService.read(data) for data in pages]
    except RequestError as error:
        if schema or error.status is None:
            raise
        return model_services(api, "system.ai")


_KINDS: dict[str, Callable[[Http], Any]] = {
    "Apps": apps,
    "Serving endpoints": endpoints,
    "Genie Agents": genie_agents,
    "Model services": model_services,
}


def everything(api: Http) -> Listing:
    """All that can chat. The kinds are listed side by side, so that their waits do not add up."""
    with futures.ThreadPoolExecutor(len(_KINDS), "agentwidget-query") as threads:
        asked = {kind: threads.submit(read, api) for kind, read in _KINDS.items()}
    agents: list[Record] = []
    errors: dict[str, RequestError] = {}
    for kind, answer in asked.items():
        try:
            agents += [record for record in answer.result() if record.can_chat]
        except RequestError as error:
            errors[kind] = error
    # A 404 is the answer of a workspace that has no such feature.
    failed = {kind: error for kind, error in errors.items() if error.status != 404}
    if len(errors) == len(_KINDS):
        raise next(iter((failed or errors).values()))
    return Listing(agents, [f"{kind} are not listed. {error}" for kind, error in failed.items()])


def paged(
    api: Http, path: str, key: str, context: RunContext | None = None, **params: object
) -> Iterator[Any]:
    """The records under `key` on every page. A page may be empty and still have a next one."""
    seen = set()
    while True:
        page = api.get(path, context, params=params)
        yield from items(page, key)
        token = text_at(page, "next_page_token")
        if not token or token in seen:
            return
        seen.add(token)
        params = params | {"page_token": token}
