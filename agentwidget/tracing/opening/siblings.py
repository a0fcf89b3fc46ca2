"""Finds the other traces of the conversation that one trace belongs to."""

from __future__ import annotations

import re
import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...conversation.errors import AgentError, RequestError
from ...conversation.parts import Call, Text
from ...transport.json_access import text_at
from ...transport.run_context import RunContext
from ..finder import WAIT_S
from ..store import SEARCH_LIMIT, TraceStore, awaited, session_filter, side_by_side
from ..trace_data import TraceData, TraceInfo
from ..unity_catalog import bare_id
from .traced_run import TracedRun, run_in

SESSION_S = 90 * 86_400
"""How far from the trace its session is searched for. A warehouse would read a whole table."""
_TEXT_S = 7 * 86_400
_NEARBY_S = 3_600
_MOST_TRACES = 2_000
_RANDOM_ID = re.compile(r"(?=.*\d)[\w-]{16,}")


def whole(store: TraceStore, info: TraceInfo, context: RunContext) -> TraceData | None:
    """The trace. If it is new, its last spans are waited for."""
    patience = min(WAIT_S, (info.end or info.start) + WAIT_S - time.time())
    return awaited(lambda: store.fetch(info.id, context), patience)


class Siblings:
    """The search around one run. `place` is its experiment, or its location in Unity Catalog."""

    def __init__(self, store: TraceStore, place: str, run: TracedRun, context: RunContext) -> None:
        self._store, self._place, self._run, self._context = store, place, run, context

    def runs(self) -> list[TracedRun]:
        """The conversation's runs, oldest first."""
        run = self._run
        try:
            if session := run.info.session:
                found = self._search(session_filter(session), SESSION_S)
                others = self._read(info for info in found if info.session == session)
            else:
                others = self._of_thread() if run.threads else self._of_history()
        except AgentError as error:
            self._warn(f"The search for them failed. {error}")
            others = []
        return sorted([run, *others], key=lambda each: each.start)

    def _of_thread(self) -> list[TracedRun]:
        """The runs whose requests name the same conversation. AgentServer marks no session."""
        run = self._run
        found = self._mentioning(run.threads[0])
        if found is None:
            found = self._search(None, _NEARBY_S, most=SEARCH_LIMIT)
        own = run.threads[0], run.users[-1:]
        return [r for r in self._read(found) if r.threads and (r.threads[0], r.users[-1:]) == own]

    def _of_history(self) -> list[TracedRun]:
        """The runs that hold the id of the same first answer, where nothing names a session."""
        if (first := _first_id(self._run)) is None:
            return []
        found = self._read(self._mentioning(first) or ())
        related = [each for each in found if _first_id(each) == first and not each.threads]
        return _on_branch(self._run, [each for each in related if not each.info.session])

    def _mentioning(self, id: str) -> list[TraceInfo] | None:
        """The traces with this id in a span; None if the store cannot search their text."""
        word = max(re.split(r"[^\w.:@-]", id, flags=re.ASCII), key=len)
        try:
            return self._search(f"trace.text LIKE '%{word}%'", _TEXT_S)
        except RequestError as error:
            if error.transient or error.status in (401, 403):
                raise
            return None

    def _search(
        self, filter: str | None, reach: float, most: int = _MOST_TRACES
    ) -> list[TraceInfo]:
        """The traces within `reach` seconds of the run, page by page from the newest."""
        low, high = (round((self._run.start + side * reach) * 1000) for side in (-1, 1))
        found: dict[str, TraceInfo] = {}
        while True:
            bounds = f"timestamp_ms > {low} AND timestamp_ms <= {high}"
            terms = f"{filter} AND {bounds}" if filter else bounds
            page = self._store.search([self._place], terms, self._context)
            new = {info.id: info for info in page if info.id not in found}
            found |= new
            if len(page) < SEARCH_LIMIT or not new:
                break
            if len(found) >= most:
                self._warn(f"Only the newest {most:,} that may be among them were read.")
                break
            high = round(min(info.start for info in page) * 1000)
        return list(found.values())

    def _read(self, infos: Iterable[TraceInfo]) -> list[TracedRun]:
        def read(info: TraceInfo) -> TracedRun | None:
            data = whole(self._store, info, self._context)
            run = run_in(data) if data else None
            experiment = self._run.info.experiment
            return run and replace(run, info=replace(run.info, experiment=experiment))

        others = [info for info in infos if bare_id(info.id) != bare_id(self._run.info.id)]
        return [run for run in side_by_side(read, others) if run]

    def _warn(self, cause: str) -> None:
        warnings.warn(f"Other traces of this conversation may be missing. {cause}", stacklevel=2)


def _first_id(run: TracedRun) -> str | None:
    """The id that a model gave the conversation's first call, or else its first message."""
    is_first = len(run.turns) <= 1 and not run.resumes
    parts = run.parts if is_first else run.turns[0].parts if run.turns else ()
    ids = [part.id for part in parts if isinstance(part, Call)]
    if is_first:
        ids += [part.id or "" for part in parts if isinstance(part, Text) and part.kind == "text"]
    else:
        said = (message for message in run.messages if text_at(message, "role") == "assistant")
        ids.append(text_at(next(said, None), "id") or "")
    return ids[0] if ids and _RANDOM_ID.fullmatch(ids[0]) else None


def _on_branch(run: TracedRun, related: Sequence[TracedRun]) -> list[TracedRun]:
    """The runs that lead to this one or first follow it. Retries and forks begin alike too."""
    path, kept = run.prompts, list[TracedRun]()
    begun = set() if run.resumes else {len(path)}
    for each in sorted(related, key=lambda each: each.start):
        shorter, longer = sorted((path, each.prompts), key=len)
        if longer[: len(shorter)] == shorter and (each.resumes or len(each.turns) not in begun):
            path = longer
            begun.add(len(each.turns))
            kept.append(each)
    return kept
