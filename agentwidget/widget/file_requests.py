"""Carries out the page's requests about files: uploads, variables and downloads."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.conversation.file_names", "agentwidget.files.attach"]

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from ..conversation import limits
from ..conversation.errors import UsageError
from ..conversation.file import File
from ..conversation.file_names import safe_name
from ..files.attach import together
from . import requests as rq
from .file_view import file_view
from .pane import Pane
from .uploads import Uploads
from .variables import Variables

FileRequest = rq.Offer | rq.Upload | rq.Discard | rq.Variables | rq.Attach | rq.Read
_MOST_READ_BYTES = 1_000_000


class FileRequests:
    """One widget's side of them. `panes` is the widget's own list, which grows."""

    def __init__(self, panes: Sequence[Pane], shell: Any) -> None:
        self.uploads = Uploads()
        self._panes = panes
        self._variables = Variables(shell)

    def answer(self, request: FileRequest) -> object:
        match request:
            case rq.Offer():
                limits.require_file_fits(safe_name(request.name), request.size)
                limits.require_files_fit(request.total)
            case rq.Upload(key=key, size=size, start=start):
                name = safe_name(request.name)
                file = self.uploads.add_piece(key, name, size, start, request.data)
                return file and file_view(file)
            case rq.Discard():
                self.uploads.discard(request.keys)
            case rq.Variables():
                return self._variables.listed()
            case rq.Attach():
                self.uploads.keep(request.key, file := self._variables.file(request.name))
                return file_view(file)
            case rq.Read(start=start):
                stop = start + min(request.size, _MOST_READ_BYTES)
                return self._with_digest(request.digest).data[start:stop]
        return None

    @contextlib.contextmanager
    def sending(self, send: rq.Send, pane: Pane) -> Iterator[list[File]]:
        """A prompt's files. If it is refused, they stay for the next try."""
        turns = pane.controller.snapshot().conversation.turns
        is_revision = send.replaces is not None and send.replaces < len(turns)
        earlier = dict(enumerate(turns[send.replaces or 0].attachments if is_revision else ()))
        files = [*map(earlier.get, send.kept), *map(self.uploads.file, send.uploads)]
        if None in files:
            raise UsageError(
                "The kernel no longer has all of these files, so nothing was sent. Remove them, "
                "and attach them again."
            )
        yield together(filter(None, files)) if files else []
        self.uploads.discard(send.uploads)

    def _with_digest(self, digest: str) -> File:
        file = self.uploads.with_digest(digest)
        for pane in reversed(self._panes):
            file = file or pane.file(digest)
        if file is None:
            raise UsageError("The kernel no longer has that file. Reload the page.")
        return file
