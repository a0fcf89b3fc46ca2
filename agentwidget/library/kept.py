"""`conversations`: the conversations that the widget has kept, from Python."""

from __future__ import annotations

import datetime
import warnings
from collections.abc import Iterable
from pathlib import Path

from typing_extensions import Unpack

from ..backends.options import Options, takes_options
from ..conversation.errors import AgentError, FileError, UsageError
from ..session.origin import loaded
from ..session.session import Session, controller_of
from ..storage.conversation_file import Header
from ..storage.journal import Journal
from ..workspace.identity import WorkspaceClient
from . import folders, index
from .autosave import autosave_of


class KeptConversation:
    """A conversation that a widget has kept.

    >>> AgentChat(conversations("refund")[0].open())

    Attributes:
        title: Its first prompt, unless it was renamed.
        agent: The name of its target.
        turns: How many it has.
        status: That of its last turn.
        path: Its journal, which `Session.load`, `check` and `AgentChat.replay` take too.
    """

    def __init__(self, folder: Path, summary: index.Summary) -> None:
        self.title, self.agent = summary.title, summary.agent
        self.turns, self.status = summary.turns, summary.status
        self.summary = summary
        self._folder = folder

    @property
    def path(self) -> Path:
        return self._folder / self.summary.name

    @property
    def updated(self) -> datetime.datetime:
        """When it last changed, in local time."""
        return datetime.datetime.fromtimestamp(self.summary.updated).astimezone()

    @takes_options(Options, without=("journal", "history"))
    def open(self, target: object = None, **options: Unpack[Options]) -> Session:
        """As `Session.load` does. A widget that shows the session goes on keeping it here."""
        self._require_there()
        journal = Journal(self.path)
        saved = journal.open(Header(self.agent, ""), lambda _: None)
        written = len(saved.conversation.log)
        origin, options = loaded(saved, target, options)
        session = Session(origin, **options)
        autosave_of(controller_of(session)).resume(journal, written)
        return session

    def rename(self, title: str) -> None:
        """Give it another title."""
        if not (isinstance(title, str) and title.strip()):
            raise UsageError("A title cannot be empty. Write one.")
        self._require_there()
        try:
            index.title_file(self.path).touch(0o600)
            index.title_file(self.path).write_text(title, "utf-8", "replace")
        except OSError as error:
            raise FileError(f"Cannot rename it in {self._folder}: {error.strerror}.") from None
        self.title = title
        index.forget(self.path)

    def delete(self) -> None:
        """Remove it from the disk and from the search index, for good."""
        try:
            for path in (self.path, index.title_file(self.path)):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise FileError(f"Cannot delete {self.path}: {error.strerror}.") from None
        index.forget(self.path)

    def __repr__(self) -> str:
        when = f"{self.updated:%Y-%m-%d %H:%M}"
        return f"KeptConversation({self.title[:60]!r}, {self.agent!r}, {self.turns} turns, {when})"

    def _require_there(self) -> None:
        if not self.path.exists():
            raise FileError("That conversation has been deleted. List them again.")


def conversations(
    search: str = "", *, workspace: WorkspaceClient | None = None, profile: str | None = None
) -> list[KeptConversation]:
    """The conversations that your widgets have kept, newest first.

    >>> conversations("order 1042")[0].open().turns[-1].text

    Args:
        search: Words that each must be in a conversation's title or text.
        workspace: A `WorkspaceClient`. Conversations with a workspace's agents are listed only
            for the user who is signed in.
        profile: The Databricks CLI profile to sign in with.
    """
    own = [folders.default_folder()]
    if folders.has_workspace_folders():
        try:
            own.append(folders.signed_in_folder(workspace, profile))
        except AgentError as error:
            warnings.warn(f"Those with a workspace's agents are left out. {error}", stacklevel=2)
    return kept_in(own, search)


def kept_in(places: Iterable[Path], search: str = "", excerpts: int = 0) -> list[KeptConversation]:
    """Newest first. `excerpts` is how many of the first get one in their summary."""
    kept = [
        KeptConversation(folder, summary)
        for folder in filter(Path.is_dir, dict.fromkeys(places))
        for summary in index.summaries(folder, search, excerpts)
    ]
    return sorted(kept, key=lambda each: each.summary.updated, reverse=True)
