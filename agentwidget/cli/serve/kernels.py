"""The visitors' kernels: whose each is, how many there may be, and what crosses their sockets."""

from __future__ import annotations

import sys
import uuid
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import traitlets
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_server.base.call_context import CallContext
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from tornado.web import HTTPError

from ...workspace.visitor import NAME_VARIABLE

_COMMS = ("comm_open", "comm_msg", "comm_close")
TO_KERNEL = (*_COMMS, "comm_info_request", "kernel_info_request")
_TO_PAGE = (*_COMMS, "comm_info_reply", "kernel_info_reply", "status")
_ABANDONED_AFTER = timedelta(minutes=2)


class OwnPython(KernelSpecManager):
    """Kernels run on the server's own Python, whatever kernels the user has installed."""

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        launch = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        quiet = ["--HistoryManager.enabled=False", "--IPKernelApp.capture_fd_output=False"]
        return KernelSpec(argv=[*launch, *quiet], language="python", display_name="Python")


class VisitorKernels(AsyncMappingKernelManager):
    """A bounded number of kernels, each of which belongs to the visitor who opened its page."""

    most = traitlets.Int().tag(config=True)
    variables: traitlets.Dict[str, str | None] = traitlets.Dict().tag(config=True)
    """Changes to a kernel's environment. None removes a variable."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self.owners: dict[str, str] = {}

    async def start_kernel(self, *, env: dict[str, str], **options: Any) -> str:  # type: ignore[override]
        visitor = CallContext.get(CallContext.JUPYTER_HANDLER).current_user
        leaving = self._abandoned(visitor.username) if len(self.owners) >= self.most else None
        if leaving:
            del self.owners[leaving]
        if len(self.owners) >= self.most:
            raise HTTPError(503)
        # The place is taken before the first wait, or a crowd would all find it free.
        kernel_id = str(uuid.uuid4())
        self.owners[kernel_id] = visitor.username
        changes = self.variables | {NAME_VARIABLE: visitor.name, "IPYTHONDIR": self.connection_dir}
        env = {name: value for name, value in (env | changes).items() if value is not None}
        try:
            if leaving:
                await self.shutdown_kernel(leaving, now=True)
            return await super().start_kernel(kernel_id=kernel_id, env=env, **options)
        except BaseException:
            self.owners.pop(kernel_id, None)
            raise

    async def shutdown_kernel(self, kernel_id: str, *args: Any, **options: Any) -> None:  # type: ignore[override]
        """Free the kernel's place at once, since a page that reloads needs it."""
        self.owners.pop(kernel_id, None)
        await super().shutdown_kernel(kernel_id, *args, **options)  # type: ignore[no-untyped-call]

    def remove_kernel(self, kernel_id: str) -> Any:
        """Free the place of a kernel that has died, and so was never shut down."""
        self.owners.pop(kernel_id, None)
        return super().remove_kernel(kernel_id)

    def cwd_for_path(self, path: str, **options: Any) -> str:
        return str(Path.cwd())

    def _abandoned(self, newcomer: str) -> str | None:
        """A kernel with no page: the newcomer's own, or one that has had none for a while."""
        long_ago = datetime.now(timezone.utc) - _ABANDONED_AFTER
        for kernel_id, owner in self.owners.items():
            kernel: Any = self.get_kernel(kernel_id) if kernel_id in self else None
            used_at = kernel and kernel.last_activity  # None while it is being launched.
            may_go = used_at and (owner == newcomer or used_at < long_ago)
            if may_go and not self.kernel_model(kernel_id)["connections"]:  # type: ignore[no-untyped-call]
                return kernel_id
        return None


class CommsOnly(ZMQChannelsWebsocketConnection):
    """A page's connection to its kernel, which passes on no output and no traceback."""

    def handle_outgoing_message(self, stream: str, outgoing_msg: list[Any]) -> None:
        _, (_signature, header, *_) = self.session.feed_identities(outgoing_msg)
        if self.session.unpack(header)["msg_type"] in _TO_PAGE:
            super().handle_outgoing_message(stream, outgoing_msg)
