"""`Session`: a conversation with an agent, from Python."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.files.attach"]

import contextlib
import copy
import math
import numbers
import os
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace
from typing_extensions import Unpack

from ..backends.options import Options, Settings, changed, resolve, takes_options
from ..backends.registry import locate
from ..conversation.decisions import Approve, Decision, Reject, Respond
from ..conversation.errors import TurnTimeout, UsageError
from ..conversation.events import Event, TextDelta
from ..conversation.state import TurnState
from ..conversation.tool_call import ToolCall
from ..files.attach import attachments
from ..render import transcript
from ..storage import conversation_file, journal
from ..storage.conversation_file import Parent
from .controller import Controller, not_waiting
from .origin import (
    Inherited,
    Loaded,
    inherited_options,
    inherited_turns,
    loaded,
    turns_seen_by,
    with_own_thread,
)
from .restore import conversation_in, header_for, open_store
from .snapshot import Snapshot
from .turn import Turn, outcome
from .turn_job import EventQueue, TurnJob


@takes_options(Options)
class Session:
    """A conversation with an agent. It needs no browser, and any thread may use it.

    >>> session = Session("demo")
    >>> session.ask("Refund order 1042").status
    'interrupted'
    >>> session.approve().status
    'completed'

    Args:
        target: "apps/<name>", "endpoints/<name>", "genie/<id or title>", a bare name, a URL,
            "demo", a "models:/" URI, a LangGraph graph, an OpenAI Agents SDK, Pydantic AI or MLflow
            agent, a function or a backend of your own. It is looked up on first use.
    """

    def __init__(self, target: object, **options: Unpack[Options]) -> None:
        origin = target if isinstance(target, Loaded | Inherited) else None
        target = origin.target if origin else target
        settings, address = resolve(options), locate(target)
        pasted = None if isinstance(origin, Inherited) else conversation_in(target, address)
        store = open_store(address, settings, origin, pasted)
        if store.header.session_id == pasted:
            settings = changed(settings, session_id=pasted)
        self._controller = Controller(address, settings, store)
        self._turns: dict[int, Turn] = {}
        self._rejoining = self._controller.recover(rejoin=not isinstance(origin, Loaded))

    @classmethod
    @takes_options(Options, without=("journal", "history"))
    def load(
        cls, path: str | os.PathLike[str], target: object = None, **options: Unpack[Options]
    ) -> Session:
        """Open a saved conversation. Nothing is contacted until you continue it.

        >>> Session.load("refund.jsonl").turns[0].text

        Pass `target` again for an agent in the kernel, or whenever you pass `headers`.
        """
        origin, options = loaded(conversation_file.read(Path(path).expanduser()), target, options)
        return cls(origin, **options)

    @classmethod
    @takes_options(Options, without=("session_id", "history"))
    def from_trace(
        cls, trace_id: str, target: object = None, **options: Unpack[Options]
    ) -> Session:
        """Open the whole conversation that an MLflow trace belongs to, by its id or its URL.

        >>> Session.from_trace("tr-5f3c", tracking_uri="databricks").turns[-1].text

        It has the prompts, answers, calls, decisions, times, tokens and people's feedback. A turn
        with no trace of its own comes from the history, without times. Pictures that MLflow stores
        as attachments are left out, with a warning. Under `@mlflow.trace`, the prompt is a list of
        messages or a text under a name such as `question`, and the TOOL spans are the calls.

        With a `target` it can be continued. That is a new session, so a call that waited there
        cannot be approved here, and your feedback is stored beside the user's. The traced system
        messages go along unless you pass `system`, and traced credentials stay hidden.

        The trace is looked for at `tracking_uri`, or else at its URL, for up to 6 s. A workspace
        must be the one that you are signed in to, and another server gets MLflow's credentials only
        if it is the kernel's tracking URI. An id is looked for in the target's place, at the
        kernel's tracking URI, and in `workspace` or `profile`; a "trace:/" id, in your workspace.

        The other traces are those with its `mlflow.trace.session`, within 90 days; or else with its
        conversation id and user, within 7 days (an hour, if the store cannot search spans); or else
        those that hold the id of the first answer or call, within 7 days, on the trace's own
        branch. Up to 2,000 are read. If that search fails, you get a warning and the one trace.
        """
        from ..tracing.opening.no_agent import NO_AGENT
        from ..tracing.opening.open_trace import open_trace

        address = NO_AGENT if target is None else locate(target)
        log = open_trace(trace_id, address, resolve(options))
        return cls(Inherited(address, inherited_turns(log, options)), **options)

    @property
    def session_id(self) -> str:
        """The conversation's id. Genie gives its own, once it has the first question."""
        return self._controller.snapshot().header.session_id

    @property
    def turns(self) -> list[Turn]:
        """Every turn, oldest first."""
        return [self._turn(turn.index) for turn in self._recalled().conversation.turns]

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for a decision."""
        conversation = self._recalled().conversation
        keys = {call.key for call in conversation.pending}
        parts = self._turn(conversation.active.index).parts if conversation.active and keys else []
        return [part for part in parts if isinstance(part, ToolCall) and part.key in keys]

    def ask(
        self,
        prompt: str = "",
        *,
        files: object = None,
        input: Any = None,
        timeout: float | None = None,
    ) -> Turn:
        """Send a prompt, and return its turn when the run completes or pauses.

        >>> session.ask("Where is order 1041?", timeout=30).text

        `files` are paths, bytes, images, figures or tables. `input` is sent as it is to a
        DurableAgentServer's custom handler. After `timeout` seconds the turn is stopped, and
        `TurnTimeout` is raised. A failed run raises an `AgentError`. Either error's `.turn` keeps
        the partial answer.
        """
        if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout > 0):
            raise UsageError("timeout must be a number of seconds above 0, or None for no limit.")
        deadline = time.monotonic() + (timeout or math.inf)
        return self._finish(self._start(prompt, files, input, deadline=deadline), deadline)

    def start(
        self,
        prompt: str = "",
        *,
        files: object = None,
        input: Any = None,
        decisions: Sequence[Decision] | None = None,
    ) -> Turn:
        """Send a prompt, or decisions as `resume` takes them, and return the running turn at once.

        >>> turn = await session.start("Refund order 1042")
        >>> await session.start(decisions=[Approve()])

        Awaiting the turn raises as `ask` does, and cancelling the wait stops the turn.
        """
        return self._turn(self._start(prompt, files, input, decisions).turn)

    def stream(
        self,
        prompt: str = "",
        *,
        files: object = None,
        input: Any = None,
        decisions: Sequence[Decision] | None = None,
    ) -> Iterator[Event]:
        """Like `start`, but yield the events as they happen. Leaving the loop stops the turn.

        >>> for event in session.stream("Hello"):
        ...     if event.type == "text_delta":
        ...         print(event.text, end="")
        """
        events = EventQueue()
        return self._follow(self._start(prompt, files, input, decisions, events), events)

    def approve(self) -> Turn:
        """Approve every waiting call as it stands, and return the same turn, continued.

        After a send that failed, edits stay, and so do rejections beside other calls.
        """
        waiting = self._waiting()
        declined = self._drafts(Reject | Respond)
        kept = declined if len(declined) < len(waiting) else {}
        return self._decide([(call, kept.get(call.key, Approve())) for call in waiting])

    def reject(self, reason: str | None = None) -> Turn:
        """Reject every waiting call, and return the same turn, continued.

        After a send that failed, the earlier reasons stay unless you give a new one.
        """
        waiting = self._waiting()
        kept = self._drafts(Reject) if reason is None else {}
        return self._decide([(call, kept.get(call.key, Reject(reason))) for call in waiting])

    def resume(self, decisions: Sequence[Decision]) -> Turn:
        """Give one decision for each call in `pending`, in order.

        >>> session.resume([Approve(), Reject("Too much")])
        """
        return self._decide(self._paired(decisions))

    def decide(self, call: ToolCall, decision: Decision) -> Turn:
        """Decide this one call, if it still waits. The run resumes when none is left.

        >>> session.decide(session.pending[0], Approve())
        """
        return self._decide([(call, decision)])

    def stop(self) -> None:
        """Stop the running turn, if there is one. Its text so far is kept."""
        self._controller.stop()

    def wait(self) -> Turn:
        """Wait for a turn that `start`, the widget, another thread or a journal set running."""
        job = self._controller.job
        return self._finish(job) if job else self._last()

    def rejoin(self, turn: Turn | None = None) -> Turn:
        """Return to a run that goes on at the server; by default, the last turn's."""
        turn = self._own(turn or self._last())
        if turn.status == "running":
            return self.wait()
        return self._finish(self._controller.rejoin(turn.index))

    def retry(self) -> Turn:
        """Ask the last prompt again, unless its run can be rejoined or its decisions sent."""
        return self._finish(self._controller.retry(self._last().index))

    @takes_options(Options, without=("session_id", "history"))
    def fork(
        self, at: int | Turn | None = None, target: object = None, **options: Unpack[Options]
    ) -> Session:
        """A new session that begins with the turns before `at`; by default, with all of them.

        >>> session.fork(at=2, target=fixed_agent).ask(session.turns[2].prompt)

        This session is untouched. The fork has an id of its own, no call waits in it, and nothing
        runs until you ask. On the same agent it keeps the options. Another agent gets only those
        that are not about one agent, such as `policy`. If `at` is a `Turn`, the turns that it
        replaced are left out. A backend of your own starts with `request.state` as None.
        """
        now, own = self._recalled(), self._controller.address
        count = self._turns_before(at, len(now.conversation.turns))
        address = own if target is None else locate(target)
        is_same = (address.label, address.target) == (own.label, own.target)
        entries = inherited_turns(self._controller.log(), options, count, same_agent=is_same)
        kept = inherited_options(now, now if is_same else None)
        kept |= {"actor": now.conversation.actor or kept["actor"]} if is_same else {}
        origin = Inherited(own if is_same else address, entries, Parent(self.session_id, count))
        fork = Session(origin, **cast(Options, kept | options))
        give_own_thread(fork)
        return fork

    @takes_options(Settings)
    def configure(self, **settings: Unpack[Settings]) -> None:
        """Change some options for the runs to come."""
        if fixed := settings.keys() - (names := Settings.__annotations__).keys():
            raise TypeError(f"{min(fixed)!r} cannot be changed. Use {', '.join(names)}.")
        self._controller.configure(**settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the conversation to a JSON Lines file, atomically."""
        now, path = self._recalled(), Path(path).expanduser()
        if self._controller.sync_journal(path):
            return
        header = header_for(self._controller.address, now.options, now.header.session_id)
        journal.save(
            path, replace(header, parent=now.header.parent), self._controller.log_for_copy()
        )

    def to_markdown(self) -> str:
        """The conversation as Markdown."""
        return transcript.markdown(*self._for_export())

    def to_html(self) -> str:
        """The conversation as one self-contained page, with no script and no request."""
        return transcript.page(*self._for_export())

    def close(self) -> None:
        """Stop, and free the session's threads and connections. The turns stay readable."""
        self._controller.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        now = self._controller.snapshot()
        return f"Session({now.header.target!r}, {len(now.conversation.turns)} turns)"

    def _repr_html_(self) -> str:
        return transcript.excerpt(self._recalled().conversation.turns)

    def _for_export(self) -> tuple[str, tuple[TurnState, ...]]:
        now = self._recalled()
        return transcript.heading(self._controller.title, now.header.target), now.conversation.turns

    def _turn(self, index: int) -> Turn:
        if index not in self._turns:
            self._turns.setdefault(index, Turn(self._controller.turn(index), self._controller))
        return self._turns[index]

    def _turns_before(self, at: int | Turn | None, count: int) -> int:
        if isinstance(at, Turn):
            return turns_seen_by(self._controller.log(), self._own(at).index)
        if at is None:
            return count
        if isinstance(at, bool) or not isinstance(at, numbers.Integral) or abs(int(at)) > count:
            raise UsageError(
                f"at= is how many turns to keep, and this conversation has {count}. Pass a number "
                f"up to {count}, or the turn to begin again from."
            )
        return int(at) if at >= 0 else count + int(at)

    def _own(self, turn: Turn) -> Turn:
        if self._turns.get(turn.index) is not turn:
            raise UsageError("That turn is another session's. Pass one of `session.turns`.")
        return turn

    def _last(self) -> Turn:
        if not (turns := self._recalled().conversation.turns):
            raise UsageError("The conversation has no turn yet. Start one with ask().")
        return self._turn(turns[-1].index)

    def _start(
        self,
        prompt: str,
        files: object,
        input: Any,
        decisions: Sequence[Decision] | None = None,
        events: EventQueue | None = None,
        deadline: float = math.inf,
    ) -> TurnJob:
        if decisions is None:
            attached = () if files is None else attachments(files)
            self._await_start(deadline)
            return self._controller.ask(prompt, input, events=events, files=attached)
        if prompt or files is not None or input is not None:
            raise UsageError("Pass a prompt or decisions=, not both. Nothing was sent.")
        job = self._controller.decide(self._by_key(self._paired(decisions)), "Python", (), events)
        if job is None:
            raise UsageError("Another decision was taken back meanwhile. See `session.pending`.")
        return job

    def _waiting(self) -> list[ToolCall]:
        self._await_start()
        if not (pending := self.pending):
            raise UsageError("No call is waiting for a decision. See `turn.status`.")
        return pending

    def _paired(self, decisions: Sequence[Decision]) -> list[tuple[ToolCall, Decision]]:
        if not isinstance(decisions, list | tuple):
            raise UsageError("Pass a list of decisions, such as resume([Approve()]).")
        pending = self._waiting()
        if len(decisions) != len(pending):
            names = ", ".join(call.name for call in pending)
            raise UsageError(
                f"Expected {len(pending)} decision(s), one for each waiting call in order "
                f"({names}), but got {len(decisions)}. Nothing was sent."
            )
        return list(zip(pending, decisions, strict=True))

    def _by_key(self, decisions: list[tuple[ToolCall, Decision]]) -> dict[str, Decision]:
        pending = set(self.pending)  # Another session's call may have the same key.
        for call, decision in decisions:
            if call not in pending:
                raise not_waiting()
            call.require_unchanged(decision)
        return {call.key: decision for call, decision in decisions}

    def _drafts(self, kind: Any) -> dict[str, Decision]:
        pending = self._controller.snapshot().conversation.pending
        return {call.key: call.draft for call in pending if isinstance(call.draft, kind)}

    def _decide(self, decisions: list[tuple[ToolCall, Decision]]) -> Turn:
        if job := self._controller.decide(self._by_key(decisions), "Python"):
            return self._finish(job)
        active = self._controller.snapshot().conversation.active
        return self._turn(active.index) if active else self._last()

    def _recalled(self) -> Snapshot:
        """The session, once the turns that a server holds have come."""
        if job := self._controller.recalling:
            job.join()
        return self._controller.snapshot()

    def _await_start(self, deadline: float = math.inf) -> None:
        """Earlier turns come first, whether a server holds them or a journal left one running."""
        if self._controller.recalling:
            opening = self._controller.open()
            if not opening.join(deadline):
                raise _too_late()
            if opening.error:
                raise opening.error
        if self._rejoining:
            with self._stopping(self._rejoining):
                if not self._rejoining.join(deadline):
                    raise _too_late()

    @contextlib.contextmanager
    def _stopping(self, job: TurnJob) -> Iterator[None]:
        """A kernel interrupt is Stop."""
        try:
            yield
        finally:
            self._controller.stop(job)

    def _finish(self, job: TurnJob, deadline: float = math.inf) -> Turn:
        _require_may_block(job)
        with self._stopping(job):
            is_in_time = job.join(deadline)
        turn = self._turn(job.turn)
        if not is_in_time and job.context.stopped:
            notice = turn.notice if turn.can_rejoin else "Its text so far is in `.turn`."
            error = TurnTimeout(
                f"The turn did not end within its timeout, so it was stopped. {notice}"
            )
            error.turn = turn
            raise error
        return outcome(turn, job)

    def _follow(self, job: TurnJob, events: EventQueue) -> Iterator[Event]:
        secrets = self._controller.secrets
        with self._stopping(job):
            while (event := _next(events, job)) is not None:
                event = secrets.hide(event) if secrets.spellings else event
                # Arguments are shared with the record, and so with what an approval runs.
                yield event if type(event) is TextDelta else copy.deepcopy(event)
        self._finish(job)


def controller_of(session: Session) -> Controller:
    """For the controller's other clients, which show or borrow a user's session."""
    return session._controller  # noqa: SLF001


def give_own_thread(session: Session) -> None:
    """For a session whose options are another's, so that it writes into no memory of that one."""
    if inputs := controller_of(session).snapshot().options["custom_inputs"]:
        session.configure(custom_inputs=with_own_thread(inputs, session.session_id))


def _require_may_block(job: TurnJob) -> None:
    if job.context.loop_thread is threading.current_thread() and not job.is_done:
        raise UsageError(
            "That turn runs on this very event loop, so waiting here would stop it for good. "
            "Write `await turn`, with the turn that `session.start` gives."
        )


def _next(events: EventQueue, job: TurnJob) -> Event | None:
    if events.empty():
        _require_may_block(job)
    return events.get()


def _too_late() -> TurnTimeout:
    return TurnTimeout(
        "The conversation's earlier turns did not arrive within the timeout, so nothing was sent. "
        "Check the server, or allow more time.",
        unsent=True,
    )
