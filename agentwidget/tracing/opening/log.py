"""Joins a session's traced runs into one log, in which nothing that was sent again is doubled."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from ...conversation import events as ev
from ...conversation import file_events
from ...conversation.conversation import Conversation
from ...conversation.parts import Artifact, Call, Part, Text
from ...conversation.secrets import Secrets
from ...conversation.state import TurnState
from ...transport.json_access import dig
from ..trace_data import TraceInfo
from .pauses import decisions_in
from .payloads import levels_of
from .rating import rating_in
from .traced_run import TracedRun

_Timed = tuple[float, ev.Event]


def log_of(runs: Sequence[TracedRun], link: Callable[[TraceInfo], str | None]) -> list[ev.Entry]:
    """The log of runs that are in order of time, with the secrets in their inputs hidden."""
    log, secrets = _Log(), Secrets()
    for instruction in runs[0].instructions:
        log.conversation.apply((None, runs[0].start, instruction))
    for run in runs:
        log.add(run, link(run.info))
        secrets.learn([dig(fields, "custom_inputs") for fields in levels_of(run.inputs)])
    return secrets.mark(log.conversation.log)


class _Log:
    """A conversation that grows by one run at a time."""

    def __init__(self) -> None:
        self.conversation = Conversation()
        self._prompts: list[str] = []

    def add(self, run: TracedRun, url: str | None) -> None:
        own = run.turns[-1] if run.turns else None
        goes_on = run.resumes and self._prompts and (own is None or own.prompt == self._prompts[-1])
        if goes_on:
            self._decide(run)
        else:
            self._recall(run.turns[:-1], run.start)
            self._ask(own, run.start)
        self._put(run.start, ev.Started(run.info.id), ev.Sending())
        if own and run.resumes and not run.is_cumulative:
            # A client that runs the tools itself sends their results.
            told = [p for p in own.parts if not goes_on or (isinstance(p, Call) and p.returned)]
            self._say(self._unsaid(told), run.start)
        is_retold = run.resumes and run.is_cumulative
        self._say(self._unsaid(run.parts, texts_too=is_retold), run.end, run.first_chunk)
        info, answer = run.info, run.answer
        self._put(run.end, *(replace(gate, key=self._key_of(gate)) for gate in run.gates))
        self._put(run.end, *answer.citations)
        if answer.custom_outputs is not None:
            self._put(run.end, ev.CustomOutputs(answer.custom_outputs))
        usage = answer.usage
        tokens = info.tokens or ((usage.input, usage.output) if usage else None)
        self._put(run.end, ev.Traced(info.id, info.experiment, url, tokens=tokens), run.ending)
        if rating := rating_in(info):
            self._put(run.end, rating)

    @property
    def _turn(self) -> TurnState:
        return self.conversation.turn(len(self._prompts) - 1)

    def _recall(self, history: Sequence[TurnState], at: float) -> None:
        """The turns that have no trace of their own, as far as a later request shows them."""
        count = len(self._prompts)
        if [turn.prompt for turn in history[:count]] == self._prompts:
            for turn in history[count:]:
                self._ask(turn, at)
                self._say(turn.parts, at)
                self._put(at, ev.Ended("completed"))

    def _ask(self, turn: TurnState | None, at: float) -> None:
        prompt, files = (turn.prompt, turn.attachments) if turn else ("", ())
        self._prompts.append(prompt)
        self._put(at, *file_events.asked(prompt, files, source="inherited"))

    def _decide(self, run: TracedRun) -> None:
        turn, by = self._turn, f"{next(iter(run.users), 'the user')} (trace)"
        for key, decision in decisions_in(run.inputs, run.messages, turn.open_calls).items():
            call = turn.calls[key]
            self._put(run.start, ev.Decided(key, decision, by, call.name, call.arguments))

    def _unsaid(self, parts: Iterable[Part], *, texts_too: bool = False) -> Iterator[Part]:
        """The parts that the turn lacks. A call that it has without a result gets its key."""
        turn = self._turn
        texts = [part.text for part in turn.parts if isinstance(part, Text) and texts_too]
        calls = list(turn.calls.values())
        for part in parts:
            if isinstance(part, Text) and part.text in texts:
                texts.remove(part.text)
            elif isinstance(part, Call) and (known := _same_call(part, calls)):
                calls.remove(known)
                if not known.returned:
                    yield replace(part, id=known.id, key=known.key)
            else:
                yield replace(part, key="") if isinstance(part, Call) else part

    def _key_of(self, gate: ev.ApprovalRequested) -> str:
        waiting = (call for call in self._turn.calls.values() if not call.returned)
        return next((call.key for call in waiting if call.id == gate.id and not call.decision), "")

    def _say(self, parts: Iterable[Part], until: float, first: float | None = None) -> None:
        """Logs the parts. One with no time of its own takes that of the next, or `until`.

        A text at the very beginning takes `first`.
        """
        timed: list[_Timed] = []
        known, agent = self._turn.calls, None
        for part in parts:
            if part.agent and part.agent != agent:
                timed.append((0, ev.HandedOver(agent := part.agent)))
            timed += _events_of(part, is_known=isinstance(part, Call) and part.key in known)
        if first and timed and not timed[0][0] and not isinstance(timed[0][1], ev.ToolCalled):
            timed[0] = first, timed[0][1]
        times = []
        for at, _ in reversed(timed):
            times.append(until := at or until)
        for at, (_, event) in zip(reversed(times), timed, strict=True):
            self._put(at, event)

    def _put(self, at: float, *events: ev.Event) -> None:
        for event in events:
            turn = None if isinstance(event, ev.FileStored) else len(self._prompts) - 1
            self.conversation.apply((turn, at, event))


def _same_call(call: Call, known: Sequence[Call]) -> Call | None:
    """The known call that this one is, by its id or else by its name and arguments.

    A tool's span may lack the id. A call with no span did not run here: it is only told again,
    and its result may be in other words.
    """
    for each in known:
        is_retold = not call.started_at and each.arguments == call.arguments
        if each.id == call.id and (not each.returned or each.output == call.output or is_retold):
            return each
    waiting = (each for each in known if not each.returned and each.name == call.name)
    return next(
        (each for each in waiting if call.returned and each.arguments == call.arguments), None
    )


def _events_of(part: Part, *, is_known: bool) -> Iterator[_Timed]:
    if isinstance(part, Artifact):
        yield from ((0, event) for event in file_events.produced(part.file))
    elif isinstance(part, Text):
        done = ev.TextDone if part.kind == "text" else ev.ReasoningDone
        if part.text:
            yield 0, done(part.text, part.id)
    else:
        if not is_known:
            called = ev.ToolCalled(part.id, part.name, part.proposed_arguments, part.hosted)
            yield part.started_at or 0, called
        if part.returned:
            key = part.key if is_known else ""
            yield part.ended_at or 0, ev.ToolReturned(part.id, part.output, part.failed, key=key)
