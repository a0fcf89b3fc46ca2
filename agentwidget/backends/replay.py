"""Plays a saved conversation as if it were an agent. It has no network, and runs no tool."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from ..conversation import events as ev
from ..conversation.decisions import Edit, Respond
from ..conversation.errors import AgentError, RunFailed
from ..conversation.log import Conversation
from ..conversation.parts import ToolCall, as_text
from ..conversation.run_log import Timed, final_reading
from ..conversation.turn import Run, Turn
from .base import Agent, Request

_NOT_THE_AGENTS = (
    *(ev.Asked, ev.Started, ev.Sending, ev.Accepted, ev.Rejoining, ev.Rewound, ev.Decided),
    *(ev.Ended, ev.Rated, ev.Traced, ev.Moved, ev.Identified, ev.Instructed),
)
_LONGEST_PAUSE_S = 3600.0


@dataclass(eq=False)
class _Take:
    """One recorded run. A turn that was fetched from a server has events, but no `run`."""

    run: Run | None
    entries: list[Timed]


class ReplayBackend:
    def __init__(self, recording: Conversation, speed: float) -> None:
        self._speed = speed
        self._takes = _takes_of(recording)
        self._queue = list(self._takes)
        """The recorded turns, with the next one to play first."""
        self._playing: dict[Turn, Turn] = {}
        self.prompts: list[str] = []
        self._offer()

    def run(self, request: Request) -> Iterator[ev.Event]:
        live = request.turn
        if not request.run.decided:
            self._playing[live] = self._cue(live.prompt)
        recorded = self._playing.get(live)
        takes = self._takes[recorded] if recorded else []
        number = sum(run.sent for run in live.runs[:-1])
        if recorded is None or number >= len(takes):
            yield ev.Sending()  # The turn has to end, or no other prompt could be played.
            raise RunFailed("The recording ends here, before any decision. Pick a recorded prompt.")
        take = takes[number]
        if take.run and request.run.decided:
            _require_same(request.run.decided, take.run.decided)
        yield ev.Sending()
        yield from self._play(take, request)
        if take.run and take.run.trace:
            yield replace(take.run.trace, run=None)
        if take is takes[-1] and recorded.status == "failed":
            raise RunFailed(recorded.error or "The recorded run failed.")
        if take is takes[-1] and recorded.status in ("stopped", "running"):
            raise RunFailed("The recording of this answer ends here. Pick a recorded prompt.")

    def _cue(self, prompt: str) -> Turn:
        for spelling in (str, _loosely):
            for turn in self._queue:
                if spelling(turn.prompt) == spelling(prompt):
                    self._queue.remove(turn)
                    self._queue.append(turn)
                    self._offer()
                    return turn
        raise RunFailed(
            "This is a recording, and that prompt is not in it. The next recorded prompt is: "
            f"{_excerpt(self.prompts[0])}",
            unsent=True,
        )

    def _offer(self) -> None:
        self.prompts[:] = dict.fromkeys(turn.prompt for turn in self._queue)

    def _play(self, take: _Take, request: Request) -> Iterator[ev.Event]:
        """By a schedule, since the errors of thousands of short sleeps would add up."""
        due, before, is_over = time.monotonic(), None, False
        for at, event in take.entries:
            if before is not None and not is_over:
                due += min(max(0.0, at - before), _LONGEST_PAUSE_S) / self._speed
            if isinstance(event, ev.Ended | ev.Rejoining):  # The time between them is a person's.
                is_over = isinstance(event, ev.Ended)
            before = at
            if (early := due - time.monotonic()) > 0:
                request.control.sleep(min(early, _LONGEST_PAUSE_S))
            if not isinstance(event, _NOT_THE_AGENTS):
                yield event


def replay_agent(recording: Conversation, of: str, speed: float) -> Agent:
    backend = ReplayBackend(recording, speed)
    return Agent(
        backend=backend,
        name=of,
        kind="Recording",
        takes_input=True,
        intro="This is a recording: no agent is contacted, and no tool runs. Pick a prompt.",
        suggestions=backend.prompts,
    )


def _takes_of(recording: Conversation) -> dict[Turn, list[_Take]]:
    """The runs that reached the agent, for each turn that has any."""
    takes: dict[Turn, list[_Take]] = defaultdict(list)
    for index, at, event in recording.log:
        if index is None:
            continue
        turn = recording.turns[index]
        if type(event) is ev.Asked:
            takes[turn].append(_Take(None, []))
        elif type(event) is ev.Started:
            takes[turn].append(_Take(turn.runs[len(takes[turn]) - 1], []))
        takes[turn][-1].entries.append((at, event))
    playable = {}
    for turn, all_takes in takes.items():
        heard = [t for t in all_takes if (t.run.sent if t.run else turn.source == "server")]
        for take in heard:
            take.entries = final_reading(take.entries)
        if heard and turn.prompt.strip() and not turn.superseded:
            playable[turn] = heard
    return playable


def _require_same(made: list[ToolCall], recorded: list[ToolCall]) -> None:
    if list(map(_effect, made)) != list(map(_effect, recorded)):
        choices = "; ".join(f"{_described(call)} for {call.name}" for call in recorded)
        raise AgentError(
            f"This is a recording, and that decision is not in it. To go on, choose {choices}.",
            unsent=True,
        )


def _effect(call: ToolCall) -> object:
    """What a decision does. The reason for a rejection is left out: a click has none."""
    decision = call.decision
    if isinstance(decision, Respond):
        return decision.type, decision.message
    return decision and decision.type, call.arguments


def _described(call: ToolCall) -> str:
    match call.decision:
        case Edit(arguments):
            return f"Edit with {_excerpt(as_text(arguments))}"
        case Respond(message):
            return f"Respond with {_excerpt(as_text(message))}"
    return call.decision.type.capitalize() if call.decision else "a decision"


def _loosely(prompt: str) -> str:
    return " ".join(prompt.casefold().split()).rstrip("?!.")


def _excerpt(text: str) -> str:
    return text if len(text) <= 500 else f"{text[:500]}…"
