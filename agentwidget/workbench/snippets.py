"""A request as code that sends it again. Credentials are read from the environment, never shown."""

from __future__ import annotations

import json
import pprint
import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct

from ..workspace.refusals import profile_flag
from ..workspace.targets import INVOCATIONS_ROUTE

_LONGEST_ARGUMENT = 100_000
"""Linux refuses a single argument of over 128 KB."""
_OPENAI_FIELDS = ("input", "messages", "stream")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Snippet(Struct):
    """Code that sends a request again."""

    label: str
    language: str
    code: str


@dataclass(frozen=True)
class HttpCall:
    """A request, and what is known about how it was signed."""

    url: str
    headers: dict[str, str]
    body: dict[str, Any]
    app: str | None = None
    endpoint: str | None = None
    profile: str | None = None
    own_headers: Sequence[str] = ()
    """The names of the headers that the user gave."""
    in_workspace: bool = False
    is_route_optimized: bool = False

    @property
    def is_signed_in(self) -> bool:
        return self.in_workspace and not self.own_headers

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def needs_escapes(self) -> bool:
        """Whether the body has a lone surrogate, which httpx and OpenAI's client cannot encode."""
        return _SURROGATE.search(json.dumps(self.body, ensure_ascii=False)) is not None

    @property
    def variables(self) -> dict[str, str]:
        """The environment variable that stands for each of the user's headers."""
        return {name: variable_for(name) for name in self.own_headers}


def variable_for(name: str) -> str:
    """The environment variable that stands for a secret in code that is shown."""
    return "AGENT_" + re.sub(r"\W", "_", name.upper())


def snippets(call: HttpCall) -> list[Snippet]:
    is_invocation = call.url.endswith(INVOCATIONS_ROUTE)
    suits_openai = (call.app or call.endpoint) and not (is_invocation or call.needs_escapes)
    python = _openai(call) if suits_openai else _httpx(call)
    forms = [Snippet("curl", "bash", _curl(call)), Snippet("Python", "python", python)]
    if is_invocation and len(_json(call.body).encode()) <= _LONGEST_ARGUMENT:
        forms.append(Snippet("agentbricks", "bash", _agentbricks(call)))
    return forms


def how_to_sign_in(call: HttpCall) -> str | None:
    if call.is_signed_in:
        command = f"databricks auth token{profile_flag(call.profile)}"
        return f"For curl, set DATABRICKS_TOKEN to the access_token that `{command}` prints."
    if call.is_route_optimized:
        return (
            'Set AGENT_AUTHORIZATION to "Bearer" and a token for this endpoint alone: Databricks\' '
            "documentation on route-optimized endpoints says how to get one."
        )
    if call.own_headers:
        return f"Set {', '.join(call.variables.values())} to the values of your headers."
    return None


def _json(body: Any) -> str:
    """JSON with an escape for whatever a terminal would hide or act on."""
    text = json.dumps(body, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda m: m[0] if m[0].isprintable() else json.dumps(m[0])[1:-1], text)


def _command(lines: list[str]) -> str:
    return " \\\n  ".join(lines)


def _curl(call: HttpCall) -> str:
    lines = [
        "curl --request POST" + " --no-buffer" * call.streams,
        f"--url {shlex.quote(call.url)}",
    ]
    if call.is_signed_in:
        lines.append('--header "Authorization: Bearer $DATABRICKS_TOKEN"')
    for name, variable in call.variables.items():
        lines.append(f'--header {shlex.quote(f"{name}: ")}"${variable}"')
    lines += [f"--header {shlex.quote(f'{name}: {value}')}" for name, value in call.headers.items()]
    body = _json(call.body)
    if len(body.encode()) > _LONGEST_ARGUMENT:
        return _command([*lines, f"--data-binary @- <<'JSON'\n{body}\nJSON"])
    return _command([*lines, f"--data {shlex.quote(body)}"])


def _agentbricks(call: HttpCall) -> str:
    profile = profile_flag(call.profile) if call.app else ""
    base = call.url.removesuffix(INVOCATIONS_ROUTE)
    where = shlex.quote(call.app) if call.app else f"--url {shlex.quote(base)}"
    lines = [f"agentbricks{profile} endpoint invoke {where}", f"--path {INVOCATIONS_ROUTE}"]
    return _command([*lines, f"--json {shlex.quote(_json(call.body))}", *["--sse"] * call.streams])


def _literal(value: Any) -> str:
    text = pprint.pformat(value, width=88, sort_dicts=False)
    return textwrap.indent(text, " " * 8).lstrip()


def _arguments(*lines: str) -> str:
    return "".join(f"    {line},\n" for line in lines)


def _sign_in(call: HttpCall) -> str:
    return f"w = WorkspaceClient({f'profile={call.profile!r}' if call.profile else ''})\n"


def _extra_headers(call: HttpCall) -> dict[str, str]:
    return {name: value for name, value in call.headers.items() if name.lower() != "content-type"}


def _httpx(call: HttpCall) -> str:
    fixed, body = _extra_headers(call), f"json={_literal(call.body)}"
    imports = "import os\n" * bool(call.variables)
    if call.needs_escapes:
        fixed, body = call.headers, f"content=json.dumps({_literal(call.body)})"
        imports = f"import json\n{imports}"
    headers = [f"{name!r}: {value!r}" for name, value in fixed.items()]
    headers += [f"{name!r}: os.environ[{variable!r}]" for name, variable in call.variables.items()]
    opening = f"{imports}\nimport httpx\n".lstrip()
    if call.is_signed_in:
        headers.append("**w.config.authenticate()")
        opening += f"from databricks.sdk import WorkspaceClient\n\n{_sign_in(call)}"
    arguments = _arguments(
        repr(call.url), f"headers={{{', '.join(headers)}}}", body, "timeout=None"
    )
    if not call.streams:
        ending = "response.raise_for_status()\nprint(response.json())\n"
        return f"{opening}\nresponse = httpx.post(\n{arguments})\n{ending}"
    return (
        f"{opening}\nwith httpx.stream(\n    'POST',\n{arguments}) as response:\n"
        "    response.raise_for_status()\n"
        "    for line in response.iter_lines():\n"
        "        if line.startswith('data: '):\n"
        "            print(line.removeprefix('data: '))\n"
    )


def _openai(call: HttpCall) -> str:
    model = f"apps/{call.app}" if call.app else call.endpoint
    lines = [f"model={model!r}"]
    lines += [f"{name}={_literal(call.body[name])}" for name in _OPENAI_FIELDS if name in call.body]
    extra = {name: value for name, value in call.body.items() if name not in _OPENAI_FIELDS}
    if call.endpoint:
        extra.pop("model", None)  # On the shared routes it names the endpoint.
    for name, value in (("extra_body", extra), ("extra_headers", _extra_headers(call))):
        if value:
            lines.append(f"{name}={_literal(value)}")
    route = "responses" if "input" in call.body else "chat.completions"
    return (
        "from databricks.sdk import WorkspaceClient\n"
        f"from databricks_openai import DatabricksOpenAI\n\n{_sign_in(call)}"
        "client = DatabricksOpenAI(workspace_client=w)\n\n"
        f"response = client.{route}.create(\n{_arguments(*lines)})\n"
        + ("for chunk in response:\n    print(chunk)\n" if call.streams else "print(response)\n")
    )
