"""What is served. The command checks it once, and each visitor's kernel shows it."""

from __future__ import annotations

import logging
import os
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from ...conversation.errors import UsageError
from ...session.session import Session, controller_of, give_own_thread
from ...widget.served_chat import ServedChat
from ...workbench.replay import replay_session
from ...workspace.targets import Target

VARIABLE = "AGENTWIDGET_SERVE"
"""How a kernel gets the page. A notebook would put its headers in a file."""


class Page(msgspec.Struct, frozen=True):
    """A target with its options and its look. `speed` is set if the target is a saved file."""

    target: str
    options: dict[str, Any]
    look: dict[str, Any]
    speed: float | None

    @classmethod
    def of(
        cls, target: str, options: dict[str, Any], look: dict[str, Any], speed: float | None
    ) -> Page:
        path = os.path.expanduser(target)  # noqa: PTH111 - Path raises for an unknown user.
        is_saved = os.path.isfile(path) or (path.endswith(".jsonl") and "://" not in path)  # noqa: PTH113
        if is_saved and options:
            raise UsageError(f"A saved conversation contacts no agent. Leave out {min(options)}=.")
        if is_saved:
            return cls(str(Path(path).resolve()), {}, look, 1.0 if speed is None else speed)
        if speed is not None:
            raise UsageError("--speed is for a saved conversation. Leave it out.")
        return cls(target, options, look, None)

    def check(self, *, may_connect: bool) -> str:
        """The agent's name. It raises what a visitor would run into."""
        with closing(self._session()) as session:
            controller = controller_of(session)
            target = controller.address.target
            if isinstance(target, Target) and target.conversation:
                raise UsageError(
                    "That URL names one conversation, which every visitor would share. Use "
                    '"genie/<id or title>".'
                )
            if may_connect:
                (job := controller.open()).join()
                if job.error:
                    raise job.error
            now = controller.snapshot()
            return now.agent.name if now.agent else now.header.target

    def chat(self) -> ServedChat:
        look: dict[str, Any] = self.look | {"static_copy": False}
        if self.speed is not None:
            return ServedChat.replay(self.target, self.speed, **look)
        chat = ServedChat(self.target, **self.options, **look)
        give_own_thread(chat.session)
        return chat

    def __repr__(self) -> str:
        return "Page(...)"

    def _session(self) -> Session:
        if self.speed is not None:
            return replay_session(self.target, self.speed)
        return Session(self.target, **self.options)


def show() -> ServedChat:
    """The one cell of a visitor's kernel."""
    from comm import get_comm_manager

    # With this target, the page could make a widget of any class that the kernel has loaded.
    get_comm_manager().targets.pop("jupyter.widget", None)
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.ERROR, force=True)
    return msgspec.json.decode(os.environ.pop(VARIABLE), type=Page).chat()
