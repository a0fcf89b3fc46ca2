"""What a batch is pointed at: any target, or a chat that stands for one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..backends.base import Address
from ..backends.options import Options, changed, inherited, resolve
from ..backends.registry import locate
from ..conversation.errors import UsageError
from ..session.restore import open_store
from ..session.session import Session, controller_of


def session_of(given: Any) -> Session | None:
    """The session that `given` is, or that it shows."""
    if isinstance(given, Session):
        return given
    is_view = any(kind.__module__.startswith("agentwidget.") for kind in type(given).__mro__)
    session = getattr(given, "session", None) if is_view else None
    return session if isinstance(session, Session) else None


def address_and_options(
    target: object, given: Mapping[str, Any], also: Sequence[str] = ()
) -> tuple[Address, Options]:
    """A chat stands for its agent and its options, but not for its conversation."""
    if session := session_of(target):
        controller = controller_of(session)
        target = controller.address
        given = {**inherited(controller.snapshot().options, "agent", "any"), **given}
    address, options = locate(target), resolve(given, also)
    if (
        options["session_id"]
        or {"thread_id", "session_id"} & (options["custom_inputs"] or {}).keys()
    ):
        raise UsageError(
            "Each question is a conversation of its own, so they cannot share a session_id or a "
            "thread_id. Leave it out, or pass history= to give them all the same start."
        )
    # A faulty history is refused here, once, rather than in every row.
    open_store(address, changed(options, journal=None))
    return address, options
