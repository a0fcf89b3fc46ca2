"""Who the user is: a workspace client that they pass, or else their login name."""

import getpass
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class WorkspaceClient(Protocol):
    """`databricks.sdk.WorkspaceClient`, which takes a second to import."""

    @property
    def config(self) -> Any: ...


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user id may have no name.
        return "user"
