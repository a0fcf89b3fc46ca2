"""What a visitor of a served page sees of a patch: the conversation, and no debugging detail."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from ..workspace.visitor import FOR_VISITORS, visitor_name
from .protocol import Agent, CallPart, FeedbackStatus, Head

_log = logging.getLogger("agentwidget.serve")

_FAILED = "Something went wrong. Try again, or tell whoever gave you this page."
_SIGN_IN = "A tool needs you to sign in. Do that, then try again."
_FEEDBACK = {"failed": "something went wrong.", "kept": "Kept with this conversation."}


class VisitorView:
    """A filter for patches. The text of an error goes to the server's log instead of the page.

    `may_show` tells an error that is fit for a visitor as it is.
    """

    def __init__(self, may_show: Callable[[str], bool]) -> None:
        self._may_show = may_show

    def of(self, value: Any) -> Any:
        """A patch, or anything inside one."""
        if isinstance(value, list):
            return list(map(self.of, value))
        if not isinstance(value, Struct):
            return value
        inner = {name: self.of(each) for name, each in asdict(value).items()}
        return replace(value, **inner | self._changes(value))

    def error(self, text: str | None, otherwise: str = _FAILED) -> str | None:
        if text is None or self._may_show(text):
            return text
        _report(text)
        return next((sentence for sentence in FOR_VISITORS if sentence in text), otherwise)

    def _changes(self, view: Struct) -> dict[str, Any]:
        match view:
            case Head():
                return {
                    "traces": [],
                    "tokens": None,
                    "seconds": None,
                    "first_token_seconds": None,
                    "error": self.error(view.error, _SIGN_IN if view.sign_ins else _FAILED),
                    "notice": _without_advice(view),
                }
            case Agent():
                return {
                    "links": {},
                    "lists_conversations": False,  # Under one sign-in, they are everybody's.
                    "failure": self.error(view.failure),
                    "problem": self.error(view.problem),
                }
            case CallPart():
                return {"seconds": None}
            case FeedbackStatus():
                if view.state == "failed":
                    _report(view.message)
                return {"message": _FEEDBACK.get(view.state, "")}
        return {}


def _without_advice(head: Head) -> str | None:
    """After its first sentence, a completed turn's notice speaks to the agent's author."""
    if head.notice is None or head.status != "completed" or head.sign_ins:
        return head.notice
    return head.notice.partition(". ")[0].removesuffix(".") + "."


@functools.lru_cache(maxsize=100)
def _report(text: str) -> None:
    """Once, though a turn's head is sent many times."""
    _log.error("%s: %r", visitor_name() or "A visitor", text)
