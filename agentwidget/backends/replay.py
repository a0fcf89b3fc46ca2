"""Plays a saved conversation as if it were an agent. It has no network, and runs no tool."""

from __future__ import annotations

import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..conversation import events as ev
from ..conversation import file_events
from ..conversation.conversation import Conversation
from ..conversation.decisions import Edit, Respond
from ..conversation.errors import AgentError, RunFailed
from ..conversation.file import File
from ..conversation.parts import Call, as_text
from ..conversation.run_log import Timed, by_run, final_reading
from ..conversation.state import Run, TurnState
from ..transport.run_context import Stopped
from .base import Address, Agent, Request

_NOT_THE_AGENTS = (
    *(ev.Asked, ev.Started, ev.Sending, ev.Accepted, ev.Rejoining, ev.Rewound, ev.Decided),
    *(ev.Ended, ev.Rated, ev.Traced, ev.Moved, ev.Identified, ev.Instructed, ev.Unrecognized),
    ev.FileStored,
)
_LONGEST_PAUSE_S = 3600.0


class Recording(Struct, frozen=True):
    """The target for a saved conversation that is to be played `speed` times as fast."""

    conversation: Conversation
    name: str
    speed: float


def locate(target: object) -> Address | None:
    if not isinstance(target, Recording):
        return None
    backend = ReplayBackend(target.conversation, target.speed)
    agent = Agent(
        backend=backend,
        name=target.name,
        kind="Recording",
        takes_input=True,
        is_recording=True,
        intro="This is a recording: no agent is contacted, and no tool runs. Pick a prompt.",
        suggestions=backend.prompts,
        refuses_file=backend.refuses_file,
    )
    return Address(
        target.name, lambda _: agent, target, in_kernel=True, files_for=backend.files_for
    )


class _Take(Struct, eq=False):
    """One recorded run. A turn that was fetched from a server has events, but no `run`."""

    run: Run | None
    entries: list[Timed]


class ReplayBackend:
    """The backend of one session's replay. It plays the recorded turn whose prompt is asked."""

    def __init__(self, recording: Conversation, speed: float) -> None:
        self._speed = speed
        self._turns = recording.state().turns
        self._stored = {e.digest: e for _, _, e in recording.log if type(e) is ev.FileStored}
        self._takes = takes_of(recording)
        self._queue = list(self._takes)
        """The indexes of the recorded turns, with the next one to play first."""
        self._playing: dict[int, int] = {}
        """The recorded turn that each live one plays."""
        self.prompts: list[str] = []
        self._offer()

    def run(self, request: Request) -> Iterator[ev.Event]:
        live = request.turn
        if not request.decided:
            self._playing[live.index] = self._cue(_label(live))
        index = self._playing.get(live.index)
        takes = [] if index is None else self._takes[index]
        number = sum(run.sent for run in live.runs[:-1])
        if index is None or number >= len(takes):
            yield ev.Sending()  # The turn has to end, or no other prompt could be played.
            raise RunFailed("The recording ends here, before any decision. Pick a recorded prompt.")
        take, recorded = takes[number], self._turns[index]
        if take.run and request.decided:
            _require_same(request.decided, recorded.calls_with(take.run.decided))
        yield ev.Sending()
        yield from self._play(take, request)
        if take.run and take.run.trace:
            yield replace(take.run.trace, run=None)
        match recorded.status if take is takes[-1] else None:
            case "failed":
                raise RunFailed(recorded.error or "The recorded run failed.")
            case "stopped":
                raise Stopped
            case "running":
                raise RunFailed("The recording of this answer ends here. Pick a recorded prompt.")

    def files_for(self, prompt: str) -> Sequence[File]:
        index = self._find(prompt)
        return () if index is None else self._turns[index].attachments

    def refuses_file(self, file: File) -> str | None:
        is_known = file.digest in self._stored
        return None if is_known else "It is a recording, and that file is not in it."

    def _find(self, prompt: str) -> int | None:
        for spelling in (str, _loosely):
            for index in self._queue:
                if spelling(_label(self._turns[index])) == spelling(prompt):
                    return index
        return None

    def _cue(self, prompt: str) -> int:
        if (index := self._find(prompt)) is not None:
            self._queue.remove(index)
            self._queue.append(index)
            self._offer()
            return index
        raise RunFailed(
            "This is a recording, and that prompt is not in it. The next recorded prompt is: "
            f"{_excerpt(self.prompts[0])}",
            unsent=True,
        )

    def _offer(self) -> None:
        self.prompts[:] = dict.fromkeys(_label(self._turns[index]) for index in self._queue)

    def _play(self, take: _Take, request: Request) -> Iterator[ev.Event]:
        """A take's events, each at its due time: thousands of short sleeps would drift."""
        due, before, is_over = time.monotonic(), None, False
        for at, event in take.entries:
            if before is not None and not is_over:
                due += min(max(0.0, at - before), _LONGEST_PAUSE_S) / self._speed
            if isinstance(event, ev.Ended | ev.Rejoining):  # The time between them is a person's.
                is_over = isinstance(event, ev.Ended)
            before = at
            if (early := due - time.monotonic()) > 0:
                request.context.sleep(min(early, _LONGEST_PAUSE_S))
            # The recording has each file's bytes only where they came first.
            yield from (self._stored[file.digest] for file in file_events.named_by(event))
            if isinstance(event, ev.CallEvent):
                yield replace(event, key="")  # The live conversation gives its own.
            elif not isinstance(event, _NOT_THE_AGENTS):
                yield event


def takes_of(recording: Conversation) -> dict[int, list[_Take]]:
    """The runs that reached the agent, by the index of each turn that has any."""
    logs: dict[int | None, list[ev.Entry]] = defaultdict(list)
    for entry in recording.log:
        logs[entry[0]].append(entry)
    return {
        turn.index: takes
        for turn in recording.state().turns
        if _label(turn) and not turn.superseded and (takes := _takes(turn, logs[turn.index]))
    }


def _label(turn: TurnState) -> str:
    """What plays a turn: its prompt, or the names of its files if it has no words."""
    return turn.prompt if turn.prompt.strip() else ", ".join(f.name for f in turn.attachments)


def _takes(turn: TurnState, log: list[ev.Entry]) -> list[_Take]:
    runs = zip(turn.runs, by_run(log, turn.index), strict=True)
    takes = [_Take(run, final_reading(entries)) for run, entries in runs if run.sent]
    if turn.source == "server":
        fetched = itertools.takewhile(lambda entry: type(entry[2]) is not ev.Started, log)
        takes.insert(0, _Take(None, [entry[1:] for entry in fetched]))
    return takes


def _require_same(made: list[Call], recorded: list[Call]) -> None:
    if list(map(_effect, made)) != list(map(_effect, recorded)):
        choices = "; ".join(f"{_described(call)} for {call.name}" for call in recorded)
        raise AgentError(
            f"This is a recording, and that decision is not in it. To go on, choose {choices}.",
            unsent=True,
        )


def _effect(call: Call) -> object:
    """What a decision does. The reason for a rejection is left out: a click has none."""
    decision = call.decision
    if isinstance(decision, Respond):
        return decision.type, decision.message
    return decision and decision.type, call.arguments


def _described(call: Call) -> str:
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
