"""Voilà, with only the routes that the chat's page needs."""

from __future__ import annotations

import logging
import os
import tempfile
from pathlib import Path
from typing import Any

import msgspec
from jupyter_server.base.handlers import FileFindHandler
from jupyter_server.services.kernels.handlers import KernelHandler
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler
from tornado.ioloop import IOLoop
from traitlets.config import Config
from voila.app import Voila

from ...workspace.visitor import APP_IDENTITY_VARIABLE, TOKEN_HEADER
from .access import AppUsers, Browsers, OwnKernelOnly
from .handlers import ChatPage, Leave, NotFound
from .kernels import TO_KERNEL, CommsOnly, OwnPython, VisitorKernels
from .page import VARIABLE, Page
from .site import TOKEN_VARIABLE, Site

_FILES = Path(__file__).with_name("files")
_KERNEL = r"(?P<kernel_id>[\w-]+)"
_EXTENSIONS = [
    "anywidget",
    "@jupyter-widgets/jupyterlab-manager",
    "@voila-dashboards/widgets-manager7",
    "@voila-dashboards/widgets-manager8",
]
_APP_CREDENTIALS = ("DATABRICKS_CLIENT_ID", "DATABRICKS_CLIENT_SECRET", "DATABRICKS_TOKEN")
_HEADERS = {"Content-Security-Policy": "frame-ancestors 'self'", "Referrer-Policy": "same-origin"}


class ChatServer(Voila):  # type: ignore[misc]
    """Voilà's application, for one page."""

    def setup_template_dirs(self) -> None:
        super().setup_template_dirs()
        self.template_paths: list[str] = [str(_FILES), *self.template_paths]

    def init_settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = super().init_settings()
        self.kernel_manager.allowed_message_types = list(TO_KERNEL)
        return settings

    def init_handlers(self) -> list[tuple[Any, ...]]:
        page = {
            "notebook_path": "chat.ipynb",
            "template_paths": self.template_paths,
            "config": self.config,
            "voila_configuration": self.voila_configuration,
        }
        return [
            ("/", ChatPage, page),
            (f"/api/kernels/{_KERNEL}", KernelHandler),
            (f"/api/kernels/{_KERNEL}/channels", KernelWebsocketHandler),
            (f"/voila/api/shutdown/{_KERNEL}", Leave),
            ("/voila/static/(.*)", FileFindHandler, {"path": self.static_paths}),
            ("/voila/labextensions/(.*)", FileFindHandler, {"path": self.labextensions_path}),
            (".*", NotFound),
        ]


def serve(page: Page, name: str, site: Site, *, most: int, idle_s: int, app_identity: bool) -> None:
    """Serve the page until Ctrl+C or SIGTERM, which end every kernel."""
    variables: dict[str, str | None] = {
        VARIABLE: msgspec.json.encode(page).decode(),
        TOKEN_VARIABLE: None,
    }
    if app_identity:
        variables[APP_IDENTITY_VARIABLE] = "1"
    elif site.is_app:  # So that no library in the kernel can fall back on them.
        variables |= dict.fromkeys(_APP_CREDENTIALS)
    resources = {"title": page.look.get("title", name), "scheme": page.look.get("theme", "auto")}
    config = {
        "VoilaConfiguration": {
            "allow_template_override": "NO",
            "allow_theme_override": "NO",
            "attempt_fix_notebook": False,
            "extension_allowlist": _EXTENSIONS,
            "http_header_envs": [TOKEN_HEADER] if site.is_app else [],
            "kernel_spec_manager_class": OwnPython,
            "multi_kernel_manager_class": VisitorKernels,
            "resources": resources,
        },
        "VisitorKernels": {
            "most": most,
            "variables": variables,
            "cull_idle_timeout": idle_s,
            "cull_interval": max(1, min(30, idle_s // 4)),
            "cull_busy": True,
            "cull_connected": True,
        },
        # Any user of the machine could subscribe to a TCP port, and read the conversation.
        "KernelManager": {"transport": "ipc" if os.name == "posix" else "tcp"},
        "KernelRestarter": {"restart_limit": 0},  # A new kernel would have no chat in it.
        "NotebookNotary": {"db_file": ":memory:", "secret": os.urandom(32)},
        "IdentityProvider": {"cookie_options": {"samesite": "Lax"}},
    }
    server = ChatServer.instance(
        config=Config(config),
        connection_dir_root=_socket_folder(),
        config_file_paths=[],  # A voila.json nearby must not open what is closed here.
        log_level=logging.ERROR,
        ip=site.host,
        port=site.port,
        port_retries=0,
        open_browser=False,
        root_dir=str(_FILES),
        token=site.token,
        identity_provider_class=AppUsers if site.is_app else Browsers,
        authorizer_class=OwnKernelOnly,
        kernel_websocket_connection_class=CommsOnly,
        tornado_settings={
            # Unguarded, it answers only to a loopback name, so no site can rebind its own to it.
            "allow_remote_access": site.is_guarded,
            "compress_response": site.is_guarded,
            "headers": _HEADERS,
            "log_function": lambda _: None,  # A request's line may hold the token.
            "page_resources": resources,
        },
    )
    logging.getLogger("tornado.general").setLevel(logging.ERROR)
    server.initialize([])
    announcement = f"Serving {name} at {site.link}\nPress Ctrl+C to stop."
    IOLoop.current().add_callback(print, announcement, flush=True)
    server.start()


def _socket_folder() -> str:
    """A folder with a short path: a Unix socket's may have 100 characters, and Jupyter adds 70."""
    folder = tempfile.gettempdir()
    return "/tmp" if os.name == "posix" and len(folder) > 30 else folder
