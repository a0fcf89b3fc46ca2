"""`Session`: a conversation with an agent, from Python."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace
from typing_extensions import Unpack

from ..backends.options import Options, Settings, changed, resolve, takes_options
from ..backends.registry import locate
from ..conversation.decisions import Approve, Decision, Reject, Respond
from ..conversation.events import Event
from ..conversation.state import TurnState
from ..conversation.tool_call import ToolCall
from ..jobs import require_timeout
from ..render import transcript
from ..storage import conversation_file, journal
from ..storage.conversation_file import Parent
from .blocking_client import BlockingClient
from .controller import Controller
from .origin import (
    Inherited,
    Loaded,
    inherited_options,
    inherited_turns,
    loaded,
    with_own_thread,
)
from .restore import conversation_in, header_for, open_store
from .turn import Turn
from .turn_job import EventQueue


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
        self._client = BlockingClient(self._controller, rejoin=not isinstance(origin, Loaded))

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
        return [
            self._client.turn(turn.index) for turn in self._client.recalled().conversation.turns
        ]

    @property
    def pending(self) -> list[ToolCall]:
        """The calls that wait for a decision."""
        return self._client.pending()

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
        require_timeout(timeout)
        deadline = time.monotonic() + (timeout or math.inf)
        return self._client.finish(
            self._client.start(prompt, files, input, deadline=deadline), deadline
        )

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
        return self._client.turn(self._client.start(prompt, files, input, decisions).turn)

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
        return self._client.follow(
            self._client.start(prompt, files, input, decisions, events), events
        )

    def approve(self) -> Turn:
        """Approve every waiting call as it stands, and return the same turn, continued.

        After a send that failed, edits stay, and so do rejections beside other calls.
        """
        waiting = self._client.waiting()
        declined = self._client.drafts(Reject | Respond)
        kept = declined if len(declined) < len(waiting) else {}
        return self._client.decide([(call, kept.get(call.key, Approve())) for call in waiting])

    def reject(self, reason: str | None = None) -> Turn:
        """Reject every waiting call, and return the same turn, continued.

        After a send that failed, the earlier reasons stay unless you give a new one.
        """
        waiting = self._client.waiting()
        kept = self._client.drafts(Reject) if reason is None else {}
        return self._client.decide([(call, kept.get(call.key, Reject(reason))) for call in waiting])

    def resume(self, decisions: Sequence[Decision]) -> Turn:
        """Give one decision for each call in `pending`, in order.

        >>> session.resume([Approve(), Reject("Too much")])
        """
        return self._client.decide(self._client.paired(decisions))

    def decide(self, call: ToolCall, decision: Decision) -> Turn:
        """Decide this one call, if it still waits. The run resumes when none is left.

        >>> session.decide(session.pending[0], Approve())
        """
        return self._client.decide([(call, decision)])

    def stop(self) -> None:
        """Stop the running turn, if there is one. Its text so far is kept."""
        self._controller.stop()

    def wait(self) -> Turn:
        """Wait for a turn that `start`, the widget, another thread or a journal set running."""
        job = self._controller.job
        return self._client.finish(job) if job else self._client.last()

    def rejoin(self, turn: Turn | None = None) -> Turn:
        """Return to a run that goes on at the server; by default, the last turn's."""
        turn = self._client.own(turn or self._client.last())
        if turn.status == "running":
            return self.wait()
        return self._client.finish(self._controller.rejoin(turn.index))

    def retry(self) -> Turn:
        """Ask the last prompt again, unless its run can be rejoined or its decisions sent."""
        return self._client.finish(self._controller.retry(self._client.last().index))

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
        now, own = self._client.recalled(), self._controller.address
        count = self._client.turns_before(at, len(now.conversation.turns))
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
        now, path = self._client.recalled(), Path(path).expanduser()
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
        return transcript.excerpt(self._client.recalled().conversation.turns)

    def _for_export(self) -> tuple[str, tuple[TurnState, ...]]:
        now = self._client.recalled()
        return transcript.heading(self._controller.title, now.header.target), now.conversation.turns


def controller_of(session: Session) -> Controller:
    """For the controller's other clients, which show or borrow a user's session."""
    return session._controller  # noqa: SLF001


def give_own_thread(session: Session) -> None:
    """For a session whose options are another's, so that it writes into no memory of that one."""
    if inputs := controller_of(session).snapshot().options["custom_inputs"]:
        session.configure(custom_inputs=with_own_thread(inputs, session.session_id))
