"""A session and its turns as the page draws them. js/src/protocol.ts has the typed twins."""

from __future__ import annotations

import bisect
from typing import Any

from ..conversation.turn import Turn
from ..session.engine import Engine

_REVISABLE_TURNS = 20


def agent_view(engine: Engine) -> dict[str, Any]:
    agent, opening, journal = engine.link.agent, engine.opening, engine.ledger.journal
    failure = opening.error if opening and (agent is None or engine.must_recall) else None
    problem = journal.problem if journal else None
    return {
        "name": agent.name if agent else engine.ledger.header.target,
        "kind": agent and agent.kind,
        "intro": agent and agent.intro,
        "suggestions": list(agent.suggestions) if agent else [],
        "isRecording": bool(agent and agent.kind == "Recording"),
        "links": dict(agent.links) if agent else {},
        "isConnecting": is_connecting(engine),
        "failure": failure and str(failure),
        "problem": problem and str(problem),
        "alwaysAllowed": sorted(engine.always_allowed),
        "revisableFrom": _revisable_from(engine),
    }


def turn_view(turn: Turn) -> dict[str, Any]:
    is_running = turn.status == "running"
    traces = [run.trace for run in turn.runs if run.trace]
    rating, feedback, tokens = turn.rating, turn.feedback_state, turn.tokens
    return {
        "index": turn.index,
        "prompt": turn.prompt,
        "status": turn.status,
        "isLive": turn.source == "live",
        "error": turn.error,
        "notice": turn.notice,
        "activity": turn.activity,
        "isSuperseded": turn.superseded,
        "canRejoin": turn.can_rejoin,
        "partCount": len(turn.parts),
        "citations": [{"title": cited.title, "url": cited.url} for cited in turn.citations],
        "traces": [{"id": t.trace_id, "url": t.url, "match": t.match} for t in traces],
        "firstTokenSeconds": None if is_running else turn.time_to_first_token,
        "seconds": None if is_running else turn.duration,
        "tokens": tokens and {"input": tokens.input, "output": tokens.output},
        "feedback": feedback and {"state": feedback.state, "message": feedback.message},
        "rating": rating
        and {"value": rating.value, "comment": rating.comment, "correction": rating.correction},
    }


def is_connecting(engine: Engine) -> bool:
    return bool(engine.opening and not engine.opening.done.is_set())


def status_of(engine: Engine) -> str:
    active = engine.conversation.active
    if active and active.source == "live":
        return active.status
    if is_connecting(engine):
        return "connecting"
    if engine.link.agent is None and engine.opening:
        return "failed"
    return "interrupted" if engine.conversation.pending else "idle"


def _revisable_from(engine: Engine) -> int:
    """The first turn whose prompt may be changed and sent again."""
    turns, active = engine.conversation.turns, engine.conversation.active
    if active is None or active.status in ("running", "interrupted"):
        return 2**31
    first = max(0, len(turns) - _REVISABLE_TURNS)
    return bisect.bisect_left(turns, True, lo=first, key=engine.can_replace)
