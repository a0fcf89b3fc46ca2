"""Finds the traces of rows on a durable server, whose answers name none."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..backends.base import Agent
from ..conversation.errors import AgentError
from ..session.tracing.finder import WAIT_S
from ..transport.control import Control

if TYPE_CHECKING:
    from ..workspace.traces import TraceStore

_AT_ONCE = 8
_PAUSE_S = 0.5


@dataclass(frozen=True)
class Untraced:
    session_id: str
    runs: int
    ended: float = field(default_factory=time.monotonic)


def find_traces(
    agent: Agent, rows: Mapping[int, Untraced], control: Control
) -> Iterator[tuple[int, str]]:
    """A row has a session of its own, so the session's newest trace is certainly its last run's.

    This runs after the batch, when nearly every trace is stored and one search finds it.
    """
    with contextlib.suppress(AgentError):  # The answers stand without their traces.
        if rows and (store := agent.open_traces()):
            with contextlib.closing(store):
                if experiment := store.default_experiment(control):
                    yield from _search(store, experiment, rows, control)


def _search(
    store: TraceStore, experiment: str, rows: Mapping[int, Untraced], control: Control
) -> Iterator[tuple[int, str]]:
    any_found = threading.Event()

    def newest(row: Untraced) -> str | None:
        while True:
            control.check()
            if found := store.of_session([experiment], row.session_id, control):
                any_found.set()
            if len(found) >= row.runs:
                return max(found, key=lambda trace: trace.start).id
            if time.monotonic() > row.ended + WAIT_S:
                return None
            control.sleep(_PAUSE_S)

    pool = ThreadPoolExecutor(_AT_ONCE, "agentwidget-trace")
    try:
        searched = zip(rows, pool.map(newest, rows.values()), strict=True)
        for count, (position, trace_id) in enumerate(searched, 1):
            if trace_id:
                yield position, trace_id
            elif count >= _AT_ONCE and not any_found.is_set():
                return  # This agent does not trace to that experiment.
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
