"""The credentials for a workspace, and for the other hosts that it names."""

from __future__ import annotations

import contextlib
import re
import threading
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..conversation.errors import RequestError, SignInError
from ..forks import renew_in_children
from ..transport.credentials import FixedHeaders
from ..transport.failures import answered, capitalized, sentence
from ..transport.http import Http
from ..transport.json_access import dig, text_at
from ..transport.run_context import RunContext
from . import refusals
from .notebook import in_notebook
from .signin import SignIn
from .visitor import is_visitors

if TYPE_CHECKING:
    from databricks.sdk.config import Config

_RENEW_EARLY_S = 40
_NOT_OAUTH = ("pat", "basic", "runtime")
_JWT = re.compile(r"eyJ[^.]*\.[^.]*\.[^.]*")  # An OAuth token that was passed as token=.
_URN = "urn:ietf:params:oauth"
_NO_PERSONAL_TOKEN = "does not accept a personal access token."


class WorkspaceCredentials:
    """The credentials for the workspace host. A lasting 403 says that `permission` is missing.

    `routing` has the header that picks the workspace on a host that serves several.
    """

    def __init__(self, sign_in: SignIn, permission: str, routing: Mapping[str, str]) -> None:
        self._sign_in = sign_in
        self._permission = permission
        self._routing = routing

    def headers(self) -> Mapping[str, str]:
        return {**self._sign_in.headers(), **self._routing}

    def refresh(self) -> None:
        self._sign_in.renew()

    def refusal(self, status: int, cause: str) -> str:
        return refusals.refusal(self._sign_in.config, status, cause, self._permission)


class _OAuthCredentials(WorkspaceCredentials):
    """The credentials for a host that takes only OAuth, which errors call `subject`."""

    def __init__(
        self, sign_in: SignIn, permission: str, routing: Mapping[str, str], subject: str
    ) -> None:
        super().__init__(sign_in, permission, routing)
        self._subject = subject
        self._token, self._good_until = "", 0.0
        self.after_fork()
        renew_in_children(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()

    def refresh(self) -> None:
        self._good_until = 0.0
        super().refresh()

    def _exchanged(self) -> str:
        with self._lock:
            if time.time() >= self._good_until:
                self._token, lifetime = self._exchange()
                self._good_until = time.time() + lifetime - _RENEW_EARLY_S
            return f"Bearer {self._token}"

    def _exchange(self) -> tuple[str, float]:
        """A token for this host alone, and the seconds that it lasts."""
        raise NotImplementedError

    def _own_token(self) -> str:
        return self._sign_in.headers()["Authorization"].partition(" ")[2]

    def _for_notebook(self, **fields: str) -> tuple[str, float]:
        form = {
            "grant_type": f"{_URN}:grant-type:token-exchange",
            "subject_token": self._own_token(),
            "subject_token_type": "urn:databricks:params:oauth:token-type:personal-access-token",
            "requested_token_type": f"{_URN}:token-type:access_token",
            "scope": "all-apis",
        }
        return self._grant(form | fields, "this notebook's token")

    def _grant(self, form: dict[str, str], held: str) -> tuple[str, float]:
        def refused(cause: str) -> SignInError:
            advice = refusals.advice_for(cause) or (
                f"Check that you have {self._permission}, or use {refusals.AS_SERVICE_PRINCIPAL}"
            )
            return SignInError(
                f"Databricks refused to exchange {held} for one for {self._subject}: "
                f"{sentence(cause or 'it gave no reason')} {advice}"
            )

        def explain(error: RequestError, cause: str) -> RequestError:
            error.unsent, error.status = True, None  # Or it would pass for the agent's answer.
            return error if error.transient else refused(cause)

        host, context = self._sign_in.config.host, RunContext()
        context.secrets.learn({"token": [form.get("subject_token"), form.get("assertion")]})
        subject, advice = "the workspace's token service", refusals.PLATFORM_FAULT
        http = Http(host, FixedHeaders(host), subject, fault_advice=advice, explain=explain)
        with contextlib.closing(http):
            granted = http.call("POST", "/oidc/v1/token", context, form=form)
        with contextlib.suppress(TypeError, ValueError):
            if token := text_at(granted, "access_token"):
                return token, float(dig(granted, "expires_in"))
        raise refused("its answer holds no token")

    def _needs_oauth(self, what_happened: str) -> str:
        return (
            f"{capitalized(self._subject)} {what_happened} It needs a Databricks OAuth token. "
            f"{refusals.how_to_get_oauth(self._sign_in.config)}"
        )


class AppCredentials(_OAuthCredentials):
    """The credentials for one app. A notebook's token is exchanged for one of the app's own."""

    def __init__(self, sign_in: SignIn, app: str, audience: str | None) -> None:
        super().__init__(sign_in, f"CAN USE on the app {app}", {}, f"the app {app}")
        self._audience = audience or ""

    def headers(self) -> Mapping[str, str]:
        config = self._sign_in.config
        if in_notebook(config) and not _is_oauth(config):
            return {"Authorization": self._exchanged()}
        return {"Authorization": self._sign_in.headers()["Authorization"]}

    def refusal(self, status: int, cause: str) -> str:
        if status == 403 or refusals.advice_for(cause) or is_visitors(self._sign_in.config.token):
            return super().refusal(status, cause)
        if _is_personal(self._sign_in.config):
            return self._needs_oauth(_NO_PERSONAL_TOKEN)
        return self._needs_oauth(f"did not accept your sign-in {answered(status, cause)}")

    def _exchange(self) -> tuple[str, float]:
        return self._for_notebook(audience=self._audience)


class DataPlaneCredentials(_OAuthCredentials):
    """The credentials for one route-optimized endpoint: a token that can only query it."""

    def __init__(
        self, sign_in: SignIn, routing: Mapping[str, str], endpoint: str, details: str
    ) -> None:
        subject = f"the route-optimized endpoint {endpoint}"
        super().__init__(sign_in, f"CAN QUERY on {endpoint}", routing, subject)
        self._details = details

    def headers(self) -> Mapping[str, str]:
        return {"Authorization": self._exchanged(), **self._routing}

    def _exchange(self) -> tuple[str, float]:
        config = self._sign_in.config
        if _is_personal(config):
            raise SignInError(self._needs_oauth(_NO_PERSONAL_TOKEN))
        form = {
            "grant_type": f"{_URN}:grant-type:jwt-bearer",
            "authorization_details": self._details,
        }
        try:
            return self._grant(form | {"assertion": self._oauth_token()}, "your token")
        except SignInError:  # The SDK's cached token may have been revoked.
            self._sign_in.renew()
            return self._grant(form | {"assertion": self._oauth_token()}, "your token")

    def _oauth_token(self) -> str:
        return self._own_token() if _is_oauth(self._sign_in.config) else self._for_notebook()[0]


def _is_oauth(config: Config) -> bool:
    is_oauth_token = is_visitors(config.token) or bool(_JWT.fullmatch(config.token or ""))
    return config.auth_type not in _NOT_OAUTH or is_oauth_token


def _is_personal(config: Config) -> bool:
    return not _is_oauth(config) and not in_notebook(config)
