"""What a person or a policy can say to a waiting call."""

from __future__ import annotations

from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import force_setattr

from .errors import UsageError
from .plain_json import plain_json, plain_str


class _Decision(Struct, frozen=True, tag=str.lower, omit_defaults=True):
    """The base of every decision."""

    @property
    def type(self) -> str:
        """One of "approve", "edit", "reject" and "respond"."""
        return str(self.__struct_config__.tag)


class Approve(_Decision, frozen=True):
    """Run the call as the agent proposed it.

    >>> session.resume([Approve()])
    """


class Edit(_Decision, frozen=True):
    """Run the call with these arguments changed; `replace=True` drops all the others.

    >>> session.resume([Edit({"amount": 10})])

    An argument that the call lacks is refused as a typo, unless all the others are given too:
    `Edit(call.arguments | {"note": "Late"})`. numpy values count as plain ones.
    """

    arguments: dict[str, Any]
    replace: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.arguments, dict):
            raise UsageError('Edit takes a dict of arguments, such as Edit({"amount": 10}).')
        force_setattr(self, "arguments", plain_json(self.arguments, "Edited arguments"))
        force_setattr(self, "replace", bool(self.replace))


class Reject(_Decision, frozen=True):
    """Do not run the call. The agent is told the reason.

    >>> session.resume([Reject("The order was already refunded.")])
    """

    reason: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str | None):
            raise UsageError('Reject takes a reason as text, such as Reject("Too expensive.").')
        force_setattr(self, "reason", plain_str(self.reason))


class Respond(_Decision, frozen=True):
    """Answer in the tool's place, or answer the agent's own question with any JSON value.

    >>> session.resume([Respond("I refunded it by hand.")])
    """

    message: Any

    def __post_init__(self) -> None:
        if self.message is None:
            raise UsageError('Respond needs an answer, such as Respond("EU").')
        force_setattr(self, "message", plain_json(self.message, "A response"))


Decision = Approve | Edit | Reject | Respond
DECISION_TYPES = tuple(kind.__name__.lower() for kind in get_args(Decision))
"""What each decision's `type` is."""
