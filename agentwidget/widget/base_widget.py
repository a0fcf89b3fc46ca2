"""What `AgentChat` and `Compare` share: the traits, the page's requests and the display."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anywidget
import msgspec
import traitlets
from IPython import get_ipython
from IPython.display import display

from ..conversation.errors import AgentError, UsageError
from ..jobs import start_thread
from ..library import autosave
from ..session.session import Session
from ..transport.json_access import text_at
from ..workspace.visitor import visitor_token
from . import host
from . import requests as rq
from .file_requests import FileRequest, FileRequests
from .flush_scheduler import FlushScheduler
from .keeper import Keeper
from .look import LOOK
from .pane import Pane
from .pane_requests import answer, carry_out
from .protocol import Found, Patch, Reply, Shell
from .publisher import Publisher
from .static_copy import StaticCopy
from .views import status_of

_STATIC = Path(__file__).parent.parent / "static"
_REMEMBERED_COMMANDS = 1_000
_STATUSES = ("running", "connecting", "interrupted", "failed", "stopped", "completed", "idle")
"""With several panes, the first that applies."""


class BaseWidget(anywidget.AnyWidget):
    """A widget with a pane for each of its sessions."""

    _esm = traitlets.Unicode((_STATIC / "widget.js").read_text("utf-8")).tag(sync=True)
    _core = traitlets.Unicode((_STATIC / "core.js").read_text("utf-8")).tag(sync=True)
    _snapshot = traitlets.Any(None, allow_none=True).tag(sync=True)
    _copy_name = traitlets.Unicode().tag(sync=True)
    _copy_version = traitlets.Int().tag(sync=True)

    title = traitlets.Unicode().tag(sync=True)
    height = traitlets.Union(
        [traitlets.Int(min=200), traitlets.Unicode()], default_value=LOOK["height"]
    )
    height.tag(sync=True)
    theme = traitlets.Enum(["auto", "light", "dark"], LOOK["theme"]).tag(sync=True)
    suggestions = traitlets.List(traitlets.Unicode(), None, allow_none=True).tag(sync=True)
    placeholder = traitlets.Unicode().tag(sync=True)
    static_copy = traitlets.Bool(LOOK["static_copy"])
    autosave = traitlets.Bool(LOOK["autosave"])
    status = traitlets.Enum(_STATUSES, "idle", read_only=True)

    def __init__(self, look: dict[str, Any]) -> None:
        """Subclasses call `_prepare`, make their panes, and then call this."""
        if isinstance(look.get("suggestions"), str):
            raise UsageError('suggestions must be a list, such as suggestions=["Hello"].')
        chosen = LOOK | look
        self._keeper.switch(self._is_personal and chosen["autosave"] and chosen["static_copy"])
        self._publisher = Publisher(self.send, self._shown, self._shell, self._visible)
        snapshot = self._saveable_snapshot(chosen["static_copy"])
        try:
            super().__init__(_snapshot=snapshot, _copy_name=self._copy.name, **look)
        except traitlets.TraitError as error:
            raise UsageError(str(error)) from None
        self.on_msg(self._receive)
        self.observe(self._switch_keeper, ["autosave", "static_copy"])
        self._tell_copy_version()
        self._is_open = True
        if self._ipython:
            self._ipython.events.register("post_run_cell", self._after_cell)
        self._flush()

    def _prepare(self) -> None:
        self._is_open = False
        self._ipython: Any = get_ipython()
        self._scheduler = FlushScheduler(self._flush, self._flush_text, self._rest)
        self._copy: StaticCopy = StaticCopy()
        self._outcomes: dict[str, Reply] = {}
        self._status_lock = threading.RLock()
        self._settled_at = 0
        self._owned: list[Pane] = []
        """The panes whose sessions were made here, and close with the widget."""
        self._panes: list[Pane] = []
        self._files = FileRequests(self._panes, self._ipython)
        self._is_personal: bool = host.is_personal(self._ipython)
        self._is_shared: bool = host.is_shared()
        self._keeper: Keeper = Keeper(self._panes, self._scheduler.wake)

    def _switch_keeper(self, _change: object) -> None:
        self._keeper.switch(self._is_personal and self.autosave and self.static_copy)
        self._scheduler.wake()

    def _shown(self) -> list[Pane]:
        raise NotImplementedError

    def _shell(self, panes: list[int]) -> Shell:
        raise NotImplementedError

    def _visible(self, patch: Patch) -> Patch:
        return patch

    def _handle(self, request: rq.Command | rq.Query) -> Any:
        """Subclasses take their own requests first."""
        if isinstance(request, rq.Chunk):
            return _chunk(request.name)
        if isinstance(request, rq.Copy):
            self._settle(even_running=True)
            return None if self._copy.output.version == request.version else self._copy.output
        if isinstance(request, rq.Earlier):
            return self._publisher.send_earlier(
                self._pane(request.pane), request.before, request.to
            )
        if isinstance(request, rq.Held | rq.Reopen) and self._is_shared and not visitor_token():
            raise UsageError(
                "Earlier conversations are not offered here, as this page's visitors share one "
                "sign-in. Ask a new question."
            )
        if isinstance(request, rq.Find):
            return Found([], 0, [], 0)
        if isinstance(request, FileRequest):
            return self._files.answer(request)
        if isinstance(request, rq.PaneCommand):
            return carry_out(request, self._pane(request.pane).controller)
        if isinstance(request, rq.PaneQuery):
            return answer(request, self._pane(request.pane))
        raise UsageError("This widget cannot do that.")

    def close(self) -> None:
        """Remove the widget, and close the sessions that it made."""
        # ipywidgets calls this again from `__del__`, on any thread, which must then take no lock.
        while owned := getattr(self, "_owned", None):  # It is missing if the options were refused.
            owned.pop().session.close()
        if getattr(self, "_is_open", False):
            self._settle()
            self._is_open = False
            self._files.uploads.clear()
            if self._ipython:
                self._ipython.events.unregister("post_run_cell", self._after_cell)
            for pane in self._panes:
                pane.detach()
        if getattr(self, "comm", None):
            # JupyterLab 4.7 keeps a closed model, with its values before the last change too.
            self._core, self._snapshot, self._copy_name = "", None, ""
            super().close()

    def _add(self, session: Session, *, is_owned: bool) -> Pane:
        pane = Pane(session, self._scheduler, is_owned=is_owned)
        self._panes.append(pane)
        if self._is_open:
            pane.controller.title = self.title
        self._owned += [pane] if is_owned else []
        self._keeper.keep(pane)
        return pane

    def _remove(self, pane: Pane) -> None:
        self._panes.remove(pane)
        pane.detach()
        if pane in self._owned:
            self._owned.remove(pane)
            pane.session.close()

    def _pane(self, key: int) -> Pane:
        for pane in self._panes:
            if pane.key == key:
                return pane
        raise UsageError("That conversation is closed. Run the cell again.")

    def _receive(self, _widget: object, content: object, _buffers: object) -> None:
        self._publisher.adopt_context()
        try:
            request: rq.Request = msgspec.convert(content, rq.Request)
        except (msgspec.ValidationError, UnicodeError) as error:
            # With no reply, the page would wait for ever.
            advice = "Reload the page, and run the cell again."
            refusal = f"The kernel does not understand this request: {error}. {advice}"
            self._publisher.flush(Reply(text_at(content, "id") or "", error=refusal))
            return
        if isinstance(request, rq.Sync):
            self._publisher.catch_up(request.after)
        elif isinstance(request, rq.Earlier | rq.Read):
            self._publisher.flush(self._reply(request))
        elif isinstance(request, rq.Query):
            start_thread(lambda: self._publisher.flush(self._reply(request)), "query")
        else:
            if request.id not in self._outcomes:
                self._outcomes[request.id] = self._reply(request)
            self._publisher.flush(self._outcomes[request.id])
            if len(self._outcomes) > _REMEMBERED_COMMANDS:
                del self._outcomes[next(iter(self._outcomes))]
            self._scheduler.wake()
        self._files.uploads.discard_old()

    def _reply(self, request: rq.Command | rq.Query) -> Reply:
        try:
            return Reply(request.id, self._handle(request))
        except AgentError as error:
            return Reply(request.id, error=str(error))
        except Exception as error:  # An error in a handler would otherwise show nowhere.
            return Reply(request.id, error=f"Unexpected {type(error).__name__}: {error}")

    def _flush(self) -> None:
        if self._is_open:
            self._publisher.flush()
            self._keeper.flush()
            with self._status_lock:
                statuses = {status_of(pane.controller.snapshot()) for pane in self._shown()}
                self.set_trait("status", min(statuses, key=_STATUSES.index, default="idle"))

    def _flush_text(self) -> None:
        if self._is_open:
            self._publisher.flush_text()

    def _rest(self) -> None:
        """The page has been drawn, so there is time to load what the first turn would wait for."""
        self._settle()
        if self._keeper.is_on:
            autosave.prepare()

    @traitlets.observe("title")
    def _retitle(self, _change: object) -> None:
        for pane in self._panes:
            pane.controller.title = self.title
        self._settled_at = -1
        self._settle()

    def _settle(self, *, even_running: bool = False) -> None:
        """Between turns, bring up to date what a reload or a saved notebook starts from."""
        self._flush()
        if not self._is_open or (self.status == "running" and not even_running):
            return
        with self._publisher.lock:
            if self._settled_at != self._publisher.position:
                self._settled_at = self._publisher.position
                snapshot = self._saveable_snapshot(self.static_copy)
                self._publisher.in_context(self.set_trait, "_snapshot", snapshot)
                self._copy.update(self._panes)
                self._publisher.in_context(self._tell_copy_version)

    def _tell_copy_version(self) -> None:
        if self.static_copy and self._ipython and not host.is_voila():
            self._copy_version = self._copy.output.version

    def _saveable_snapshot(self, may_hold_turns: bool) -> dict[str, Any] | None:
        """A notebook may save its widgets' state, so the opt-out covers the snapshot too."""
        has_turns = any(pane.controller.snapshot().conversation.turns for pane in self._shown())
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
            self._scheduler.wake()

    def _after_cell(self, _result: object) -> None:
        """Colab may hold back what a thread sends, and a headless run ends with its last cell."""
        # With a person there, settling waits a moment, until the widget has been drawn.
        (self._flush if host.is_attended(self._ipython) else self._settle)()


def _chunk(name: str) -> str:
    try:
        return (_STATIC / "chunks" / f"{name}.js").read_text("utf-8")
    except OSError:
        raise UsageError(
            "The installed agentwidget has changed since this widget was made. Restart the kernel."
        ) from None
