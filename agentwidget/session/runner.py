"""One run of a turn: its request, its events, and how it ends. Nothing here takes a lock."""

from __future__ import annotations

import uuid
from collections.abc import Generator, Iterator, Sequence

from msgspec.structs import replace

from ..backends.base import Agent, Request
from ..backends.options import MODEL_OPTIONS
from ..conversation import events as ev
from ..conversation import limits
from ..conversation.errors import AgentError, DecidedElsewhere, RequestError, RunFailed, UsageError
from ..conversation.file import File
from ..conversation.state import ConversationState, TurnState
from ..transport.run_context import RunContext
from . import approvals
from .snapshot import Snapshot

_WHOLE = (ev.TextDone, ev.ReasoningDone, ev.ToolCalled, ev.ToolReturned, ev.FileProduced)


def started() -> ev.Started:
    return ev.Started(str(uuid.uuid4()))


def resumed(turn: TurnState) -> ev.Started:
    """Every copy of a conversation resumes a pause under one id, so the server resumes it once.

    Otherwise an old saved file could approve a newer call than the one that it shows.
    """
    paused = next((run for run in reversed(turn.runs) if run.accepted), None)
    return ev.Started(str(uuid.uuid5(uuid.NAMESPACE_OID, paused.id))) if paused else started()


def require_usable(snapshot: Snapshot, turn: TurnState, agent: Agent) -> None:
    """Raises if the agent cannot take the turn's latest run."""
    if turn.runs[-1].sent and not (agent.keeps_runs or "background" in agent.modes):
        raise RunFailed(
            "This server no longer keeps runs, so the run cannot be rejoined. Check what its "
            "tools already did, then retry."
        )
    require_takes(agent, () if turn.was_sent else turn.attachments)
    has_input = turn.input is not None or snapshot.options["input"]
    if has_input and not agent.takes_input and not turn.runs[-1].decided:
        raise UsageError(
            f"input= is for a DurableAgentServer's custom handler, and {agent.name} has no use "
            "for it, so nothing was sent. Leave it out, or pass the data as custom_inputs=.",
            unsent=True,
        )
    unused = [name for name, value in snapshot.options.items() if name in MODEL_OPTIONS and value]
    if unused and not agent.is_model:
        raise UsageError(
            f"{unused[0]}= is for a foundation model or an OpenAI-compatible URL, and "
            f"{agent.name} ({agent.kind}) has no use for it, so nothing was sent. Leave it out, "
            "and set it where the agent is built.",
            unsent=True,
        )


def require_takes(agent: Agent, files: Sequence[File]) -> None:
    for file in files:
        if reason := agent.refuses_file(file):
            raise UsageError(
                f"{agent.name} cannot take {file.name}, so nothing was sent. {reason}", unsent=True
            )


def request_for(
    snapshot: Snapshot,
    conversation: ConversationState,
    agent: Agent,
    index: int,
    context: RunContext,
) -> Request:
    """The request for a turn's latest run."""
    has_not_begun = agent.names_conversations and conversation.moved_to is None
    return Request(
        turn=conversation.turns[index],
        earlier=conversation.history_before(
            index, on_server=agent.keeps_history and not has_not_begun
        ),
        instructions=conversation.instructions,
        session_id=snapshot.header.session_id,
        moved_to=conversation.moved_to,
        actor=conversation.actor or snapshot.actor,
        state=conversation.backend_state(index),
        options=snapshot.options,
        context=context,
    )


def batches_of(
    agent: Agent, request: Request, shown: int
) -> Generator[Sequence[ev.Output], None, None]:
    """The run's events within the limits, in batches that must each take effect at once.

    A rejoined run is read from its start again. Its rewind waits for the amount `shown`, so
    that the partial answer stays in view, and is kept if the run breaks before that.
    """
    events, size = agent.backend.run(request), 0
    held: list[ev.Output] = []
    try:
        for event in events:
            size += limits.weigh(event)
            if size > limits.TURN_BYTES:
                raise limits.turn_too_large()
            if not held and not (shown > 0 and type(event) is ev.Rewound):
                yield (event,)
                continue
            held.append(event)
            shown -= _amount(event)
            if shown <= 0:
                yield held
                held = []
        yield held
    finally:
        if isinstance(events, Generator):  # Or an error's traceback would hold its connection.
            events.close()


def amount_shown(log: Sequence[ev.Entry], turn: int) -> int:
    """How much the turn's latest run has said."""
    count = 0
    for index, _, event in reversed(log):
        if index == turn:
            if isinstance(event, ev.Started | ev.Rewound):
                break
            count += _amount(event)
    return count


def _amount(event: ev.Output) -> int:
    """Deltas count by their characters, as a second reading may join them differently."""
    if isinstance(event, ev.TextDelta | ev.ReasoningDelta):
        return len(event.text)
    return isinstance(event, _WHOLE)


def catching_up(
    conversation: ConversationState, index: int, present: Sequence[ev.Event]
) -> Iterator[tuple[int | None, ev.Event]]:
    """The server's turns from this one on, as new turns that take its place."""
    earlier = conversation.turns[:index]
    known = sum(not t.superseded and (t.was_sent or t.source != "live") for t in earlier)
    number, first = -1, len(conversation.turns)
    for event in present:
        if isinstance(event, ev.FileStored):  # It comes before its turn.
            yield None, event
            continue
        number += isinstance(event, ev.Asked)
        if number == known and isinstance(event, ev.Asked):
            event = replace(event, replaces=index)
        if number >= known:
            yield first + number - known, event


def cut_off(
    turn: TurnState, status: ev.Status, error: str | None, *, may_live: bool, unsent: bool = False
) -> ev.Ended:
    """The ending of a run that did not finish. Decisions that never left can be made again."""
    run = turn.runs[-1] if turn.runs else None
    if run is None or not run.sent or unsent:
        return ev.Ended("interrupted" if run and run.decided else status, error, unsent=True)
    return ev.Ended(status, error, detached=may_live and run.outlives, reached=True)


def failed(turn: TurnState, error: AgentError, *, is_rejoin: bool) -> ev.Ended:
    if isinstance(error, DecidedElsewhere):  # Its calls must not be offered again.
        return ev.Ended("failed", str(error), unsent=True, elsewhere=True)
    is_over = isinstance(error, RunFailed)
    # While rejoining, a request that did not get through says nothing about the run.
    unsent = error.unsent and (is_over or not is_rejoin)
    ending = cut_off(turn, "failed", str(error), may_live=not is_over, unsent=unsent)
    # Sent again with each later prompt, a prompt that is too long would fail them all.
    is_refused = isinstance(error, RequestError) and 400 <= (error.status or 0) < 500
    return replace(ending, reached=False) if is_refused else ending


def closing(turn: TurnState, ending: ev.Ended) -> list[ev.Event]:
    """An ending, and the decisions that stand after it."""
    is_paused_again = ending.unsent and ending.status == "interrupted"
    return [ending, *(approvals.standing(turn) if is_paused_again else ())]
