"""Asks the notebook's page what it allows a widget. The answer comes after the cell has ended."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

import anywidget
import msgspec
import traitlets
from IPython.display import display

from ..jobs import start_thread
from .step import Step

_TIMEOUT_S = 30.0
_LARGEST_BYTES = 1_500_000
"""The most that one piece of `PatchStream` can take."""
_HERE = Path(__file__).parent
_CAUSES = (
    "A cell that is still running holds the answer back. Otherwise the page cannot load anywidget: "
    "install it where the Jupyter server runs too, and reload the page. Databricks, Colab and "
    "VS Code fetch widget code from a CDN, which the browser must be able to reach."
)
WAITING = Step("widget", "waiting", f"The page has not answered yet. {_CAUSES}")
_SILENT = Step("widget", "failed", f"The page did not answer in {_TIMEOUT_S:.0f} s. {_CAUSES}")


class Findings(msgspec.Struct):
    """What host_probe.js found. Only these shapes reach the report."""

    browser: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z]{1,20}( \d{1,4})?$")]
    scripts: bool
    styles: bool
    large: bool
    thread: bool
    outputs: bool
    clipboard: bool


class HostProbe(anywidget.AnyWidget):
    """A widget that tries what the chat relies on. `on_steps` redraws the report, and gives it.

    It then removes itself. In a host that cannot update an output, it stays and shows the report.
    """

    _esm = traitlets.Unicode((_HERE / "host_probe.js").read_text("utf-8")).tag(sync=True)
    _core = traitlets.Unicode((_HERE.parent / "static/core.js").read_text("utf-8")).tag(sync=True)
    _report_name = traitlets.Unicode().tag(sync=True)

    def __init__(self, report_name: str, on_steps: Callable[[Sequence[Step]], str]) -> None:
        super().__init__(_report_name=report_name)
        self._on_steps = on_steps
        self._answered = threading.Event()
        self._steps_lock = threading.Lock()
        self.on_msg(self._receive)

    def show(self) -> None:
        data, metadata = self._repr_mimebundle_() or ({}, {})
        self._output = display(data, metadata=metadata, raw=True, display_id=True)
        start_thread(self._give_up, "doctor")

    def _give_up(self) -> None:
        """Report a page that does not answer in time. A later answer replaces that step."""
        self._answered.wait(_TIMEOUT_S)
        with self._steps_lock:
            if not self._answered.is_set():
                self._on_steps([_SILENT])

    def _receive(self, _widget: object, content: object, _buffers: object) -> None:
        if content == {"type": "hello"}:
            self.send({"type": "begin"})
            self.send({"type": "large", "text": "x" * _LARGEST_BYTES})
            start_thread(self._send_from_thread, "doctor")
            return
        with contextlib.suppress(msgspec.ValidationError), self._steps_lock:
            steps = list(_steps(msgspec.convert(content, Findings)))
            self._answered.set()
            report = self._on_steps(steps)
            # Or a reopened notebook would show an error in the widget's place.
            self._output.update({"text/plain": ""}, raw=True)
            self.send({"type": "report", "html": report})

    def _send_from_thread(self) -> None:
        time.sleep(0.2)  # Until the kernel is idle, which is when Colab holds messages back.
        self.send({"type": "thread"})


def _steps(found: Findings) -> Iterator[Step]:
    yield Step("widget", "passed", f"It loads in {found.browser}, and reaches the kernel.")
    policy = "Ask whoever runs the notebook server to allow {} in its Content-Security-Policy."
    if not found.scripts:
        cause = "The page cannot run the chat's script. Update the browser, if it is old."
        yield Step("page", "failed", f"{cause} {policy.format('blob: scripts')}")
    elif not found.styles:
        cause = "The page refuses the chat's styles."
        yield Step("page", "failed", f"{cause} {policy.format('inline styles')}")
    else:
        notes = ["It runs the chat's script and styles."]
        if not found.outputs:
            notes.append("Each output has its own frame, so the plain transcript stays visible.")
        if not found.clipboard:
            notes.append("It denies the clipboard API, so Copy buttons may not work.")
        yield Step("page", "passed", " ".join(notes))
    size = f"{_LARGEST_BYTES / 1e6:g} MB"
    if not found.large:
        lost = f"A message of {size} did not arrive, so long answers would stall."
        fix = "Raise the WebSocket message limit of any proxy before the notebook server."
        yield Step("messages", "failed", f"{lost} {fix}")
    elif found.thread:
        yield Step("messages", "passed", f"They arrive at {size}, and from a thread.")
    else:
        held = "The host holds back what a thread sends, so answers come in steps of a second."
        yield Step("messages", "passed", f"They arrive at {size}. {held}")
