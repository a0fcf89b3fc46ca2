"""Finds the traces of a batch's rows on a durable server, whose answers name none."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ..backends.base import Agent
from ..backends.options import Options
from ..conversation.errors import AgentError
from ..transport.backoff import polls
from ..transport.run_context import RunContext
from .finder import WAIT_S
from .store import AT_ONCE, TraceStore, side_by_side
from .stores import open_store

_LONGEST_PAUSE_S = 0.5


@dataclass(frozen=True)
class Untraced:
    """A finished row whose trace is still to be found."""

    session_id: str
    runs: int
    ended: float = field(default_factory=time.monotonic)


def find_traces(
    agent: Agent, options: Options, rows: Mapping[int, Untraced], context: RunContext
) -> Iterator[tuple[int, str]]:
    """Each row's position and trace id: the newest trace of the session that it has to itself.

    This runs after the batch, when nearly every trace is stored and one search finds it.
    """
    with contextlib.suppress(AgentError):  # The answers stand without their traces.
        if rows and agent.traces and (store := open_store(agent.traces, options)):
            with contextlib.closing(store):
                if experiment := store.default_experiment(context):
                    yield from _search(store, experiment, rows, context)


def _search(
    store: TraceStore, experiment: str, rows: Mapping[int, Untraced], context: RunContext
) -> Iterator[tuple[int, str]]:
    any_found = threading.Event()

    def newest(row: Untraced) -> str | None:
        context.check()
        age = time.monotonic() - row.ended
        for _ in polls(context, WAIT_S - age, _LONGEST_PAUSE_S):
            if found := store.of_session([experiment], row.session_id, context, age):
                any_found.set()
            if len(found) >= row.runs:
                return max(found, key=lambda trace: trace.start).id
        return None

    with contextlib.closing(side_by_side(newest, rows.values())) as trace_ids:
        for count, (position, trace_id) in enumerate(zip(rows, trace_ids, strict=True), 1):
            if trace_id:
                yield position, trace_id
            elif count >= AT_ONCE and not any_found.is_set():
                return  # This agent does not trace to that experiment.
