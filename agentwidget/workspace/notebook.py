"""What a Databricks notebook knows of its own workspace."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.workspace.targets"]

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..private_api import notebook_context
from .targets import origin_of, with_scheme

if TYPE_CHECKING:
    from databricks.sdk.config import Config


@dataclass(frozen=True)
class Notebook:
    """A notebook's workspace. On classic compute the SDK knows only the region's host.

    Attributes:
        hosts: The workspace's own, with the one that the browser shows first.
    """

    hosts: tuple[str, ...] = ()
    workspace_id: str | None = None

    @classmethod
    def of(cls, config: Config | None) -> Notebook:
        """Empty unless `config` signs in to the workspace that this notebook is in."""
        if config is None or (context := notebook_context()) is None:
            return cls()
        api, browser, own, id, token = (
            str(getattr(context, name, None) or "")
            for name in ("apiUrl", "browserHostName", "workspaceUrl", "workspaceId", "apiToken")
        )
        hosts = tuple(origin_of(with_scheme(host)) for host in (browser, own) if host)
        is_own = (
            _is_runtimes(config)
            or config.token == token
            or origin_of(config.host) in (origin_of(api), *hosts)
        )
        return cls(hosts, id if id not in ("", "0") else None) if is_own else cls()


def _is_runtimes(config: Config) -> bool:
    """Whether the credential is the one that the runtime hands to a notebook."""
    return config.auth_type in ("runtime", "runtime-oauth")


def in_notebook(config: Config) -> bool:
    return _is_runtimes(config) or on_runtime()


def on_runtime() -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ
