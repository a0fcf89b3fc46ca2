"""Where conversations are kept: a private folder for each person."""

from __future__ import annotations

import functools
import hashlib
from contextlib import closing
from pathlib import Path
from typing import Any

from ..backends.base import Agent
from ..conversation.errors import FileError, SignInError
from ..workspace.notebook import on_runtime

_LOCAL = "local"


def root() -> Path:
    import platformdirs

    return platformdirs.user_data_path("agentwidget", appauthor=False) / "conversations"


def folder_for(agent: Agent) -> Path | None:
    """That of the workspace user who talks to the agent; None if it has no such user."""
    workspace = agent.traces and agent.traces.workspace
    return _user_folder(workspace.host, agent.user) if workspace and agent.user else None


def default_folder() -> Path:
    """For agents outside a workspace. On Databricks it may sign in, so it can be slow."""
    return root() / _runtime_user() if on_runtime() else root() / _LOCAL


def signed_in_folder(workspace: Any, profile: str | None) -> Path:
    from ..workspace.discovery import Workspace  # It imports httpx.

    found = Workspace.sign_in(workspace, profile)
    with closing(found.api):
        if (user := found.user_name()) is None:
            raise SignInError("The workspace does not say who is signed in. Check the scopes.")
    return _user_folder(found.host, user)


def has_workspace_folders() -> bool:
    return any(folder.name != _LOCAL for folder in root().glob("*/"))


def make_private(folder: Path) -> None:
    try:
        for each in (folder.parent, folder):
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
            each.chmod(0o700)
    except OSError as error:
        raise FileError(f"Cannot write {folder}: {error.strerror}.") from None


@functools.cache
def _runtime_user() -> str:
    """The users of a cluster may all have one home folder."""
    return signed_in_folder(None, None).name


def _user_folder(host: str, user: str) -> Path:
    return root() / hashlib.sha256(f"{host} {user}".encode(errors="replace")).hexdigest()[:16]
