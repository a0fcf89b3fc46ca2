"""The options of a session, checked once."""

from __future__ import annotations

import dataclasses
import difflib
import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..conversation.decisions import Decision, require_json
from ..conversation.errors import UsageError
from ..conversation.parts import ToolCall

if TYPE_CHECKING:
    from databricks.sdk import WorkspaceClient

Policy = Callable[[ToolCall], Decision | None]

MODES = ("stream", "wait", "background")
_HEADER_TEXT = re.compile(r"[ -~]*")
_HOST_AND_PORT = re.compile(r"[\w.-]+:\d+(/|$)")
_TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("session_id", "actor", "model", "profile", "tracking_uri"), (str, "text")),
    **dict.fromkeys(("custom_inputs", "databricks_options", "headers"), (dict, "a dict")),
    **dict.fromkeys(("policy", "input"), (Callable, "a function")),
    "experiment": (str | int, "a name or an id"),
    "history": (list | tuple, 'a list of {"role", "content"} messages'),
    "journal": (str | os.PathLike, "a path"),
    "send_history": (bool, "True or False"),
    "reconnect_timeout": (int | float, "a number of seconds"),
}


@dataclass(frozen=True, kw_only=True)
class Options:
    protocol: str | None = None
    mode: str = "stream"
    session_id: str | None = None
    actor: str | None = None
    model: str | None = None
    custom_inputs: dict[str, Any] | None = field(default=None, repr=False)
    databricks_options: dict[str, Any] | None = field(default=None, repr=False)
    input: Callable[[str], Any] | None = None
    history: Sequence[Mapping[str, Any]] | None = field(default=None, repr=False)
    send_history: bool = True
    policy: Policy | None = None
    workspace: WorkspaceClient | None = field(default=None, repr=False)
    profile: str | None = None
    headers: dict[str, str] | None = field(default=None, repr=False)
    tracking_uri: str | None = field(default=None, repr=False)
    experiment: str | int | None = None
    journal: str | os.PathLike[str] | None = None
    reconnect_timeout: float = 120.0

    @classmethod
    def of(cls, given: Mapping[str, Any], also: Sequence[str] = ()) -> Options:
        """`also` names the caller's own keywords, for the suggestion."""
        known = [*(f.name for f in dataclasses.fields(cls)), *also]
        for name in given:
            if name not in known:
                nearest = difflib.get_close_matches(name, known, n=1)
                hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Use {', '.join(known)}."
                raise TypeError(f"Unknown option {name!r}. {hint}")
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for name, (kind, wanted) in _TYPES.items():
            value = getattr(self, name)
            if value is not None and not isinstance(value, kind):
                raise UsageError(f"{name} must be {wanted}, not {type(value).__name__}.")
        _require_one_of(MODES, "mode", self.mode)
        if self.protocol is not None:
            from .formats.wire_format import FORMATS

            _require_one_of(("invocations", *FORMATS), "protocol", self.protocol)
        if not self.reconnect_timeout >= 0:  # NaN too.
            raise UsageError("reconnect_timeout must be a number of seconds, 0 or more.")
        if _HOST_AND_PORT.match(self.tracking_uri or ""):
            raise UsageError("tracking_uri has no scheme. Write it like http://localhost:5000.")
        if inspect.iscoroutinefunction(self.policy):
            raise UsageError("policy must be a plain function. It runs on a thread, and may block.")
        if self.session_id == "":
            raise UsageError("session_id is empty. Give one, or leave it out for a new one.")
        if self.workspace is not None and not hasattr(self.workspace, "config"):
            raise UsageError("workspace must be a WorkspaceClient. For a profile, use profile=.")
        if self.workspace is not None and self.profile:
            raise UsageError("Pass workspace= or profile=, not both.")
        require_json(self.custom_inputs, "custom_inputs")
        require_json(self.databricks_options, "databricks_options")
        for pair in (self.headers or {}).items():
            if not all(isinstance(text, str) and _HEADER_TEXT.fullmatch(text) for text in pair):
                raise UsageError(f"The header {pair[0]!r} must be one line of ASCII text.")


def _require_one_of(choices: Sequence[str], name: str, value: object) -> None:
    if value not in choices:
        raise UsageError(f"{name}={value!r} is unknown. Use one of {', '.join(choices)}.")
