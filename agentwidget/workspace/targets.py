"""Reads a target as people type or paste it. No I/O."""

from __future__ import annotations

import base64
import dataclasses
import re
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from ..conversation.errors import UsageError

INVOCATIONS_ROUTE = "/api/invocations"

_FORMS = (
    'Use "apps/<name>", "endpoints/<name>", "genie/<id or title>", a model service such as '
    '"system.ai.<model>", a bare name, an http(s) URL, or "demo".'
)
_THREE_PARTS = r"\w[\w-]*\.\w[\w-]*\.\w[\w-]*"
_MODEL_NAME = re.compile(rf"(?:(?:endpoints|model-services):?/+)?({_THREE_PARTS})/?")
_MODEL_PAGE = re.compile(
    r"/(?:explore/model-services|ml/ai-gateway|api/2\.1/unity-catalog/model-services)"
    r"/(\w[\w-]*)[./](\w[\w-]*)[./](\w[\w-]*)(?:/.*)?"
)
_GATEWAY_BASE = re.compile(r"/ai-gateway(?:/(?:mlflow|openai)/v1)?")
_DATA_PLANE_PATH = re.compile(r"/(\d+)/serving-endpoints/(\w[\w-]*)/invocations")
_GENIE_NAME = re.compile(r"genie:?/+\s*(\S.*)")
_NAME = re.compile(r"(?:(app|endpoint)s:?/+)?(\w[\w.-]*)/?")
_LOCAL_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)|[\w.-]+:\d+(/|$)")
_DATABRICKS_HOST = re.compile(
    r"[\w.-]+\.(databricksapps\.com|databricks\.(com|us|azure\.(cn|us))|azuredatabricks\.net)"
    r"(:443)?(/|$)",
    re.IGNORECASE,
)
_SHARED_ROUTE = re.compile(r"/serving-endpoints(?:/(responses|chat/completions))?")
_ENDPOINT_PATH = re.compile(r"/(?:serving-endpoints|ml/endpoints)/(\w[\w.-]*)(?:/.*)?")
_SERVED_MODEL = re.compile(r"/served-models/\w[\w.-]*/invocations$")
_APP_PAGE = re.compile(r"/apps(?:-v2/app)?/(\w[\w.-]*)(?:/.*)?")
_GENIE_PATH = re.compile(
    r"(?:/embed|/api/2\.0)?/genie/(?:rooms|spaces|agents)/(?P<id>[\w-]+)"
    r"(?:/(?:chats|conversations)/(?P<conversation>[\w-]+))?(?P<rest>/.*)?"
)
_PROTOCOL_BY_ROUTE = {
    INVOCATIONS_ROUTE: "invocations",
    "/chat/completions": "chat",
    "/responses": "responses",
    "/invocations": None,
}


@dataclass(frozen=True)
class Target:
    """A name or a URL, taken apart.

    A "model" is a model service, and a "gateway" the route that all of those share. A target with
    a `base` can also be called as a plain URL, with headers of the user's own.
    """

    kind: Literal["app", "endpoint", "genie", "model", "shared", "gateway", "name", "url"]
    label: str
    """Safe to show and to save: it has no password and no query."""
    name: str = ""
    origin: str | None = None
    base: str = ""
    route: str | None = None
    protocol: str | None = None
    conversation: str | None = None
    """The Genie conversation that a pasted URL shows."""
    workspace_id: str | None = None
    params: dict[str, str] = field(default_factory=dict, repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def by_name(self) -> str:
        """The same target, in whichever workspace one is signed in to."""
        prefix = {"app": "apps/", "endpoint": "endpoints/", "genie": "genie/"}.get(self.kind, "")
        return prefix + self.name

    @property
    def is_named_by_model(self) -> bool:
        """Whether the option `model` says which agent it is."""
        return self.kind in ("shared", "gateway", "model")

    @property
    def implied_options(self) -> list[str]:
        """The options whose values the name or the URL itself gives."""
        is_implied = {"model": self.kind == "model", "protocol": self.protocol is not None}
        return [name for name in is_implied if is_implied[name]]

    @property
    def on_databricks(self) -> bool:
        return bool(self.origin and _DATABRICKS_HOST.fullmatch(self.origin.partition("://")[2]))


def parse_target(text: str) -> Target:
    text = text.strip()
    if _DATABRICKS_HOST.match(text):
        return _parse_url(f"https://{text}")
    if _LOCAL_HOST.match(text):
        return _parse_url(f"http://{text}")
    if text.lower().startswith(("http://", "https://")):
        return _parse_url(text)
    if genie := _GENIE_NAME.fullmatch(text):
        return Target("genie", f"genie/{genie[1]}", genie[1])
    if model := _MODEL_NAME.fullmatch(text):  # An endpoint's name has no dots.
        return Target("model", model[1], model[1])
    match = _NAME.fullmatch(text)
    if not match or text in ("apps/", "endpoints/", "genie/"):
        shown = text.rpartition("@")[2].partition("?")[0][:80]
        raise UsageError(f"{shown!r} is not a target. {_FORMS}")
    kind, name = match.groups()
    if kind is None:
        return Target("name", name, name)
    return Target("app" if kind == "app" else "endpoint", f"{kind}s/{name}", name)


def origin_of(url: str) -> str:
    """Scheme, host and port, spelled one way so that two can be compared."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    default_port = parts.port in (None, {"http": 80, "https": 443}.get(parts.scheme))
    port = "" if default_port else f":{parts.port}"
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}{port}"


def with_scheme(address: str) -> str:
    """The address as a URL. The platform gives some without a scheme."""
    return address if "://" in address else f"https://{address}"


def _parse_url(url: str) -> Target:
    try:
        parts, origin = urlsplit(url), origin_of(url)
    except ValueError:
        parts = None
    if parts is None or not parts.hostname or re.search(r"\s", url):
        raise UsageError("That URL is malformed. Write it like http://localhost:8000.")
    path = parts.path.rstrip("/")
    params = dict(parse_qsl(parts.query))
    if path == "/ml/playground" and "endpoints" in params:
        path = f"/ml/endpoints/{params['endpoints']}"
    id = workspace_in(params)
    if named := _named_by(origin, path):
        return dataclasses.replace(named, workspace_id=id)
    route = next((route for route in _PROTOCOL_BY_ROUTE if path.endswith(route)), None)
    user, password = parts.username, parts.password or ""
    plain = Target(
        "url",
        origin + path,
        origin=origin,
        base=origin + path.removesuffix(route or ""),
        route=route,
        protocol=_PROTOCOL_BY_ROUTE.get(route or ""),
        params=params,
        headers={} if user is None else basic_auth(unquote(user), unquote(password)),
    )
    if _GATEWAY_BASE.fullmatch(path.removesuffix(route or "")):
        return dataclasses.replace(plain, kind="gateway", workspace_id=id)
    if optimized := _DATA_PLANE_PATH.fullmatch(path):
        id, name = optimized.groups()
        return dataclasses.replace(plain, kind="endpoint", name=name, workspace_id=id)
    return plain


def workspace_in(params: dict[str, str]) -> str | None:
    """The workspace's id in a URL's query. As in the SDK, `w` outranks `o`, and 0 is none."""
    id = params.get("w") or params.get("o", "0")
    if not re.fullmatch(r"[!-~]+", id):  # It may become a header.
        return None
    return None if id == "0" else id


def _named_by(origin: str, path: str) -> Target | None:
    """What a page or a route of a workspace stands for."""
    label = origin + path
    if shared := _SHARED_ROUTE.fullmatch(path):
        protocol = _PROTOCOL_BY_ROUTE.get(f"/{shared[1]}")
        return Target("shared", label, origin=origin, protocol=protocol)
    if model := _MODEL_PAGE.fullmatch(path):
        return Target("model", label, ".".join(model.groups()), origin)
    if endpoint := _ENDPOINT_PATH.fullmatch(path):
        if _MODEL_NAME.fullmatch(endpoint[1]):
            return Target("model", label, endpoint[1], origin)
        one_model = _SERVED_MODEL.search(path)
        return Target(
            "endpoint", label, endpoint[1], origin, route=one_model[0] if one_model else None
        )
    if genie := _GENIE_PATH.fullmatch(path):
        protocol = "responses" if genie["rest"] == "/responses" else None
        return Target(
            "genie",
            label,
            genie["id"],
            origin,
            protocol=protocol,
            conversation=genie["conversation"],
        )
    is_workspace = _DATABRICKS_HOST.match(urlsplit(origin).hostname or "")
    if is_workspace and "databricksapps" not in origin and (app := _APP_PAGE.fullmatch(path)):
        return Target("app", label, app[1], origin)
    return None


def basic_auth(user: str, password: str) -> dict[str, str]:
    pair = base64.b64encode(f"{user}:{password}".encode()).decode()
    return {"Authorization": f"Basic {pair}"}
