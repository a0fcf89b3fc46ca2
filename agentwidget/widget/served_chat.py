"""The chat of `agentwidget serve`, whose page is in the hands of a stranger."""

from __future__ import annotations

from typing import Any

import traitlets

from ..backends.replay import Recording
from ..conversation.errors import UsageError
from . import requests as rq
from .chat import AgentChat
from .protocol import Patch
from .visitor_view import VisitorView

ALLOWED = frozenset(
    {
        *(rq.Send, rq.New, rq.Connect, rq.Stop, rq.Retry, rq.Rejoin),
        *(rq.Decide, rq.Undo, rq.Revoke, rq.Rate),
        *(rq.Chunk, rq.Earlier, rq.Call, rq.Fetch),
        *(rq.Offer, rq.Upload, rq.Discard, rq.Read),
        *(rq.TableRows, rq.TableOrder, rq.TableText),
    }
)
"""All that a visitor may ask for. A new kind of request is refused until it is added here."""


class ServedChat(AgentChat):
    """A chat that only converses, with the one agent that it was given."""

    _served = traitlets.Bool(True, read_only=True).tag(sync=True)

    def set_state(self, sync_data: object) -> None:
        """The page sets no trait."""

    def _prepare(self) -> None:
        super()._prepare()
        self._view = VisitorView(self._is_about_the_replay)

    def _visible(self, patch: Patch) -> Patch:
        visible: Patch = self._view.of(patch)
        return visible

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        if type(request) not in ALLOWED or getattr(request, "target", None) is not None:
            raise UsageError("That is not available on this page.")
        try:
            return super()._handle(request)
        except UsageError:  # It is about what the visitor did, such as an edit that is no number.
            raise
        except Exception as error:
            raise UsageError(self._view.error(f"{type(error).__name__}: {error}") or "") from None

    def _begin(self, target: str | None) -> None:
        """A visitor has no way back to a conversation, so it is closed."""
        earlier = self._shown()
        super()._begin(target)
        for pane in earlier:
            self._remove(pane)

    def _is_about_the_replay(self, error: str) -> bool:
        """A replay's own errors guide the visitor. Those that it recorded are the agent's."""
        target = self._panes[-1].controller.address.target
        if not isinstance(target, Recording):
            return False
        recorded = (turn.error for turn in target.conversation.state().turns)
        return not any(text in error for text in recorded if text)
