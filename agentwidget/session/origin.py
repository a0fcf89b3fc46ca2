"""What a session can begin from, apart from a bare target: a file, or another conversation."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.workspace.targets"]

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from ..backends.options import Options, inherited
from ..backends.registry import locate
from ..conversation import events as ev
from ..conversation.errors import RunFailed, UsageError
from ..conversation.file_events import named_by
from ..conversation.secrets import unmarked
from ..storage.conversation_file import Parent, Saved
from ..workspace.targets import Target
from .snapshot import Snapshot

SAVED_OPTIONS = ("protocol", "mode", "model", "send_history")
_THREAD_NAMES = ("thread_id", "session_id")
"""The custom inputs under which the stateful templates keep their memory."""


class Loaded(NamedTuple):
    """A target, and the saved conversation to continue with it under the same id."""

    target: object
    saved: Saved


class Inherited(NamedTuple):
    """A target, and the turns, from `inherited_turns`, that its new conversation begins with."""

    target: object
    entries: Sequence[ev.Entry]
    parent: Parent | None = None


def loaded(saved: Saved, target: object, options: Options) -> tuple[Loaded, Options]:
    """What goes on from a file: its agent unless another is given, and its options."""
    if "journal" in options or "history" in options:
        raise UsageError("A loaded conversation takes neither journal= nor history=.")
    if options.get("headers") and target is None:
        raise UsageError("Headers are not sent to an address from a file. Pass target= too.")
    header = saved.header
    if target is None:
        in_kernel = header.in_kernel or locate(header.target).in_kernel
        target = _missing(header.target) if in_kernel else header.target
    address = locate(target)
    if address.label == header.target:
        names = [*SAVED_OPTIONS, "system", "parameters"]
    else:  # Another agent may have no use for those two, and what its name says outranks the file.
        implied = address.target.implied_options if isinstance(address.target, Target) else []
        names = [name for name in SAVED_OPTIONS if name not in implied]
    kept = {name: getattr(header, name) for name in names}
    return Loaded(target, saved), cast(Options, {**kept, **options})


def _missing(name: str) -> Any:
    def absent(_messages: object) -> None:
        agent = name if name.isidentifier() else repr(name)
        raise RunFailed(
            f"The agent {name} lived in another kernel. To continue, pass it again: "
            f"Session.load(path, {agent}), or .open({agent}) on one of conversations().",
            unsent=True,
        )

    absent.__name__ = name
    return absent


def inherited_turns(
    log: Sequence[ev.Entry], options: Options, count: int | None = None, *, same_agent: bool = False
) -> list[ev.Entry]:
    """The first `count` turns as a record. No call in them waits, and no run can be rejoined.

    `options` are those that were passed for the new conversation.
    """
    kept = [entry for entry in log if count is None or entry[0] is None or entry[0] < count]
    digests = {file.digest for _, _, event in kept for file in named_by(event)}
    entries: list[ev.Entry] = []
    unfinished: dict[int | None, float] = {}
    for turn, at, event in kept:
        match event:
            case ev.Identified() | ev.Moved():
                continue
            case ev.FileStored() if event.digest not in digests:
                continue
            case ev.Rateable() if not same_agent:
                continue
            case ev.Instructed() if replaces_instructions(options):
                continue
            case ev.Instructed() if not same_agent:  # Its secrets are not for this agent.
                event = replace(event, content=unmarked(event.content))
            case ev.Asked() if event.source != "history":
                event = replace(event, source="inherited")
            case ev.Ended():
                event = replace(event, detached=False, elsewhere=event.elsewhere or event.detached)
        if isinstance(event, ev.Ended) and event.status != "interrupted":
            unfinished.pop(turn, None)
        elif isinstance(event, ev.Asked | ev.Started | ev.Rejoining) or turn in unfinished:
            unfinished[turn] = at
        entries.append((turn, at, event))
    lapsed = ev.Ended("stopped", reached=True, elsewhere=True)
    return entries + [(turn, at, lapsed) for turn, at in unfinished.items()]


def replaces_instructions(options: Mapping[str, Any]) -> bool:
    """Whether a new conversation drops the old one's system messages, which could spoil a fix."""
    return bool(options.get("system"))


def turns_seen_by(log: Sequence[ev.Entry], index: int) -> int:
    """How many turns come before one, without those whose place it took."""
    for turn, _, event in reversed(log):
        if turn == index and isinstance(event, ev.Asked) and event.replaces is not None:
            index = event.replaces
    return index


def inherited_options(last: Snapshot, same_agent: Snapshot | None) -> dict[str, Any]:
    """The options of a new conversation, without the headers or inputs of another agent.

    `same_agent` is the latest conversation with the new one's agent.
    """
    options = inherited(last.options, "any")
    return options | inherited(same_agent.options, "agent") if same_agent else options


def with_own_thread(inputs: Mapping[str, Any], session_id: str) -> dict[str, Any]:
    """Custom inputs that name no other conversation's memory."""
    return {**inputs, **{name: session_id for name in _THREAD_NAMES if name in inputs}}


def has_own_thread(now: Snapshot) -> bool:
    inputs = now.options["custom_inputs"] or {}
    return any(inputs.get(name) == now.header.session_id for name in _THREAD_NAMES)
