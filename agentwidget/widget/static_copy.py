"""A plain transcript in a second output, for readers with no kernel. A live widget hides it."""

from __future__ import annotations

import html
import uuid
from datetime import datetime, timezone

from IPython.display import display, update_display

from ..render import transcript
from ..render.truncate import encodable
from ..workspace.notebook import on_runtime
from .pane import Pane
from .protocol import CopyOutput

_MOST_CONVERSATIONS = 6


class StaticCopy:
    """The output that holds a widget's conversations as HTML.

    Attributes:
        output: What it holds now. A page finds it in the notebook by its metadata.
    """

    def __init__(self) -> None:
        self.name = f"agentwidget-copy-{uuid.uuid4().hex}"
        self.output = self._output(1, {})
        self._is_shown = False
        self._drawn: dict[int, transcript.DrawnTurns] = {}
        self._html: str | None = None

    def show(self) -> None:
        """An empty output for now, so that drawing the copy does not delay the widget."""
        self._is_shown, self._html = True, None
        empty = self._output(self.output.version, {})
        display(empty.data, metadata=empty.metadata, raw=True, display_id=self.name)

    def update(self, panes: list[Pane]) -> None:
        if not self._is_shown:
            return
        body = "".join(map(self._section, panes[-_MOST_CONVERSATIONS:]))
        # Even when empty: JupyterLab loads MathJax for its first HTML, best before a reply.
        if body != self._html:
            self._html = body
            version, now = self.output.version + 1, datetime.now(timezone.utc)
            time = body and f"<p><small>As of {now:%Y-%m-%d %H:%M} UTC</small></p>"
            page = f'<div class="{self.name}" data-version="{version}">{body}{time}</div>'
            self.output = new = self._output(version, {"text/html": page})
            update_display(new.data, metadata=new.metadata, raw=True, display_id=self.name)

    def _output(self, version: int, data: dict[str, str]) -> CopyOutput:
        metadata = {"agentwidget": {"copy": self.name, "version": version}}
        return CopyOutput(version, data | {"text/plain": ""}, metadata)

    def _section(self, pane: Pane) -> str:
        drawn = self._drawn.setdefault(pane.key, {})
        now = pane.controller.snapshot()
        if not (turns := now.conversation.turns):
            return ""
        title = html.escape(encodable(transcript.heading(pane.controller.title, now.header.target)))
        # Databricks may put each output in its own frame, where the widget cannot hide this one.
        is_open = "" if on_runtime() else " open"
        excerpt = transcript.excerpt(turns, drawn)
        return f"<details{is_open}><summary>{title}</summary>{excerpt}</details>"
