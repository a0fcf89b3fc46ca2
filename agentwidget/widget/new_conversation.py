"""How a widget starts its next conversation."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.library.kept", "agentwidget.workspace.targets"]

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..backends.base import Address
from ..backends.options import Options, inherited
from ..conversation.errors import AgentError
from ..conversation.secrets import unmarked
from ..library.kept import KeptConversation
from ..session.controller import Controller
from ..session.origin import SAVED_OPTIONS, has_own_thread, inherited_options
from ..session.session import Session, controller_of, give_own_thread
from ..session.snapshot import Snapshot
from ..storage import conversation_file
from ..workspace.targets import Target


def next_session(
    target: object, last: Snapshot, journal: Path | None, *, same_agent: Snapshot | None
) -> Session:
    """It keeps the system prompt, and has a thread of its own at the agent.

    `same_agent` is the latest conversation with this agent.
    """
    told = [
        {"role": each.role, "content": each.content if same_agent else unmarked(each.content)}
        for each in (same_agent or last).conversation.instructions
    ]
    session = Session(target, **inherited_options(last, same_agent), history=told, journal=journal)
    give_own_thread(session)
    return session


def reopened(kept: KeptConversation, options: Options, same_agent: Controller | None) -> Session:
    """With the options of the widget's first conversation with its agent, if there is one."""
    if same_agent is None:
        return kept.open(**inherited(options, "any"))
    now = same_agent.snapshot()
    own = {name: v for name, v in inherited_options(now, now).items() if name not in SAVED_OPTIONS}
    session = kept.open(same_agent.address, **own)
    if controller_of(session).snapshot().header.own_thread or has_own_thread(now):
        give_own_thread(session)
    return session


def picked_before(options: Options) -> Iterator[Session]:
    """The conversations in a picker's journals. The first has its options, as it had before."""
    for number, path in enumerate(itertools.takewhile(Path.exists, journals(options["journal"]))):
        # No headers are sent to an address from a file. Picking that agent opens its journal.
        if number == 0 and options["headers"]:
            continue
        scopes: list[Any] = ["any", "agent"] if number == 0 else ["any"]
        with contextlib.suppress(AgentError):
            if not (header := conversation_file.read(path).header).in_kernel:
                yield Session(header.target, **inherited(options, *scopes), journal=path)


def is_with(controller: Controller, picked: Address) -> bool:
    """Whether a conversation is with the picked agent, under this name or another."""
    own, new, now = controller.address.target, picked.target, controller.snapshot()
    if (controller.address.label, own) == (picked.label, new):
        return True
    agent = now.agent
    # With headers, a URL may be in another workspace than the one that the picker lists.
    is_listed = agent and agent.traces and agent.traces.workspace and not now.options["headers"]
    if not (agent and is_listed and isinstance(own, Target) and isinstance(new, Target)):
        return False
    kinds = {"app" if own.kind == "url" else own.kind, new.kind} - {"name"}
    return new.origin is None and new.name == agent.name and kinds in ({"app"}, {"endpoint"})


def journals(first: Any) -> Iterator[Path]:
    """A file for each conversation: chat.jsonl, chat.2.jsonl, chat.3.jsonl and so on."""
    path = Path(first).expanduser().resolve()
    yield path
    for number in itertools.count(2):
        yield path.with_name(f"{path.stem}.{number}{path.suffix}")
