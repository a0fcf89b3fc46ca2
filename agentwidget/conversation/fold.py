"""Folds a turn's events into its state. Nothing else can change a turn."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from msgspec.structs import asdict, replace

from . import events as ev
from .content import FileContent
from .decisions import Approve, Decision, Edit
from .drafts import Draft, DraftsByKind, Slot, remove
from .embedded_files import files_in
from .file import File
from .logins import failed_if_login
from .parts import Artifact, Call
from .state import Run, TurnState
from .unanswered import UnansweredCalls


class Fold:
    """One turn as it builds up. What grows is kept in lists, and frozen on demand by `state`."""

    def __init__(self, index: int, at: float, asked: ev.Asked, stored: Mapping[str, bytes]) -> None:
        self._stored = stored
        """The bytes of the conversation's files, by digest."""
        files = tuple(self._file(part) for part in asked.content if type(part) is FileContent)
        self._turn = TurnState(
            index, asked.content, at, asked.input, asked.source, asked.retries, attachments=files
        )
        self._state: TurnState | None = None
        self._parts: list[Slot] = []
        self._calls: dict[str, Call] = {}
        self._keys_given = 0
        self._drafts = DraftsByKind(self._parts)
        self._citations: dict[ev.Cited, None] = {}
        self._unknown: list[Any] = []
        self._agent: str | None = None
        self._step: str | None = None
        self._abandoned: list[Draft] = []
        self._parts_at_restart = 0
        self._mark_run_start()

    @property
    def is_running(self) -> bool:
        return self._turn.status == "running"

    @cached_property
    def _unanswered(self) -> UnansweredCalls:
        return UnansweredCalls()

    @property
    def is_completed(self) -> bool:
        return self._turn.status == "completed"

    def go_on_from(self, turn: TurnState) -> None:
        """A completed turn has no open text and no run to return to, so its state is all of it."""
        self._turn, self._calls, self._keys_given = turn, dict(turn.calls), len(turn.calls)
        self._parts += [part.key if isinstance(part, Call) else part for part in turn.parts]
        self._citations, self._unknown = dict.fromkeys(turn.citations), [*turn.unknown_events]
        for call in turn.calls.values():
            if not call.returned:
                self._unanswered.add(call)

    def state(self) -> TurnState:
        if self._state is None:
            parts = [
                p.frozen() if isinstance(p, Draft) else self._calls[p] if isinstance(p, str) else p
                for p in self._parts
            ]
            self._state = replace(
                self._turn,
                parts=tuple(parts),
                calls=dict(self._calls),
                citations=tuple(self._citations),
                unknown_events=tuple(self._unknown),
            )
        return self._state

    def keyed(self, event: ev.CallEvent) -> ev.CallEvent:
        """The event with the key of its call: the one that it answers or repeats, or a new one."""
        if event.key:
            return event
        if isinstance(event, ev.ToolReturned):
            key = self._unanswered.oldest(event.id)
        else:
            keys = self._repeated_by(event)
            if keys and self._calls[keys[0]].decision and isinstance(event, ev.ApprovalRequested):
                del keys[0]  # The agent asks again, so the first decision stays on record.
            key = next(iter(keys), None)
        return replace(event, key=key or f"{self._turn.index}.{self._keys_given}")

    def apply(self, event: ev.Event, at: float) -> None:
        self._state = None
        if type(event) is ev.TextDelta:
            self._drafts["text"].append(event.text, event.id, self._agent)
        else:
            self._apply_other(event, at)
        if self._turn.first_token_at is None and self._parts:
            self._set(first_token_at=at)
        if self._abandoned and len(self._parts) > self._parts_at_restart:
            self._drop_abandoned()

    def signal(self, signal: ev.Signal) -> None:
        self._state = None
        match signal:
            case ev.Waiting():
                self._set(activity=signal.activity or self._step)
            case ev.Working():
                self._step = signal.step
                self._set(activity=signal.step)
            case ev.PolicyFailed() if signal.key in self._calls:
                self._set_call(signal.key, note=signal.note)
            case ev.FeedbackProgressed():
                self._set(feedback_progress=signal.progress)
            case ev.FilesLeftOut():
                self._set(files_note=signal.note)

    def files_of(self, event: ev.ToolReturned | ev.ResultRevised) -> tuple[File, ...]:
        beside = map(self._file, event.files) if isinstance(event, ev.ToolReturned) else ()
        return tuple({file.digest: file for file in (*files_in(event.output), *beside)}.values())

    def supersede(self) -> None:
        self._state = None
        self._set(superseded=True)

    def _apply_other(self, event: ev.Event, at: float) -> None:
        """The cases are tried in order, so the most frequent come first."""
        turn = self._turn
        match event:
            case ev.TextDone():
                self._drafts["text"].finish(event.text, event.id, event.agent or self._agent)
            case ev.ReasoningDelta():
                self._drafts["reasoning"].append(event.text, event.id, self._agent)
            case ev.Ended():
                self._end(event, at)
            case ev.ToolCalled():
                self._add_call(event, at)
            case ev.ToolReturned():
                self._return(failed_if_login(event), at)
            case ev.ReasoningDone():
                self._drafts["reasoning"].finish(event.text, event.id, self._agent)
            case ev.TextWithdrawn():
                self._drafts["text"].withdraw(event.id, even_finished=event.rewritten)
            case ev.HandedOver():
                self._agent = event.agent
                self._parts.append(Draft("text", None, event.agent, done=True))
            case ev.ApprovalRequested():
                if (earlier := self._repeated_by(event)) and earlier[0] != event.key:
                    self._unanswered.remove(event.id, earlier[0])
                self._add_call(event, at)
                self._set_call(event.key, approval=event, is_open=True)
            case ev.Decided():
                if event.key not in self._calls:
                    raise ValueError("a decision names no call of its turn")
                self._decide(event.key, event.decision, event.by, at)
            case ev.RanBefore():
                self._set_call(event.key, ran_before=event)
            case ev.Started():
                self._start(event.run_id, at)
            case ev.Sending():
                self._set_run(sent=True, **asdict(event))
            case ev.Accepted():
                self._set_run(handle=event.handle, accepted=True, outlives=True)
            case ev.Rejoining():
                self._set(status="running", error=None, detached=False)
            case ev.Restarted():
                self._restart()
            case ev.Rewound():
                self._rewind()
            case ev.Cited():
                self._citations[event] = None
            case ev.TokensUsed():
                used = turn.usage or ev.TokensUsed(0, 0)
                self._set(usage=ev.TokensUsed(used.input + event.input, used.output + event.output))
            case ev.CustomOutputs():
                old, new = turn.custom_outputs, event.value
                can_merge = isinstance(old, dict) and isinstance(new, dict)
                self._set(custom_outputs=old | new if can_merge else copy.copy(new))
            case ev.Traced(run=None):
                self._set_run(trace=event)
            # A rejoined run may have named its own trace while another was being matched to it.
            case ev.Traced(run=int(run)) if turn.runs[run].trace_id in (None, event.trace_id):
                self._set_run(run, trace=event)
            case ev.Rated():
                self._set(rating=event)
            case ev.Rateable():
                self._set(rateable=event)
            case ev.Suggested():
                self._set(suggestions=event.prompts)
            case ev.ResultRevised():
                for call in [call for call in self._calls.values() if call.id == event.id][-1:]:
                    self._set_output(call.key, event, failed=False)
            case ev.FileProduced(key=str(key)) if key in self._calls:
                self._set_call(key, files=(*self._calls[key].files, self._file(event.file)))
            case ev.FileProduced():
                self._parts.append(Artifact(self._file(event.file), self._agent))
                for drafts in self._drafts.values():
                    drafts.seal()
            case ev.StateSaved():
                self._set(backend_state=event)
            case ev.Unknown():
                self._unknown.append(event.data)

    def _repeated_by(self, event: ev.ToolCalled | ev.ApprovalRequested) -> list[str]:
        """Servers reuse ids, so a repeat also has the name and the arguments."""
        return [
            key
            for key in self._unanswered.resembling(event.id, event.arguments)
            if (call := self._calls[key]).name == event.name
            and event.arguments in (call.proposed_arguments, call.arguments)
        ]

    def _add_call(self, event: ev.ToolCalled | ev.ApprovalRequested, at: float) -> None:
        if event.key not in self._calls:
            proposed, is_hosted = event.arguments, getattr(event, "hosted", False)
            self._calls[event.key] = Call(
                event.key,
                event.id,
                event.name,
                proposed,
                proposed,
                self._agent,
                is_hosted,
                featured=getattr(event, "featured", False),
                started_at=at,
            )
            self._keys_given += 1
            self._unanswered.add(self._calls[event.key])
            self._parts.append(event.key)
            for drafts in self._drafts.values():
                drafts.note_call()

    def _return(self, event: ev.ToolReturned, at: float) -> None:
        if event.key not in self._calls:
            self._add_call(ev.ToolCalled(event.id, event.name or "tool", {}, key=event.key), at)
        self._unanswered.remove(event.id, event.key)
        self._set_output(
            event.key, event, failed=event.failed, returned=True, ended_at=at, is_open=False
        )
        for drafts in self._drafts.values():
            drafts.seal()

    def _set_output(self, key: str, event: ev.ToolReturned | ev.ResultRevised, **more: Any) -> None:
        files = self.files_of(event)
        self._set_call(key, output=event.output, files=files, result_handle=event.handle, **more)

    def _file(self, part: FileContent) -> File:
        if part.digest not in self._stored:
            raise ValueError(f"the bytes of {part.name} are missing")
        return File(data=self._stored[part.digest], **asdict(part))

    def _decide(
        self,
        key: str,
        decision: Decision | None,
        by: str | None = None,
        at: float | None = None,
        *,
        is_open: bool = True,
    ) -> None:
        """With None, the decision that was there becomes the call's draft."""
        call = self._calls[key]
        draft = None if decision else call.decision or call.draft
        kept = None if isinstance(decision, Approve) else call.edit
        edit = decision if isinstance(decision, Edit) else kept
        self._set_call(
            key,
            decision=decision,
            draft=draft,
            edit=edit,
            revision=call.revision + 1,
            decided_by=by if decision else None,
            decided_at=at if decision else None,
            arguments=call.arguments_under((decision or edit) if is_open else None),
            is_open=is_open,
        )
        self._unanswered.note_arguments(self._calls[key])

    def _start(self, run_id: str, at: float) -> None:
        if self._turn.runs and self._turn.runs[-1].ended_at is None:
            self._set_run(ended_at=at)
        carried = tuple(call.key for call in self._calls.values() if not call.returned)
        runs = (*self._turn.runs, Run(run_id, at, self._open_keys(), carried))
        self._set(runs=runs, status="running", error=None, detached=False)
        self._drafts.close()
        self._mark_run_start()
        for key in carried:
            self._set_call(key, is_open=False, started_at=at)

    def _mark_run_start(self) -> None:
        """Note where the run begins, to return there if it is read again."""
        self._first_part = len(self._parts)
        self._before = (self._turn.usage, len(self._unknown), self._agent)

    def _restart(self) -> None:
        """Unfinished text stays until the new attempt has something to put in its place."""
        self._abandoned += self._drafts.restart(self._parts[self._first_part :])
        self._parts_at_restart = len(self._parts)
        for key in self._open_keys():  # The new attempt asks for what it still needs.
            self._set_call(key, is_open=False)

    def _drop_abandoned(self) -> None:
        remove(self._parts, self._abandoned)
        self._abandoned.clear()

    def _rewind(self) -> None:
        self._drafts.close()
        del self._parts[self._first_part :]
        self._calls = {key: self._calls[key] for key in self._parts if isinstance(key, str)}
        usage, unknown_count, self._agent = self._before
        self._set(usage=usage)
        del self._unknown[unknown_count:]
        self._unanswered = UnansweredCalls()
        for key in self._turn.runs[-1].carried:
            self._set_call(
                key,
                output=None,
                files=(),
                failed=False,
                returned=False,
                ended_at=None,
                is_open=False,
            )
            self._unanswered.add(self._calls[key])

    def _end(self, event: ev.Ended, at: float) -> None:
        self._step = None
        self._set(
            status=event.status,
            error=event.error,
            detached=event.detached,
            elsewhere=event.elsewhere,
            reached=event.reached or self._turn.reached,
            activity=None,
        )
        if event.status == "completed":
            self._drop_abandoned()
            match self._parts:
                case [Draft(agent=str(name), chunks=[]) as label]:
                    # With nothing after it, what looked like a sub-agent's label was the answer.
                    label.rewrite(f"<name>{name}</name>", None)
        self._drafts.close()
        if self._turn.runs:
            self._set_run(ended_at=at, sent=self._turn.runs[-1].sent and not event.unsent)
            for key in self._turn.runs[-1].decided if event.unsent else ():
                self._decide(key, None)
        for key in self._open_keys() if event.status != "interrupted" else ():
            self._decide(key, None, is_open=False)

    def _open_keys(self) -> tuple[str, ...]:
        return tuple(call.key for call in self._calls.values() if call.is_open)

    def _set(self, **changes: Any) -> None:
        self._turn = replace(self._turn, **changes)

    def _set_call(self, key: str, **changes: Any) -> None:
        self._calls[key] = replace(self._calls[key], **changes)

    def _set_run(self, number: int = -1, **changes: Any) -> None:
        runs = list(self._turn.runs)
        runs[number] = replace(runs[number], **changes)
        self._set(runs=tuple(runs))
