"""Words a 401 or a 403 from Databricks: its cause, and a next step that fits the sign-in."""

from __future__ import annotations

import re
import shlex
from typing import TYPE_CHECKING

from ..transport.failures import answered
from .notebook import in_notebook
from .visitor import EXPIRED, NOT_PERMITTED, is_visitors

if TYPE_CHECKING:
    from databricks.sdk.config import Config

AS_SERVICE_PRINCIPAL = (
    "a service principal: workspace=WorkspaceClient(host=..., client_id=..., client_secret=...)."
)
PLATFORM_FAULT = "The fault is on Databricks' side. Retry in a moment, or see its status page."
MISSING_SCOPE = re.compile(r"(required|missing|invalid|insufficient)\W+(\w+ )?scope", re.I)
_BAD_TOKEN = re.compile(r"invalid (access )?token|token (is |has )?expired", re.I)
_ADVICE_BY_CAUSE = {
    re.compile(r"rate limit of 0", re.I): (
        "Databricks has turned it off for this workspace, as it does on trials, so no permission "
        "helps. Pick another model, or ask Databricks to lift the limit."
    ),
    MISSING_SCOPE: (
        "Use a token that has that scope. In an app, add it to the app's user authorization."
    ),
    re.compile(r"IP ACL|IP access list|network access", re.I): (
        "Connect from a network that the workspace allows, such as your company's VPN."
    ),
}


def refusal(config: Config, status: int, cause: str, permission: str) -> str:
    """The message for a refused request, which takes `permission`."""
    advice = advice_for(cause)
    if not advice and (status != 403 or _BAD_TOKEN.search(cause)):
        said = answered(status, cause)
        return f"Databricks did not accept your sign-in {said} {_sign_in_again(config)}"
    if is_visitors(config.token):
        advice = f"{NOT_PERMITTED} {advice or f'It takes {permission}.'}"
    elif not advice:
        advice = f"You need {permission}: ask its owner or an admin."
        if not cause:
            advice += f" If you have it, your token has expired. {_sign_in_again(config)}"
    return f"Databricks refused the request {answered(status, cause)} {advice}"


def advice_for(cause: str) -> str | None:
    """The next step for a cause that neither a permission nor a new sign-in would remove."""
    return next((step for words, step in _ADVICE_BY_CAUSE.items() if words.search(cause)), None)


def how_to_get_oauth(config: Config) -> str:
    if in_notebook(config):
        return f"Use {AS_SERVICE_PRINCIPAL}"
    return f"Run {_login(config)} and pass that profile as profile=."


def _sign_in_again(config: Config) -> str:
    if is_visitors(config.token):
        return EXPIRED
    if config.auth_type == "oauth-m2m":
        return "Check that the service principal belongs to this workspace, then retry."
    if in_notebook(config):
        return f"Detach the notebook and attach it again, or use {AS_SERVICE_PRINCIPAL}"
    if config.auth_type == "pat":
        return f"Renew the token, or run {_login(config)}, then retry."
    return f"Run {_login(config)}, then retry."


def profile_flag(profile: str | None) -> str:
    """What names the profile on a command line, with the space before it."""
    return f" --profile {shlex.quote(profile)}" if profile else ""


def _login(config: Config) -> str:
    return f"`databricks auth login --host {config.host}{profile_flag(config.profile)}`"
