"""Signs in through databricks-sdk, from its version 0.20 on."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Callable
from concurrent import futures
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ..conversation.errors import RequestError, SignInError
from ..jobs import start_thread
from ..private_api import custom_headers, init_auth
from ..transport.failures import sentence
from .identity import WorkspaceClient
from .notebook import on_runtime
from .refusals import AS_SERVICE_PRINCIPAL
from .targets import origin_of
from .visitor import APP_IDENTITY_VARIABLE, NO_TOKEN, lacks_token, visitor_token

if TYPE_CHECKING:
    from databricks.sdk.config import Config

T = TypeVar("T")

_DEADLINE_S = 8.0
_HOW_TO_SIGN_IN = (
    "Run `databricks auth login --host <workspace-url>` and pass profile=, or set "
    "DATABRICKS_HOST with DATABRICKS_CLIENT_ID and DATABRICKS_CLIENT_SECRET."
)


class SignIn:
    """The SDK's configuration, which is read again when its token is refused.

    `load` reads it; without one, only the SDK's cached token can be dropped.
    """

    def __init__(self, config: Config, load: Callable[[], Config] | None) -> None:
        self.config = config
        self._load = load
        self._custom_headers = custom_headers(config)

    @classmethod
    def of(cls, client: WorkspaceClient | None, profile: str | None) -> SignIn:
        if client is None:
            return cls(_load_config(profile), partial(_load_config, profile))
        config = client.config
        has_profile = config.auth_type == "pat" and config.profile
        reread = partial(_load_config, config.profile, config.config_file)
        return cls(config, reread if has_profile else None)

    def headers(self) -> dict[str, str]:
        return {**self._custom_headers, **_from_sdk(self.config.authenticate)}

    def renew(self) -> None:
        """Gets a new token. That of a profile which now names another workspace is not taken."""
        with contextlib.suppress(SignInError):  # The refusal that led here says more.
            new = self._load() if self._load else None
            if new and _place(new) == _place(self.config):
                self.config = new
            elif self.config.auth_type not in ("pat", "basic"):
                _from_sdk(partial(init_auth, self.config))


def workspace_id(config: Config | None) -> str | None:
    """The chosen workspace's id. Older SDKs miss the variable, and the CLI may write "none"."""
    from_env = os.environ.get("DATABRICKS_WORKSPACE_ID") if config else None
    id = str(getattr(config, "workspace_id", from_env) or "none")
    return None if id.lower() == "none" else id


def _place(config: Config) -> tuple[str, str | None]:
    return origin_of(config.host), workspace_id(config)


def _load_config(profile: str | None, file: str | None = None) -> Config:
    """Sign in the way every Databricks tool does: profile, environment or notebook.

    In an app's page, the visitor's own token comes before the environment.
    """
    from databricks.sdk.config import Config

    if profile is None and lacks_token():
        raise SignInError(f"{NO_TOKEN} To act as the app instead, set {APP_IDENTITY_VARIABLE}=1.")
    token = visitor_token() if profile is None else None
    as_visitor: dict[str, Any] = {"token": token, "auth_type": "pat"} if token else {}
    return _from_sdk(
        lambda: Config(
            profile=profile,
            config_file=file,
            product="agentwidget",
            retry_timeout_seconds=1,
            http_timeout_seconds=3,
            **as_visitor,
        )
    )


def _from_sdk(work: Callable[[], T]) -> T:
    """Calls the SDK with a deadline. By itself it retries a dead host for five minutes."""
    result: futures.Future[T] = futures.Future()

    def attempt() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    start_thread(attempt, "sign-in")
    if not futures.wait([result], _DEADLINE_S).done:
        raise _unreachable(f"no answer in {_DEADLINE_S:.0f} s")
    if error := result.exception():
        raise _not_signed_in(error)
    return result.result()


def _not_signed_in(error: BaseException) -> RequestError:
    link: BaseException | None = error
    while link and not isinstance(link, ConnectionError | TimeoutError | socket.gaierror):
        link = link.__cause__ or link.__context__
    if link:
        return _unreachable(str(link))
    if "Invalid URL 'None'" in str(error):  # The SDK goes on without the host's OAuth address.
        return _unreachable("the host did not say where to get a token")
    cause = str(error).split(". Config:")[0].split(", please check")[0]
    advice = f"Use {AS_SERVICE_PRINCIPAL}" if on_runtime() else _HOW_TO_SIGN_IN
    return SignInError(f"Not signed in to Databricks: {sentence(cause)} {advice}{_if_too_old()}")


def _if_too_old() -> str:
    """A hint for an older SDK, which takes a kind of sign-in that it lacks for none."""
    from databricks.sdk.config import Config
    from databricks.sdk.version import __version__

    if hasattr(Config, "workspace_id"):
        return ""
    return (
        " Token federation, and OAuth on a host that serves several workspaces, may need a newer "
        f"databricks-sdk than this {__version__}."
    )


def _unreachable(cause: str) -> RequestError:
    """Transient, so that a run which is being rejoined outlasts a network that drops."""
    return RequestError(
        f"Cannot reach Databricks to sign in: {sentence(cause)} Check the workspace host and "
        "your network, finish any sign-in in the browser, then retry.",
        transient=True,
        unsent=True,
    )
