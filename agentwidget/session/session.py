"""`Session`: a conversation with an agent, from Python."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..backends.connect import checked_target
from ..backends.options import Options
from ..conversation import transcript
from ..conversation.decisions import Approve, Decision, Reject
from ..conversation.errors import RunFailed, UsageError
from ..conversation.events import Event
from ..conversation.parts import ToolCall
from ..conversation.turn import Turn
from ..storage import conversation_file
from ..storage.conversation_file import Saved
from .engine import Engine
from .link import Link
from .opening import header_for, open_ledger
from .turn_job import Tap, TurnJob

_SETTINGS = ("mode", "model", "custom_inputs", "policy")


class Session:
    """A conversation with an agent. It needs no browser, and any thread may use it.

    >>> session = Session("demo")
    >>> session.ask("Refund order 1042").status
    'interrupted'
    >>> session.approve().status
    'completed'

    Args:
        target: "apps/<name>", "endpoints/<name>", a bare name, a URL, "demo", a function or an
            MLflow agent. It is looked up on first use.
        **options: protocol, mode, session_id, actor, model, custom_inputs, databricks_options,
            input, history, send_history, policy, workspace, profile, headers, tracking_uri,
            experiment, journal and reconnect_timeout. The manual's reference page has them all.
    """

    def __init__(self, target: Any, **options: Any) -> None:
        self._open(target, Options.of(options), None)

    def _open(self, target: Any, options: Options, saved: Saved | None) -> None:
        target = checked_target(target)
        self._engine = Engine(Link(target, options), options, open_ledger(target, options, saved))
        self._rejoining = self._engine.recover(rejoin=saved is None)
        if self._engine.must_recall:
            self._engine.open()

    @classmethod
    def load(cls, path: str | os.PathLike[str], target: Any = None, **options: Any) -> Session:
        """Open a saved conversation. Nothing is contacted until you continue it.

        >>> Session.load("refund.jsonl").turns[0].text

        Pass `target` again for an agent in the kernel, or whenever you pass `headers`.
        """
        if "journal" in options or "history" in options:
            raise UsageError("A loaded conversation takes neither journal= nor history=.")
        if options.get("headers") and target is None:
            raise UsageError("Headers are not sent to an address from a file. Pass target= too.")
        saved = conversation_file.read(Path(path).expanduser())
        header = saved.header
        if target is None:
            target = _missing(header.target) if header.in_kernel else header.target
        kept = {
            name: getattr(header, name) for name in ("protocol", "mode", "model", "send_history")
        }
        session = cls.__new__(cls)
        session._open(target, Options.of(kept | options), saved)
        return session

    @property
    def session_id(self) -> str:
        return self._engine.ledger.header.session_id

    @property
    def turns(self) -> list[Turn]:
        self._await_recall()
        return list(self._engine.conversation.turns)

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for a decision."""
        self._await_recall()
        with self._engine.ledger.lock:
            return self._engine.conversation.pending

    def ask(self, prompt: str = "", *, input: Any = None) -> Turn:
        """Send a prompt, and return its turn when the run completes or pauses.

        >>> session.ask("Where is order 1041?").text

        `input` is sent as it is to a DurableAgentServer's custom handler. A failed run raises
        an `AgentError` whose `.turn` keeps the partial answer.
        """
        self._await_start()
        return _outcome(self._engine.ask(prompt, input))

    def stream(self, prompt: str = "", *, input: Any = None) -> Iterator[Event]:
        """Like `ask`, but yield the events as they happen. Leaving the loop stops the turn.

        >>> for event in session.stream("Hello"):
        ...     if event.type == "text_delta":
        ...         print(event.text, end="")
        """
        self._await_start()
        tap = Tap()
        return _follow(self._engine.ask(prompt, input, tap=tap), tap)

    def approve(self) -> Turn:
        """Approve every waiting call, and return the same turn, continued."""
        return self._decide_all(Approve())

    def reject(self, reason: str | None = None) -> Turn:
        """Reject every waiting call, and return the same turn, continued."""
        return self._decide_all(Reject(reason))

    def resume(self, decisions: Sequence[Decision]) -> Turn:
        """Give one decision for each call in `pending`, in order.

        >>> session.resume([Approve(), Reject("Too much")])
        """
        if not isinstance(decisions, list | tuple):
            raise UsageError("resume takes a list of decisions, such as resume([Approve()]).")
        pending = self._waiting()
        if len(decisions) != len(pending):
            names = ", ".join(call.name for call in pending)
            raise UsageError(
                f"Expected {len(pending)} decision(s), one for each waiting call in order "
                f"({names}), but got {len(decisions)}. Nothing was sent."
            )
        return self._decide(list(zip(pending, decisions, strict=True)))

    def decide(self, call: ToolCall, decision: Decision) -> Turn:
        """Decide this one call, if it still waits. The run resumes when none is left.

        >>> session.decide(session.pending[0], Approve())
        """
        return self._decide([(call, decision)])

    def stop(self) -> None:
        """Stop the running turn, if there is one. Its text so far is kept."""
        self._engine.stop()

    def wait(self) -> Turn:
        """Wait for a turn that the widget, another thread or a journal set running."""
        return _outcome(self._engine.job) if self._engine.job else self._last()

    def rejoin(self, turn: Turn | None = None) -> Turn:
        """Return to a run that goes on at the server; by default, the last turn's."""
        turn = turn or self._last()
        return self.wait() if turn.status == "running" else _outcome(self._engine.rejoin(turn))

    def retry(self) -> Turn:
        """Ask the last prompt again, or rejoin its run if that may still be going."""
        return _outcome(self._engine.retry(self._last()))

    def configure(self, **settings: Any) -> None:
        """Change `mode`, `model`, `custom_inputs` or `policy` for the runs to come."""
        if fixed := settings.keys() - set(_SETTINGS):
            raise TypeError(f"{min(fixed)!r} cannot be changed. Use {', '.join(_SETTINGS)}.")
        self._engine.configure(**settings)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the conversation to a JSON Lines file, atomically."""
        engine = self._engine
        self._await_recall()
        header = header_for(engine.link.target, engine.options, self.session_id)
        header = replace(header, parent=engine.ledger.header.parent)
        engine.ledger.save(Path(path).expanduser(), header)

    def to_markdown(self) -> str:
        """The conversation as Markdown."""
        return transcript.markdown(self._engine.ledger.header.target, self.turns)

    def to_html(self) -> str:
        """The conversation as one self-contained page, with no script and no request."""
        return transcript.page(self._engine.ledger.header.target, self.turns)

    def close(self) -> None:
        """Stop, and free the session's threads and connections. The turns stay readable."""
        self._engine.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        engine = self._engine
        return f"Session({engine.ledger.header.target!r}, {len(engine.conversation.turns)} turns)"

    def _repr_html_(self) -> str:
        return transcript.excerpt(self.turns)

    def _last(self) -> Turn:
        if not (turns := self.turns):
            raise UsageError("The conversation has no turn yet. Start one with ask().")
        return turns[-1]

    def _waiting(self) -> list[ToolCall]:
        self._await_start()
        if not (pending := self.pending):
            raise UsageError("No call is waiting for a decision. See `turn.status`.")
        return pending

    def _decide_all(self, decision: Decision) -> Turn:
        return self._decide([(call, decision) for call in self._waiting()])

    def _decide(self, decisions: list[tuple[ToolCall, Decision]]) -> Turn:
        job = self._engine.decide(decisions, "Python")
        return _outcome(job) if job else self._engine.conversation.active or self._last()

    def _await_recall(self) -> None:
        if self._engine.must_recall and self._engine.opening:
            self._engine.opening.join()

    def _await_start(self) -> None:
        """Earlier turns come first, whether a server holds them or a journal left one running."""
        if self._engine.must_recall:
            opening = self._engine.open()
            opening.join()
            if opening.error:
                raise opening.error
        if self._rejoining:
            with _stopping(self._rejoining):
                self._rejoining.join()


@contextlib.contextmanager
def _stopping(job: TurnJob) -> Iterator[None]:
    """A kernel interrupt is Stop."""
    try:
        yield
    finally:
        job.stop()


def _outcome(job: TurnJob) -> Turn:
    with _stopping(job):
        job.join()
    if job.error:
        raise job.error
    return job.turn


def _follow(job: TurnJob, tap: Tap) -> Iterator[Event]:
    with _stopping(job):
        while (event := tap.get()) is not None:
            yield event
    _outcome(job)


def _missing(name: str) -> Any:
    def absent(_messages: object) -> None:
        raise RunFailed(
            f"The agent {name} lived in another kernel. To continue, pass it again: "
            f"Session.load(path, {name}).",
            unsent=True,
        )

    absent.__name__ = name
    return absent
