"""What `AgentChat` and `Compare` share: the traits, the page's requests and the display."""

from __future__ import annotations

import contextlib
import functools
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anywidget
import msgspec
import traitlets
from IPython import get_ipython
from IPython.display import display

from ..conversation.errors import AgentError, UsageError
from ..session.job import start_thread
from ..session.session import Session
from . import commands
from . import requests as rq
from .pacer import Pacer
from .pane import Pane
from .publisher import Publisher
from .static_copy import StaticCopy
from .views import status_of

_STATIC = Path(__file__).parent.parent / "static"
_REMEMBERED_COMMANDS = 1_000
_STATUSES = ("running", "connecting", "interrupted", "failed", "stopped", "completed", "idle")
"""With several panes, the first that applies."""

LOOK = ("title", "height", "theme", "suggestions", "placeholder", "layout", "static_copy")

_open: weakref.WeakSet[Surface] = weakref.WeakSet()


def split_look(options: dict[str, Any]) -> dict[str, Any]:
    """Take the widget's own options out of a session's."""
    given = {name: options.pop(name) for name in LOOK if name in options}
    return {name: value for name, value in given.items() if value is not None}


class Surface(anywidget.AnyWidget):
    _esm = traitlets.Unicode((_STATIC / "widget.js").read_text("utf-8")).tag(sync=True)
    _core = traitlets.Unicode((_STATIC / "core.js").read_text("utf-8")).tag(sync=True)
    _snapshot = traitlets.Any(None, allow_none=True).tag(sync=True)
    _copy_name = traitlets.Unicode().tag(sync=True)

    title = traitlets.Unicode().tag(sync=True)
    height = traitlets.Union([traitlets.Int(min=200), traitlets.Unicode()], default_value=540)
    height.tag(sync=True)
    theme = traitlets.Enum(["auto", "light", "dark"], "auto").tag(sync=True)
    suggestions = traitlets.List(traitlets.Unicode(), None, allow_none=True).tag(sync=True)
    placeholder = traitlets.Unicode().tag(sync=True)
    static_copy = traitlets.Bool(True)
    status = traitlets.Enum(_STATUSES, "idle", read_only=True)

    def __init__(self, look: dict[str, Any]) -> None:
        """Subclasses call `_prepare`, make their panes, and then call this."""
        if isinstance(look.get("suggestions"), str):
            raise UsageError('suggestions must be a list, such as suggestions=["Hello"].')
        self._publisher = Publisher(self.send, self._shown, self._shell)
        snapshot = self._saveable_snapshot(look.get("static_copy", True))
        try:
            super().__init__(_snapshot=snapshot, _copy_name=self._copy.name, **look)
        except traitlets.TraitError as error:
            raise UsageError(str(error)) from None
        self.on_msg(self._receive)
        self._is_open = True
        _open.add(self)
        _settle_after_cells()
        self._flush()

    def _prepare(self) -> None:
        self._is_open = False
        self._pacer = Pacer(self._flush, self._settle)
        self._copy: StaticCopy = StaticCopy()
        self._outcomes: dict[str, dict[str, Any]] = {}
        self._status_lock = threading.RLock()
        self._settled_at = 0
        self._owned: list[Pane] = []
        """The panes whose sessions were made here, and close with the widget."""
        self._panes: list[Pane] = []

    def _shown(self) -> list[Pane]:
        raise NotImplementedError

    def _shell(self) -> dict[str, Any]:
        raise NotImplementedError

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        """Subclasses take their own requests first."""
        if isinstance(request, rq.Chunk):
            return (_STATIC / f"{request.name}.js").read_text("utf-8")
        if isinstance(request, rq.PaneCommand):
            return commands.carry_out(request, self._pane(request.pane).engine)
        if isinstance(request, rq.PaneQuery):
            from .queries import answer

            return answer(request, self._pane(request.pane))
        raise UsageError("This widget cannot do that.")

    def close(self) -> None:
        """Remove the widget, and close the sessions that it made."""
        if hasattr(self, "_panes"):  # ipywidgets also closes one whose options were refused.
            while self._owned:
                self._owned.pop().session.close()
            self._settle()
            self._is_open = False
            for pane in self._panes:
                pane.detach()
        if getattr(self, "comm", None):
            # JupyterLab 4.7 keeps a closed model, with its values before the last change too.
            self._core, self._snapshot, self._copy_name = "", None, ""
            super().close()

    def _add(self, session: Session, *, is_owned: bool) -> Pane:
        # A saved conversation contacts nothing until someone continues it.
        if is_owned or not session._engine.conversation.turns:
            session._engine.open()
        pane = Pane(session, self._pacer.wake)
        self._panes.append(pane)
        self._owned += [pane] if is_owned else []
        return pane

    def _pane(self, key: int) -> Pane:
        for pane in self._panes:
            if pane.key == key:
                return pane
        raise UsageError("That conversation is closed. Run the cell again.")

    def _receive(self, _widget: object, content: object, _buffers: object) -> None:
        request: rq.Request = msgspec.convert(content, rq.Request)
        self._publisher.adopt_context()
        if isinstance(request, rq.Sync):
            self._publisher.catch_up(request.after)
        elif isinstance(request, rq.Earlier):
            # Under one lock, or a patch to these turns could overtake them.
            with self._publisher.lock:
                turns = self._pane(request.pane).page(request.before)
                earlier = {"op": "earlier", "pane": request.pane, "turns": turns}
                self._publisher.flush(earlier, {"op": "reply", "id": request.id})
        elif isinstance(request, rq.Query):
            start_thread(lambda: self._publisher.flush(self._reply(request)), "query")
        else:
            if request.id not in self._outcomes:
                self._outcomes[request.id] = self._reply(request)
            self._publisher.flush(self._outcomes[request.id])
            if len(self._outcomes) > _REMEMBERED_COMMANDS:
                del self._outcomes[next(iter(self._outcomes))]
            self._pacer.wake()

    def _reply(self, request: rq.Command | rq.Query) -> dict[str, Any]:
        reply = {"op": "reply", "id": request.id}
        try:
            return reply | {"value": self._handle(request)}
        except AgentError as error:
            return reply | {"error": str(error)}
        except Exception as error:  # An error in a handler would otherwise show nowhere.
            return reply | {"error": f"Unexpected {type(error).__name__}: {error}"}

    def _flush(self) -> None:
        if self._is_open:
            self._publisher.flush()
            with self._status_lock:
                statuses = {status_of(pane.engine) for pane in self._shown()} or {"idle"}
                self.set_trait("status", min(statuses, key=_STATUSES.index))

    def _settle(self) -> None:
        """Between turns, bring up to date what a reload or a saved notebook starts from."""
        self._flush()
        if not self._is_open or self.status == "running":
            return
        with self._publisher.lock:
            if self._settled_at != self._publisher.position:
                self._settled_at = self._publisher.position
                snapshot = self._saveable_snapshot(self.static_copy)
                self._publisher.in_context(lambda: self.set_trait("_snapshot", snapshot))
                self._copy.update(self._panes)

    def _saveable_snapshot(self, may_hold_turns: bool) -> dict[str, Any] | None:
        """A notebook may save its widgets' state, so the opt-out covers the snapshot too."""
        has_turns = any(pane.engine.conversation.turns for pane in self._shown())
        return None if has_turns and not may_hold_turns else self._publisher.snapshot()

    @contextlib.contextmanager
    def _settling(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._flush()

    def _ipython_display_(self) -> None:
        self._settle()
        if self._snapshot is None:  # The page could not ask until this cell has ended.
            self._publisher.catch_up(None)
        data, metadata = self._repr_mimebundle_() or ({}, {})
        display(data, metadata=metadata, raw=True)
        if self.static_copy:
            with self._publisher.lock:
                self._copy.show()
                self._settled_at = -1
            self._pacer.wake()


@functools.cache
def _settle_after_cells() -> None:
    """Colab may hold back what a thread sends, and a headless run ends with its last cell."""
    shell = get_ipython()

    def catch_up(_result: object) -> None:
        request = getattr(shell, "parent_header", {})
        # With a person there, the pacer settles a moment later, once the widget has been drawn.
        is_attended = request.get("content", {}).get("allow_stdin")
        for surface in list(_open):
            (surface._flush if is_attended else surface._settle)()

    if shell:
        shell.events.register("post_run_cell", catch_up)
