"""Keeps a person's feedback in the conversation, and stores it on the trace or with the agent."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from types import EllipsisType
from typing import Any

from msgspec.structs import replace

from ..conversation import events as ev
from ..conversation.errors import AgentError, RequestError, UsageError
from ..jobs import Job, as_agent_error, start_thread
from ..transport.json_access import dig, items, text_at
from ..transport.run_context import RunContext
from ..workspace.identity import login_name
from ..workspace.visitor import visitor_name
from .host import Host
from .store import TraceStore

LONGEST = 60_000
"""Bytes in a comment or a correction. MLflow on MySQL has room for 64 KB."""
_NOT_STORED_YET_S = (0.25, 0.5, 1.0, 1.0, 2.0, 2.0, 2.0, 3.0, 3.0)
_UNREACHABLE_S = (0.25, 0.5)
_MARK = "agentwidget.run"
_CUT_OFF = "The feedback was still on its way when the conversation was saved, or its kernel ended."

Locate = Callable[[int], tuple[TraceStore, str] | None]
"""Gives the store and the id of the trace that a turn's feedback belongs on."""


class Feedback:
    """The saver of each turn's newest rating, with a thread for each turn that has one to save."""

    def __init__(self, host: Host, locate: Locate) -> None:
        self._host = host
        self._locate = locate
        self._lock = threading.RLock()
        self._jobs: dict[int, Job] = {}

    def rate(
        self,
        turn: int,
        value: bool | EllipsisType | None = ...,
        comment: str | EllipsisType | None = ...,
        correction: str | EllipsisType | None = ...,
    ) -> Job:
        """Change what is given. The job ends when the turn's newest feedback is dealt with."""
        if not isinstance(value, bool | EllipsisType | None):
            raise UsageError("Feedback is True, False or None. Words go in comment=.")
        texts = {"comment": comment, "correction": correction}
        changes: dict[str, Any] = {} if value is ... else {"value": value}
        changes |= {name: _checked(text, name) for name, text in texts.items() if text is not ...}
        with self._lock:
            if self._host.turn(turn).status == "running":
                raise UsageError("The turn is still running. Give feedback when it has ended.")
            old = self._rating(turn) or ev.Rated(by=self._rater())
            service = self._host.turn(turn).feedback_service
            self._show(turn, ev.FeedbackState("saving", f"Saving to {service}."))
            try:  # The log holds it as failed until it is known not to be.
                self._host.commit(turn, replace(old, **changes, saved=False, error=_CUT_OFF))
            except BaseException:
                if turn not in self._jobs:
                    self._show(turn, None)
                raise
            if turn not in self._jobs:
                job = self._jobs[turn] = Job()
                start_thread(lambda: self._work(turn, job), "feedback")
            return self._jobs[turn]

    def _work(self, turn: int, job: Job) -> None:
        """Saves the rating until it stays the same. Two requests at once could store it twice."""
        while rating := self._rating(turn):
            error, saved = None, False
            try:
                saved = self._save(turn, rating)
            except Exception as cause:
                service = self._host.turn(turn).feedback_service
                error = AgentError(
                    f"The feedback is kept in the conversation, but {service} did not store it. "
                    f"{as_agent_error(cause)}"
                )
                error.__cause__ = cause
            with self._lock:
                if _opinion(self._rating(turn)) == _opinion(rating):
                    self._update(turn, saved=saved, error=str(error) if error else None)
                    self._show(turn, None)
                    del self._jobs[turn]
                    job.finish(error)
                    return

    def _save(self, turn: int, rating: ev.Rated) -> bool:
        """Stores the rating with the agent or on the trace. False if there is neither."""
        if rateable := self._host.turn(turn).rateable:
            if send := self._host.connect().send_feedback:
                send(rateable.handle, rating)
            return send is not None
        if place := self._locate(turn):
            self._store_patiently(turn, rating, *place)
        return place is not None

    def _store_patiently(
        self, turn: int, rating: ev.Rated, store: TraceStore, trace_id: str
    ) -> None:
        missing, unreachable = iter(_NOT_STORED_YET_S), iter(_UNREACHABLE_S)
        while True:
            try:
                return self._store(turn, rating, store, trace_id)
            except RequestError as error:
                pauses = missing if error.status == 404 else unreachable if error.transient else ()
                if pause := next(iter(pauses), None):
                    time.sleep(pause)
                elif error.status == 404:
                    raise AgentError(
                        f"It does not have the trace {trace_id}. Check tracking_uri=, or send the "
                        "feedback again later."
                    ) from None
                else:
                    raise

    def _store(self, turn: int, rating: ev.Rated, store: TraceStore, trace_id: str) -> None:
        by, mark = self._rater(), self._host.turn(turn).runs[0].id
        known = self._rating(turn) or rating
        # Somebody who opens another person's file gets assessments of their own.
        ids = dict(known.assessments) if (known.by, known.trace_id) == (by, trace_id) else {}
        wanted = dict(_assessments(rating))
        if wanted.keys() != ids.keys():
            ids |= _already_stored(store, trace_id, by, mark)
        common = {"source": {"source_type": "HUMAN", "source_id": by}, "metadata": {_MARK: mark}}
        try:
            for name, fields in wanted.items():
                fields = fields | common | {"assessment_name": name}
                # Forgotten if it is gone, so that the next attempt makes it anew.
                with _forgetting(ids, name):
                    ids[name] = store.assess(trace_id, fields, ids.get(name))
            for name in ids.keys() - wanted.keys():
                with _forgetting(ids, name):
                    store.retract(trace_id, ids[name])
                del ids[name]
        finally:
            if ids or known.assessments:
                self._update(turn, by=by, trace_id=trace_id, assessments=ids)

    def _rating(self, turn: int) -> ev.Rated | None:
        return self._host.turn(turn).rating

    def _rater(self) -> str:
        now = self._host.snapshot()
        user = visitor_name() or (now.agent and now.agent.user)
        return user or now.conversation.actor or login_name()

    def _update(self, turn: int, **changes: Any) -> None:
        with self._lock:
            if (old := self._rating(turn)) and (new := replace(old, **changes)) != old:
                self._host.record(turn, new)

    def _show(self, turn: int, progress: ev.FeedbackState | None) -> None:
        self._host.record(turn, ev.FeedbackProgressed(progress))


def _checked(text: object, name: str) -> str | None:
    if not isinstance(text, str | None):
        raise UsageError(f"The {name} must be text, not {type(text).__name__}.")
    encoded = (text or "").encode(errors="replace")  # Protobuf refuses a lone surrogate.
    if len(encoded) > LONGEST:
        raise UsageError(f"The {name} is over {LONGEST:,} bytes, MLflow's limit. Shorten it.")
    return encoded.decode() if encoded.strip() else None


def _opinion(rating: ev.Rated | None) -> object:
    return rating and (rating.value, rating.comment, rating.correction)


def _assessments(rating: ev.Rated) -> Iterator[tuple[str, dict[str, Any]]]:
    """A rating's assessments, under the names that Databricks' chat app and MLflow use."""
    if rating.value is not None:
        rationale = rating.comment or ""
        yield "user_feedback", {"feedback": {"value": rating.value}, "rationale": rationale}
    elif rating.comment:  # An assessment must have a value.
        yield "user_comment", {"feedback": {"value": rating.comment}}
    if rating.correction:
        yield "expected_response", {"expectation": {"value": rating.correction}}


def _already_stored(store: TraceStore, trace_id: str, by: str, mark: str) -> dict[str, str]:
    """The ids of our assessments on a trace. The reply that gave them may have been lost."""
    try:
        info = store.info(trace_id, RunContext())
    except RequestError as error:
        if error.transient:
            raise
        return {}
    return {
        str(dig(found, "assessment_name")): id
        for found in items(info and info.raw, "assessments")
        if (dig(found, "source", "source_id"), dig(found, "metadata", _MARK)) == (by, mark)
        and (id := text_at(found, "assessment_id"))
    }


@contextlib.contextmanager
def _forgetting(ids: dict[str, str], name: str) -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        if error.status == 404:
            ids.pop(name, None)
        raise
