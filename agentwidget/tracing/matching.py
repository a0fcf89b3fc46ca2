"""Pairs runs with traces by time, where the server names no trace. In doubt, it pairs nothing."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..conversation.secrets import has_mark
from ..conversation.state import TurnState
from .host import RunRef
from .trace_data import TraceInfo

SKEW_S = 5.0
"""How far the agent's clock may be from ours."""
_ROUNDING_S = 0.05
# A run's own trace may be stored later than another that fits, so weaker evidence waits longer.
# MLflow holds a finished trace back for up to five seconds.
_SETTLE_INSIDE_S = 1.5
SETTLE_S = 6.0


@dataclass(frozen=True)
class Window:
    """A run that has no trace yet, on our clock."""

    run: RunRef
    start: float
    end: float | None
    """None while it runs."""
    may_go_on: bool
    prompt: str | None
    """None for a run that sent decisions or raw input."""

    @classmethod
    def of(cls, turn: TurnState, number: int) -> Window:
        run, is_last = turn.runs[number], number == len(turn.runs) - 1
        end = None if is_last and turn.status == "running" else run.ended_at
        may_go_on = is_last and (turn.detached or turn.status == "stopped")
        is_sent_as_shown = not (run.decided or turn.input is not None or has_mark(turn.prompt))
        prompt = turn.prompt if is_sent_as_shown else None
        return cls(RunRef(turn.index, number), run.started_at, end, may_go_on, prompt)

    @property
    def reach(self) -> float:
        return math.inf if self.end is None else self.end + SKEW_S


def pair(
    windows: Sequence[Window], traces: Sequence[TraceInfo], now: float, *, clocks_agree: bool
) -> dict[RunRef, TraceInfo]:
    """The trace of each run that certainly has one.

    `traces` are the session's, less those that other runs are known to have made.
    `clocks_agree` says that an earlier match has shown the skew to be small.
    """
    traces = sorted(traces, key=lambda trace: trace.start)
    pairs: dict[RunRef, TraceInfo] = {}
    runs_before = 0
    for cluster in _clusters(windows):
        low, high = cluster[0].start - SKEW_S, max(window.reach for window in cluster)
        inside = [trace for trace in traces if low <= trace.start <= high]
        # With more skew than we allow for, a neighbour's trace would land in this window.
        traces_before = sum(trace.start < low for trace in traces)
        has_later = runs_before + len(cluster) < len(windows)
        is_shifted = traces_before < runs_before or (traces_before > runs_before and has_later)
        runs_before += len(cluster)
        if len(inside) == len(cluster):
            candidates = list(zip(cluster, inside, strict=True))
            wait = _settling_time(candidates, is_shifted=is_shifted and not clocks_agree)
            if wait == 0 or now >= high - SKEW_S + wait:
                pairs |= {window.run: trace for window, trace in candidates}
    return pairs


def _clusters(windows: Sequence[Window]) -> list[list[Window]]:
    """Runs so close in time that a trace could belong to either."""
    clusters: list[list[Window]] = []
    reach = -math.inf
    for window in sorted(windows, key=lambda window: window.start):
        if window.start - SKEW_S > reach:
            clusters.append([])
        clusters[-1].append(window)
        reach = max(reach, window.reach)
    return clusters


def _settling_time(candidates: list[tuple[Window, TraceInfo]], *, is_shifted: bool) -> float:
    """How long after the last run this pairing can be trusted; infinite if never."""
    least, most = -SKEW_S, SKEW_S  # The skews under which each trace lies within its run.
    for window, trace in candidates:
        if window.end is None or (trace.end is None and not window.may_go_on):
            return math.inf
        if window.prompt and '"content"' in trace.inputs and not _quotes(trace, window.prompt):
            return math.inf
        most = min(most, trace.start - window.start + _ROUNDING_S)
        ended = trace.start if trace.end is None or window.may_go_on else trace.end
        least = max(least, ended - window.end - _ROUNDING_S)
    if least > most:
        return math.inf
    is_inside = least <= 0 <= most
    is_quoted = all(window.prompt and _quotes(trace, window.prompt) for window, trace in candidates)
    if is_shifted and not (is_inside and is_quoted):
        return math.inf
    if not is_inside:
        return SETTLE_S
    return 0 if is_quoted else _SETTLE_INSIDE_S


def _quotes(trace: TraceInfo, prompt: str) -> bool:
    """Whether the prompt is among the trace's inputs, of which MLflow lists only the beginning."""
    spellings = (json.dumps(prompt, ensure_ascii=escaped)[:60] for escaped in (False, True))
    return any(spelling in trace.inputs for spelling in spellings) or (
        f"\n{prompt}\n"[:60] in f"\n{trace.inputs}\n"
    )
