"""Folds a turn's events into the turn. This is the only code that changes one."""

from __future__ import annotations

import copy
import uuid
from collections import defaultdict
from datetime import datetime, timezone

from msgspec.structs import replace

from . import events as ev
from .decisions import Decision, Edit
from .drafts import Drafts, remove
from .parts import Text, ToolCall
from .turn import Run, Turn

_CALL_EVENTS = (ev.ToolCalled, ev.ApprovalRequested, ev.ToolReturned)


class Fold:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._texts = Drafts("text", turn.parts)
        self._thoughts = Drafts("reasoning", turn.parts)
        self._unanswered: dict[str, list[ToolCall]] = defaultdict(list)
        self._calls: dict[str, ToolCall] = {}
        self._agent: str | None = None
        self._cited: set[ev.Cited] = set()
        self._abandoned: list[Text] = []
        self._parts_at_restart = 0
        self._mark()

    def keyed(self, event: ev.Event) -> ev.Event:
        """The event with the key of its call: the one that it answers or repeats, or a new one."""
        if not isinstance(event, _CALL_EVENTS) or event.key:
            return event
        if isinstance(event, ev.ToolReturned):
            calls = self._unanswered[event.id]
        else:
            calls = self._repeated_by(event)
        if calls and calls[0].decision and isinstance(event, ev.ApprovalRequested):
            calls = calls[1:]  # The agent asks again, so the first decision stays on record.
        return replace(
            event, key=calls[0].key if calls else f"{self.turn.index}.{len(self._calls)}"
        )

    def apply(self, event: ev.Event, at: float) -> None:
        if type(event) is ev.TextDelta:  # First, because nearly every event is one.
            self._texts.append(event.text, event.id, self._agent)
        elif not (self._apply_content(event, at) or self._apply_run(event, at)):
            self._apply_detail(event)
        if self.turn.first_token_at is None and self.turn.parts:
            self.turn.first_token_at = at
        if self._abandoned and len(self.turn.parts) > self._parts_at_restart:
            self._void_abandoned()

    def _apply_content(self, event: ev.Event, at: float) -> bool:
        match event:
            case ev.TextDone():
                self._texts.finish(event.text, event.id, event.agent or self._agent)
            case ev.TextWithdrawn():
                self._texts.withdraw(event.id)
            case ev.ReasoningDelta():
                self._thoughts.append(event.text, event.id, self._agent)
            case ev.ReasoningDone():
                self._thoughts.finish(event.text, event.id, self._agent)
            case ev.HandedOver():
                self._agent = event.agent
                self.turn.parts.append(Text("text", agent=event.agent, done=True))
            case ev.ToolCalled():
                self._call(event, at)
            case ev.ToolReturned():
                self._return(event, at)
            case ev.ApprovalRequested():
                if (earlier := self._repeated_by(event)) and earlier[0].key != event.key:
                    self._unanswered[event.id].remove(earlier[0])
                call = self._call(event, at)
                call.approval = event
                _open(call)
            case ev.Decided():
                if event.key not in self._calls:
                    raise ValueError("a decision names no call of its turn")
                _decide(self._calls[event.key], event.decision, event.by, at)
            case _:
                return False
        return True

    def _apply_run(self, event: ev.Event, at: float) -> bool:
        turn = self.turn
        match event:
            case ev.Started():
                self._start(event.run_id, at)
            case ev.Sending():
                run = turn.runs[-1]
                run.sent, run.handle, run.outlives = True, event.handle, event.outlives
            case ev.Accepted():
                run = turn.runs[-1]
                run.handle, run.accepted, run.outlives = event.handle, True, True
            case ev.Rejoining():
                turn.status, turn.error, turn.detached = "running", None, False
            case ev.Restarted():
                self._restart()
            case ev.Rewound():
                self._rewind()
            case ev.Ended():
                self._end(event, at)
            case _:
                return False
        return True

    def _apply_detail(self, event: ev.Event) -> None:
        turn = self.turn
        match event:
            case ev.Cited() if event not in self._cited:
                self._cited.add(event)
                turn.citations.append(event)
            case ev.TokensUsed():
                used = turn.usage or ev.TokensUsed(0, 0)
                turn.usage = ev.TokensUsed(used.input + event.input, used.output + event.output)
            case ev.CustomOutputs():
                old, new = turn.custom_outputs, event.value
                if isinstance(old, dict) and isinstance(new, dict):
                    old.update(new)
                else:
                    turn.custom_outputs = copy.copy(new)  # The event's own stays as it came.
            case ev.Traced():
                turn.runs[-1 if event.run is None else event.run].trace = event
            case ev.Rated():
                turn.rating = event
            case ev.Unknown():
                turn.unknown_events.append(event.data)

    def _repeated_by(self, event: ev.ToolCalled | ev.ApprovalRequested) -> list[ToolCall]:
        """Servers reuse ids, so a repeat also has the name and the arguments."""
        return [
            call
            for call in self._unanswered[event.id]
            if call.name == event.name
            and event.arguments in (call.proposed_arguments, call.arguments)
        ]

    def _call(self, event: ev.ToolCalled | ev.ApprovalRequested, at: float) -> ToolCall:
        if (call := self._calls.get(event.key)) is None:
            arguments, is_hosted = event.arguments, getattr(event, "hosted", False)
            call = ToolCall(event.key, event.id, event.name, arguments, arguments, self._agent)
            call.started_at, call.hosted = at, is_hosted
            self._calls[event.key] = call
            self._unanswered[event.id].append(call)
            self.turn.parts.append(call)
            self._texts.note_call()
            self._thoughts.note_call()
        return call

    def _return(self, event: ev.ToolReturned, at: float) -> None:
        call = self._call(ev.ToolCalled(event.id, event.name or "tool", {}, key=event.key), at)
        self._unanswered[call.id].remove(call)
        call.output, call.failed, call.returned = event.output, event.failed, True
        call.ended_at, call.ticket = at, None
        call.revision += 1
        self._texts.seal()
        self._thoughts.seal()

    def _start(self, run_id: str, at: float) -> None:
        turn = self.turn
        if turn.runs and turn.runs[-1].ended_at is None:
            turn.runs[-1].ended_at = at
        carried = [p for p in turn.parts if isinstance(p, ToolCall) and not p.returned]
        turn.runs.append(Run(run_id, at, turn.open_calls, carried))
        turn.status, turn.error, turn.detached = "running", None, False
        self._close_drafts()
        self._mark()
        for call in carried:
            call.ticket, call.started_at = None, at
            call.revision += 1

    def _mark(self) -> None:
        """Note where the run begins, to return there if it is read again."""
        self._first_part = len(self.turn.parts)
        self._before = (self.turn.usage, len(self.turn.unknown_events), self._agent)

    def _restart(self) -> None:
        """Unfinished text stays until the new attempt has something to put in its place."""
        for drafts in (self._texts, self._thoughts):
            self._abandoned += drafts.restart(self.turn.parts[self._first_part :])
        self._parts_at_restart = len(self.turn.parts)
        for call in self.turn.open_calls:  # The new attempt asks for what it still needs.
            call.ticket = None
            call.revision += 1

    def _void_abandoned(self) -> None:
        remove(self.turn.parts, self._abandoned)
        self._abandoned = []

    def _rewind(self) -> None:
        turn = self.turn
        self._close_drafts()
        del turn.parts[self._first_part :]
        turn.usage, unknown_count, self._agent = self._before
        del turn.unknown_events[unknown_count:]
        self._unanswered.clear()
        for call in turn.runs[-1].carried:
            call.ticket = None
            call.output, call.failed, call.returned, call.ended_at = None, False, False, None
            call.revision += 1
            self._unanswered[call.id].append(call)

    def _end(self, event: ev.Ended, at: float) -> None:
        turn = self.turn
        turn.status, turn.error, turn.detached = event.status, event.error, event.detached
        turn.activity = None
        if event.status == "completed":
            self._void_abandoned()
            match turn.parts:
                case [Text(agent=str(name), chunks=[], revision=0) as label]:
                    # With nothing after it, what looked like a sub-agent's label was the answer.
                    label.chunks, label.agent = [f"<name>{name}</name>"], None
        self._close_drafts()
        if turn.runs:
            run = turn.runs[-1]
            run.ended_at = at
            if event.unsent:
                run.sent = False
                for call in run.decided:
                    _open(call)
        if event.status != "interrupted":
            for call in turn.open_calls:
                call.ticket = None
                _decide(call, None, None, at)

    def _close_drafts(self) -> None:
        self._texts.forget()
        self._thoughts.forget()


def _open(call: ToolCall) -> None:
    call.ticket = uuid.uuid4().hex
    _decide(call, None, None, 0)


def _decide(call: ToolCall, decision: Decision | None, by: str | None, at: float) -> None:
    call.decision = decision
    call.decided_by = by if decision else None
    call.decided_at = datetime.fromtimestamp(at, timezone.utc) if decision else None
    # A copy, or a caller who changes it in place would rewrite the record.
    call.arguments = copy.deepcopy(decided_arguments(call, decision))
    call.revision += 1


def decided_arguments(call: ToolCall, decision: Decision | None) -> object:
    """The arguments that the tool gets under this decision."""
    proposed = call.proposed_arguments
    if not isinstance(decision, Edit):
        return proposed
    if decision.replace or not isinstance(proposed, dict):
        return decision.arguments
    return proposed | decision.arguments
