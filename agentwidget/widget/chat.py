"""`AgentChat`: a conversation with an agent, in a notebook."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.library.kept"]

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from typing_extensions import Self, Unpack

from ..backends.base import Address
from ..backends.options import resolve, takes_options
from ..backends.registry import locate
from ..conversation.errors import UsageError
from ..library.kept import KeptConversation
from ..session.session import Session, controller_of
from ..session.turn import Turn
from . import requests as rq
from .base_widget import BaseWidget
from .look import LOOK, ChatOptions, Look, split_look
from .new_conversation import is_with, journals, next_session, picked_before, reopened
from .origin_view import origin_view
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
        self._originals: dict[int, Pane] = {}
        """The pane that each fork was made from, by the fork's key."""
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
        elif self._options["journal"]:
            for session in picked_before(self._options):
                self._add(session, is_owned=True)
        self._first_options = own
        self._own_agent = None if self._can_pick else self._panes[0].controller.address
        super().__init__(look)
        if self._current and not self._current.controller.snapshot().conversation.is_begun:
            self._keeper.look_for_last(self._current)

    @classmethod
    @takes_options(Look)
    def replay(cls, path: str | os.PathLike[str], speed: float = 1.0, **look: Unpack[Look]) -> Self:
        """Play a saved conversation with no network, `speed` times as fast as it was recorded.

        >>> AgentChat.replay("refund.jsonl", speed=2)
        """
        from ..workbench.replay import replay_session

        chat = cls(replay_session(path, speed), **look)
        chat._owned += chat._panes
        chat._again = lambda: replay_session(path, speed)
        return chat

    @classmethod
    @takes_options(ChatOptions, without=("session_id", "history"))
    def from_trace(
        cls, trace_id: str, target: object = None, **options: Unpack[ChatOptions]
    ) -> AgentChat:
        """Show the conversation that an MLflow trace belongs to. See `Session.from_trace`.

        >>> AgentChat.from_trace("tr-5f3c", "apps/my-agent")
        """
        look, own = split_look(options)
        chat = cls(Session.from_trace(trace_id, target, **own), **look)
        chat._owned += chat._panes
        controller_of(chat.session).open()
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
        shell = Shell("pick" if self._can_pick else "chat", panes, others, [], None)
        shell = replace(shell, keeps=self._keeper.is_on, unkept=self._keeper.problem)
        if (pane := self._current) is None:
            return shell
        now, original = pane.controller.snapshot(), self._originals.get(pane.key)
        is_fresh = self._panes == [pane] and not now.conversation.is_begun
        key = original.key if original and original in self._panes else None
        origin = origin_view(now, key, can_pick=self._can_pick)
        return replace(shell, origin=origin, last=self._keeper.last if is_fresh else None)

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        match request:
            case rq.Send():
                pane = self._pane(request.panes[0])
                with self._files.sending(request, pane) as files:
                    pane.controller.ask(request.text, replaces=request.replaces, files=files)
            case rq.New() if request.target is None or self._can_pick:
                self._begin(request.target)
            case rq.Fork() if request.target is None or self._can_pick:
                self._fork(request)
            case rq.Find():
                picker = self._options if self._can_pick else None
                return self._keeper.find(request.search, self._current, picker)
            case rq.Open():
                self._open(self._keeper.named(request.name))
            case rq.Rename():
                self._keeper.named(request.name).rename(request.title)
            case rq.Delete():
                self._delete(self._keeper.named(request.name))
            case rq.Switch():
                self._current = self._pane(request.to)
            case rq.Agents() if self._can_pick:
                return agent_list(self._options)
            case _:
                return super()._handle(request)
        return None

    def _show(self, session: Session, *, is_owned: bool = True) -> None:
        self._current = self._add(session, is_owned=is_owned)

    def _begin(self, target: str | None) -> None:
        if self._again:
            self._show(self._again())
        elif self._current is None:
            self._pick_first(target)
        else:
            current = self._current.controller
            address = self._own_agent or (locate(target) if target else current.address)
            earlier = self._latest_with(address)
            same = earlier.controller.snapshot() if earlier else None
            journal = self._free_journal()
            self._show(next_session(address, current.snapshot(), journal, same_agent=same))

    def _pick_first(self, target: str | None) -> None:
        """An agent that has one of the picker's journals goes on in it."""
        self._current = self._latest_with(locate(target))
        if self._current is None:
            options = dict(self._first_options)
            if self._panes and not options.get("headers"):
                options["journal"] = self._free_journal()
            self._show(Session(target, **options))

    def _fork(self, request: rq.Fork) -> None:
        """A fork that only moves to another agent takes the place of the one that it was."""
        pane = self._pane(request.pane)
        conversation = pane.controller.snapshot().conversation
        is_moving = request.target is not None and not conversation.is_begun
        original = self._originals.get(pane.key) if is_moving else None
        source = original or pane
        at = next(iter(source.session.turns[request.turn :]), request.turn)
        fork = source.session.fork(at, request.target, journal=self._free_journal())
        for turn in conversation.turns[request.turn :][:1]:
            for key, file in zip(request.keys, turn.attachments, strict=False):
                self._files.uploads.keep(key, file)
        self._show(fork)
        self._originals[self._panes[-1].key] = source
        if original:
            self._remove(pane)

    def _open(self, kept: KeptConversation) -> None:
        if pane := self._keeper.pane_with(kept):
            self._current = pane
        else:
            same = (p.controller for p in self._panes if p.controller.address.label == kept.agent)
            self._show(reopened(kept, self._options, next(same, None)))

    def _delete(self, kept: KeptConversation) -> None:
        if pane := self._keeper.pane_with(kept):
            if pane is self._current:
                self._begin(None)
            self._remove(pane)
        kept.delete()
        if self._keeper.last and self._keeper.last.name == kept.path.name:
            self._keeper.last = None

    def _latest_with(self, address: Address) -> Pane | None:
        latest_first = (*self._shown(), *reversed(self._panes))
        return next((pane for pane in latest_first if is_with(pane.controller, address)), None)

    def _free_journal(self) -> Path | None:
        first = self._options["journal"]
        return next(path for path in journals(first) if not path.exists()) if first else None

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
