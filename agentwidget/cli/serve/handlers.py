"""Voilà's handlers, with pages that a visitor can understand."""

from __future__ import annotations

import asyncio
from typing import Any

from jupyter_server.auth.decorator import allow_unauthenticated, authorized
from jupyter_server.base.handlers import JupyterHandler
from tornado.web import HTTPError, authenticated
from voila.shutdown_kernel_handler import VoilaShutdownKernelHandler
from voila.tornado.handler import TornadoVoilaHandler

_LONGEST_START_S = 120


class Notices(JupyterHandler):
    """Errors as a page of ours, which says nothing of their cause."""

    def write_error(self, status_code: int, **details: Any) -> None:
        template = self.settings["voila_jinja2_env"].get_template("notice.html.j2")
        self.set_header("Cache-Control", "no-store")
        if status_code == 503:
            self.set_header("Retry-After", "20")
        self.finish(
            template.render(
                status=status_code,
                asks_for_token=bool(self.token),
                has_tried=bool(self.request.query_arguments.get("token")),
                resources=self.settings["page_resources"],
            )
        )


class ChatPage(Notices, TornadoVoilaHandler):  # type: ignore[misc]
    """The one route that starts a kernel."""

    @allow_unauthenticated
    async def get(self) -> None:
        if self.current_user is None:  # Jupyter would redirect to a page of its own.
            raise HTTPError(403)
        _ = self.xsrf_token  # It sets the cookie with which a closing page ends its kernel.
        try:
            await asyncio.wait_for(TornadoVoilaHandler.get(self), _LONGEST_START_S)
        except asyncio.TimeoutError:  # Voilà 0.5 waits for ever for a kernel that has died.
            self.write("<script>openChat()</script>")


class NotFound(Notices):
    """Every other path."""

    async def prepare(self, **_: Any) -> None:
        raise HTTPError(404)


class Leave(VoilaShutdownKernelHandler):  # type: ignore[misc]
    """Ends the visitor's own kernel. Voilà's handler would end anybody's."""

    auth_resource = "kernels"

    @authenticated
    @authorized
    async def post(self, kernel_id: str) -> None:
        await super().post(kernel_id)
