"""`AgentChat`: a conversation with an agent, in a notebook."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from typing_extensions import Unpack

from ..backends.options import resolve, takes_options
from ..backends.registry import locate
from ..conversation.errors import UsageError
from ..session.session import Session, controller_of
from ..session.turn import Turn
from . import requests as rq
from .base_widget import BaseWidget
from .look import LOOK, ChatOptions, Look, split_look
from .new_conversation import is_with, journals, next_session
from .pane import Pane
from .picker import agent_list
from .protocol import OtherConversation, Shell
from .views import title_of


@takes_options(ChatOptions)
class AgentChat(BaseWidget):
    """A chat with an agent. Display it as a cell's last line.

    >>> chat = AgentChat("apps/my-agent")
    >>> chat

    Args:
        target: Anything that `Session` takes, or a `Session` to show. Leave it out to pick from
            the workspace's agents.

    Attributes:
        status: A trait to observe: "idle", "connecting", or the latest turn's status.
    """

    def __init__(self, target: object = None, **options: Unpack[ChatOptions]) -> None:
        self._prepare()
        look, own = split_look(options)
        self._options = resolve(own, also=LOOK)
        self._can_pick = target is None
        self._current: Pane | None = None
        self._again: Callable[[], Session] | None = None
        if isinstance(target, Session):
            if own:
                raise UsageError(
                    f"The Session has its options already. Pass {min(own)}= to Session instead."
                )
            self._options = controller_of(target).snapshot().options
            self._show(target, is_owned=False)
        elif target is not None:
            self._show(Session(target, **own))
            self._reopen_later_journals(target)
        self._first_options = own
        super().__init__(look)

    @classmethod
    @takes_options(Look)
    def replay(
        cls, path: str | os.PathLike[str], speed: float = 1.0, **look: Unpack[Look]
    ) -> AgentChat:
        """Play a saved conversation with no network, `speed` times as fast as it was recorded.

        >>> AgentChat.replay("refund.jsonl", speed=2)
        """
        from ..workbench.replay import replay_session

        chat = cls(replay_session(path, speed), **look)
        chat._owned += chat._panes
        chat._again = lambda: replay_session(path, speed)
        return chat

    @property
    def session(self) -> Session:
        """The conversation on screen, from Python."""
        if self._current is None:
            # An AttributeError too, or `inspect` and tab completion would trip over it.
            raise _NotPicked("No agent is picked yet. Pick one in the widget, or pass a target.")
        return self._current.session

    @property
    def sessions(self) -> list[Session]:
        """Every conversation of this widget, oldest first."""
        return [pane.session for pane in self._panes]

    def ask(
        self,
        prompt: str = "",
        *,
        files: object = None,
        input: Any = None,
        timeout: float | None = None,
    ) -> Turn:
        """`Session.ask`, shown live in the widget.

        >>> chat.ask("Where is order 1041?").text
        """
        with self._settling():
            return self.session.ask(prompt, files=files, input=input, timeout=timeout)

    def __repr__(self) -> str:
        current = getattr(self, "_current", None)
        return f"AgentChat({repr(current.controller.snapshot().header.target) if current else ''})"

    def _shown(self) -> list[Pane]:
        return [self._current] if self._current else []

    def _shell(self, panes: list[int]) -> Shell:
        hidden = {p.key: p.controller.snapshot() for p in self._panes if p is not self._current}
        others = [
            OtherConversation(
                key, now.header.target, title_of(turns[0]), len(turns), turns[-1].status
            )
            for key, now in reversed(hidden.items())
            if (turns := now.conversation.turns)
        ]
        return Shell("pick" if self._can_pick else "chat", panes, others, [], None)

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        match request:
            case rq.Send():
                pane = self._pane(request.panes[0])
                with self._files.sending(request, pane) as files:
                    pane.controller.ask(request.text, replaces=request.replaces, files=files)
            case rq.New() if request.target is None or self._can_pick:
                self._show(self._next_session(request.target))
            case rq.Switch():
                self._current = self._pane(request.to)
            case rq.Agents() if self._can_pick:
                return agent_list(self._options)
            case _:
                return super()._handle(request)
        return None

    def _show(self, session: Session, *, is_owned: bool = True) -> None:
        self._current = self._add(session, is_owned=is_owned)

    def _next_session(self, target: Any) -> Session:
        if self._again:
            return self._again()
        if self._current is None:
            return Session(target, **self._first_options)
        controller = self._current.controller
        address = controller.address if target is None else locate(target)
        latest_first = (controller, *(pane.controller for pane in reversed(self._panes)))
        unused = (path for path in journals(self._options["journal"]) if not path.exists())
        return next_session(
            address,
            controller.snapshot(),
            next(unused) if self._options["journal"] else None,
            same_agent=next((c.snapshot() for c in latest_first if is_with(c, address)), None),
        )

    def _reopen_later_journals(self, target: Any) -> None:
        """Running the cell again shows the conversation that was on screen last."""
        if self._options["journal"]:
            later = itertools.islice(journals(self._options["journal"]), 1, None)
            first = self._panes[0].controller.snapshot()
            for path in itertools.takewhile(Path.exists, later):
                try:
                    self._show(next_session(target, first, path, same_agent=first))
                except UsageError:  # It holds a conversation with another agent.
                    continue


class _NotPicked(UsageError, AttributeError):
    """The picker has no session yet."""
