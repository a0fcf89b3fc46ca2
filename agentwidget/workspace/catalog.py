"""What a workspace says about its apps, serving endpoints, Genie Agents and model services."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, ClassVar

from ..conversation.errors import AgentError
from ..transport.json_access import dig, items, number_at, text_at
from .targets import with_scheme

_OWN_ROUTE_ONLY_SINCE_MS = 1_758_499_200_000  # 22 September 2025.
_CHAT_APIS = {
    "mlflow/v1/chat/completions": "chat",
    "mlflow/v1/responses": "responses",
    "openai/v1/chat/completions": "chat",
    "openai/v1/responses": "responses",
}
"""The gateway's routes that we speak, each with its protocol. The first is preferred."""


class _Described:
    """The base of the records."""

    @property
    def problem(self) -> str | None:
        """Why it cannot answer now, and what to do about that."""
        return None

    @property
    def ready(self) -> bool:
        return self.problem is None

    def require_ready(self) -> None:
        if self.problem:
            raise AgentError(self.problem, unsent=True)


@dataclass(frozen=True)
class App(_Described):
    """A Databricks app, as the workspace describes it."""

    kind: ClassVar[str] = "app"
    can_chat: ClassVar[bool] = True
    name: str
    url: str
    state: str
    description: str
    oauth_client_id: str | None
    experiment: str | None
    deployment: str | None

    @classmethod
    def read(cls, data: Any) -> App:
        compute = text_at(data, "compute_status", "state") or "ACTIVE"
        state = text_at(data, "app_status", "state") or "RUNNING"
        # The second list adds what the app inherits from its space.
        resources = items(data, "resources") + items(data, "effective_resources")
        experiments = (text_at(r, "experiment", "experiment_id") for r in resources)
        return cls(
            name=text_at(data, "name") or "",
            url=(text_at(data, "url") or "").rstrip("/"),
            state=(state if compute in ("ACTIVE", "UPDATING") else compute).lower(),
            description=text_at(data, "description") or "",
            oauth_client_id=text_at(data, "oauth2_app_client_id"),
            experiment=next(filter(None, experiments), None),
            deployment=text_at(data, "active_deployment", "deployment_id"),
        )

    @property
    def target(self) -> str:
        return f"apps/{self.name}"

    @property
    def is_stopped(self) -> bool:
        return self.state in ("stopped", "stopping")

    @property
    def problem(self) -> str | None:
        # While a new version deploys, the old one still answers.
        if self.url and self.state in ("running", "deploying"):
            return None
        if self.state == "starting":
            advice = "Wait a minute, then retry."
        elif self.is_stopped:
            advice = f"Start it with `databricks apps start {self.name}`, then retry."
        else:
            advice = "Look at its logs in the workspace, deploy it again, then retry."
        state = self.state if self.url or self.state != "running" else "not deployed"
        return f"The app {self.name} is not running ({state}). {advice}"


@dataclass(frozen=True)
class DataPlane:
    """A route-optimized endpoint's own address, and what a token for it must be granted.

    Attributes:
        is_optional: Whether the endpoint is old enough to answer at the workspace's URL too.
    """

    base: str
    authorization_details: str
    is_optional: bool

    @classmethod
    def read(cls, endpoint: Any) -> DataPlane | None:
        info = dig(endpoint, "data_plane_info", "query_info")
        if not (dig(endpoint, "route_optimized") and (url := text_at(info, "endpoint_url"))):
            return None
        return cls(
            with_scheme(url).removesuffix("/invocations"),
            text_at(info, "authorization_details") or "",
            0 < (number_at(endpoint, "creation_timestamp") or 0) < _OWN_ROUTE_ONLY_SINCE_MS,
        )


@dataclass(frozen=True)
class Endpoint(_Described):
    """A Model Serving endpoint, as the workspace describes it."""

    kind: ClassVar[str] = "endpoint"
    name: str
    task: str
    state: str
    description: str
    is_foundation_model: bool
    experiment: str | None
    deployment: str | None
    data_plane: DataPlane | None
    permission_level: str | None

    @classmethod
    def read(cls, data: Any) -> Endpoint:
        task = text_at(data, "task") or ""
        entities = items(data, "config", "served_entities")
        experiments = (text_at(e, "environment_vars", "MLFLOW_EXPERIMENT_ID") for e in entities)
        return cls(
            name=text_at(data, "name") or "",
            task=task,
            state=_endpoint_state(data),
            description=text_at(data, "description") or "",
            is_foundation_model=task.startswith("llm/")
            or dig(data, "endpoint_type") == "FOUNDATION_MODEL_API",
            experiment=next(filter(None, experiments), None),
            deployment=_endpoint_deployment(data),
            data_plane=DataPlane.read(data),
            permission_level=text_at(data, "permission_level"),
        )

    @property
    def target(self) -> str:
        return f"endpoints/{self.name}"

    @property
    def can_chat(self) -> bool:
        return self.task.startswith("agent/") or self.task == "llm/v1/chat"

    @property
    def problem(self) -> str | None:
        if self.state == "ready":
            return None
        where = "under Serving in the workspace"
        if self.state == "stopped":
            return f"The endpoint {self.name} is stopped. Start it {where}, then retry."
        advice = f"Wait for its update to finish, or start it {where}, then retry."
        if self.state == "failed":
            advice = f"Its update failed: read its events and logs {where}."
        return f"The endpoint {self.name} is not ready. {advice}"


@dataclass(frozen=True)
class GenieAgent(_Described):
    """A Genie Agent, which the API calls a space. `name` is its title, which others may share."""

    kind: ClassVar[str] = "Genie"
    state: ClassVar[str] = "ready"
    can_chat: ClassVar[bool] = True
    id: str
    name: str
    description: str

    @classmethod
    def read(cls, data: Any) -> GenieAgent:
        id = text_at(data, "space_id") or ""
        return cls(id, text_at(data, "title") or id, text_at(data, "description") or "")

    @property
    def target(self) -> str:
        return f"genie/{self.id}"


@dataclass(frozen=True)
class ModelService(_Described):
    """A model behind Unity Gateway. With no `apis`, it has not said which routes it serves."""

    kind: ClassVar[str] = "model"
    state: ClassVar[str] = "ready"
    permission: ClassVar[str] = "EXECUTE on the model service, with USE CATALOG and USE SCHEMA"
    name: str
    description: str = ""
    apis: tuple[str, ...] = ()
    deployment: str | None = None

    @classmethod
    def read(cls, data: Any) -> ModelService:
        routing = dig(data, "config", "routing")
        return cls(
            (text_at(data, "name") or "").removeprefix("model-services/"),
            text_at(data, "comment") or "",
            tuple(map(str, items(data, "supported_api_types"))),
            json.dumps(routing, sort_keys=True) if routing else None,
        )

    @property
    def target(self) -> str:
        return self.name

    @property
    def chat_apis(self) -> dict[str, str]:
        """The routes on which it chats, each with its protocol. The first is preferred."""
        return {api: _CHAT_APIS[api] for api in _CHAT_APIS if api in self.apis or not self.apis}

    @property
    def can_chat(self) -> bool:
        return bool(self.chat_apis)


Record = App | Endpoint | GenieAgent | ModelService


def _endpoint_state(data: Any) -> str:
    if (text_at(data, "state", "ready") or "READY") == "READY":
        return "ready"
    entities = items(data, "config", "served_entities")
    if dig(data, "state", "suspend") == "STOPPED" or any(
        dig(entity, "state", "deployment") == "DEPLOYMENT_STOPPED" for entity in entities
    ):
        return "stopped"
    return "failed" if dig(data, "state", "config_update") == "UPDATE_FAILED" else "not ready"


def _endpoint_deployment(data: Any) -> str | None:
    """What changes with each deployment. It has the id, as a new endpoint counts versions anew."""
    config_version = dig(data, "config", "config_version")
    served = sorted(
        [
            text_at(entity, "entity_name") or "",
            text_at(entity, "entity_version") or "",
            text_at(entity, "foundation_model", "name") or "",
            text_at(entity, "external_model", "name") or "",
        ]
        for entity in items(data, "config", "served_entities")
    )
    if config_version is None and not any(map(any, served)):
        return None
    return json.dumps([text_at(data, "id"), config_version, served])
