"""How a conversation begins: empty, from `history`, from a journal or from a saved file."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.backends.formats.message_events", "agentwidget.workspace.targets"]

import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ..backends.base import Address
from ..backends.formats.message_events import events_of
from ..backends.options import Options
from ..conversation import events as ev
from ..conversation.conversation import Conversation
from ..conversation.errors import UsageError
from ..conversation.secrets import HIDDEN, Secrets, has_mark
from ..storage.conversation_file import Header, Saved
from ..storage.journal import Journal
from ..workspace.targets import Target
from .event_store import EventStore
from .origin import Inherited, Loaded


def header_for(address: Address, options: Options, session_id: str) -> Header:
    learn_secrets(secrets := Secrets(), address, options)
    return Header(
        address.label,
        session_id,
        in_kernel=address.in_kernel,
        protocol=options["protocol"],
        mode=options["mode"],
        model=options["model"],
        send_history=options["send_history"],
        system=secrets.mark(options["system"]),
        parameters=secrets.mark(options["parameters"]),
    )


def conversation_in(target: object, address: Address) -> str | None:
    """The conversation that a pasted URL shows. An `Address` that is passed on names none."""
    is_pasted = isinstance(target, str) and isinstance(address.target, Target)
    return address.target.conversation if is_pasted else None


def open_store(
    address: Address,
    options: Options,
    origin: Loaded | Inherited | None = None,
    default_id: str | None = None,
) -> EventStore:
    history = list(_numbered(events_of(given, "history"))) if (given := options["history"]) else []
    fresh = header_for(address, options, options["session_id"] or default_id or str(uuid.uuid4()))
    saved = origin.saved if isinstance(origin, Loaded) else None
    if isinstance(origin, Inherited):
        if history or options["session_id"]:
            raise UsageError(
                "This begins a session of its own from those turns. Leave out history= and "
                "session_id=."
            )
        fresh = replace(fresh, parent=origin.parent)
    journal = None
    if options["journal"] is not None:
        path = Path(options["journal"]).expanduser().resolve()

        def check(held: Saved) -> None:
            _require_same_agent(held.header, fresh, path)
            _require_same_identity(held, options)

        journal = Journal(path)
        saved = journal.open(fresh, check)
    elif saved:
        _require_same_identity(saved, options)
    store = EventStore(saved or Saved(fresh, Conversation()), journal)
    if saved:
        store.note_copy()
    learn_secrets(store.mask.secrets, address, options)
    if history and not store.conversation.log:
        store.commit(history)
        store.mask.is_needed |= HIDDEN in str(options["history"])
    if isinstance(origin, Inherited) and not store.conversation.log:
        store.commit_entries(origin.entries)
        store.mask.is_needed |= has_mark(store.conversation.state())
    return store


def learn_secrets(secrets: Secrets, address: Address, options: Options) -> None:
    """Those that the user gave. A sign-in's tokens are learned as they are sent."""
    secrets.learn([options["headers"], options["custom_inputs"], options["databricks_options"]])
    secrets.learn(options["parameters"])
    if not address.in_kernel and isinstance(address.target, Target):
        secrets.learn_request(address.target.headers, address.target.params)


def keyed(events: Sequence[ev.Event]) -> list[tuple[int | None, ev.Event]]:
    """Opening turns as they will be logged, so that a journal can be given them first."""
    scratch = Conversation()
    gives_keys = ev.Asked | ev.FileStored | ev.CallEvent  # Texts have no bearing on keys.
    return [
        (turn, scratch.apply((turn, 0, event))[2] if isinstance(event, gives_keys) else event)
        for turn, event in _numbered(events)
    ]


def _numbered(events: Iterable[ev.Event]) -> Iterator[tuple[int | None, ev.Event]]:
    """Give each event of a conversation's opening turns its turn's index."""
    turn = -1
    for event in events:
        turn += type(event) is ev.Asked
        yield (None if type(event) in (ev.Instructed, ev.Moved, ev.FileStored) else turn), event


def _require_same_agent(saved: Header, given: Header, path: Path) -> None:
    """A server in development may move to another port, and a function may be renamed."""
    both_local = all(
        header.in_kernel or header.target.startswith(("http://localhost", "http://127.0.0.1"))
        for header in (saved, given)
    )
    if saved.target != given.target and not both_local:
        raise UsageError(
            f"The journal {path} holds a conversation with {saved.target!r}, not "
            f"{given.target!r}. Use that target, or another journal."
        )


def _require_same_identity(saved: Saved, options: Options) -> None:
    conversation = saved.conversation.state()
    has_begun = any(run.sent for t in conversation.turns if not t.is_given for run in t.runs)
    session_id = saved.current_header.session_id
    if options["session_id"] not in (None, session_id):
        changed = f"session_id {session_id!r}"
    elif options["actor"] not in (None, conversation.actor) and (conversation.actor or has_begun):
        changed = f"actor {conversation.actor!r}"
    else:
        return
    raise UsageError(
        f"This conversation has the {changed}, and that cannot change. Leave the option out, or "
        "start a new conversation."
    )
