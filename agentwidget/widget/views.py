"""A session and its turns as the page draws them."""

from __future__ import annotations

import bisect

from ..conversation.logins import logins_for
from ..conversation.state import TurnState
from ..session.snapshot import Snapshot
from .file_view import file_view
from .protocol import Agent, FeedbackStatus, Head, Rating, SignInLink, Source, Tokens, TraceLink
from .retry_warning import retry_warning

_REVISABLE_TURNS = 20


def agent_view(now: Snapshot) -> Agent:
    agent = now.agent
    return Agent(
        name=agent.name if agent else now.header.target,
        kind=agent.kind if agent else None,
        intro=agent.intro if agent else None,
        suggestions=list(agent.suggestions) if agent else [],
        is_recording=bool(agent and agent.is_recording),
        lists_conversations=bool(agent and agent.conversations),
        links=dict(agent.links) if agent else {},
        is_connecting=now.is_connecting,
        failure=str(now.connect_error) if now.connect_error else None,
        problem=str(now.problem) if now.problem else None,
        always_allowed=sorted(now.always_allowed),
        revisable_from=_revisable_from(now),
        retry_warning=retry_warning(now.conversation),
    )


def head_view(turn: TurnState) -> Head:
    is_running = turn.status == "running"
    has_runs = turn.source in ("live", "inherited") and bool(turn.runs)
    traces = [run.trace for run in turn.runs if run.trace]
    rating, feedback, tokens = turn.rating, turn.feedback_state, turn.tokens
    logins = [] if is_running else logins_for(turn.calls.values(), turn.error)
    return Head(
        index=turn.index,
        prompt=turn.prompt,
        attachments=list(map(file_view, turn.attachments)),
        status=turn.status,
        is_live=has_runs,
        error=turn.error,
        notice=turn.notice,
        sign_ins=[SignInLink(*login) for login in logins],
        activity=turn.activity,
        is_superseded=turn.superseded,
        can_rejoin=turn.can_rejoin,
        can_resend=turn.can_resend,
        can_rate=has_runs or turn.rateable is not None,
        run_count=len(turn.runs),
        part_count=len(turn.parts),
        citations=[Source(cited.title, cited.url) for cited in turn.citations],
        suggestions=list(turn.suggestions),
        traces=[TraceLink(trace.trace_id, trace.url, trace.match) for trace in traces],
        first_token_seconds=None if is_running else turn.time_to_first_token,
        seconds=None if is_running else turn.duration,
        tokens=Tokens(tokens.input, tokens.output) if tokens else None,
        rating=Rating(rating.value, rating.comment, rating.correction) if rating else None,
        feedback=FeedbackStatus(*feedback, turn.feedback_service) if feedback else None,
    )


def title_of(turn: TurnState) -> str:
    """A turn in a list."""
    return turn.title[:100]


def status_of(now: Snapshot) -> str:
    active = now.conversation.active
    if active and active.source == "live":
        return active.status
    if now.is_connecting:
        return "connecting"
    if now.agent is None and now.connect_error:
        return "failed"
    return "interrupted" if now.conversation.pending else "idle"


def _revisable_from(now: Snapshot) -> int:
    """The first turn whose prompt may be changed and sent again."""
    count, active = len(now.conversation.turns), now.conversation.active
    if active is None or active.status in ("running", "interrupted"):
        return 2**31
    first = max(0, count - _REVISABLE_TURNS)
    return bisect.bisect_left(range(count), True, lo=first, key=now.can_replace)
