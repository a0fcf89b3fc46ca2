"""`Turn`: a turn as users see it."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.conversation.table", "agentwidget.render.answer_tables"]

import textwrap
from collections.abc import Generator
from functools import partial
from types import EllipsisType
from typing import Any

from ..conversation import events as ev
from ..conversation.errors import RunFailed, UsageError
from ..conversation.file import File
from ..conversation.parts import Artifact, Call, Text
from ..conversation.plain_json import plain_json
from ..conversation.state import Run, TurnState
from ..conversation.table import Table
from ..conversation.tool_call import ToolCall
from ..jobs import WAKE_S, Job
from ..render import transcript
from ..render.answer_tables import tables_in
from .controller import Controller
from .fetching import fetch_result

_REMOVED = ev.FeedbackState("saved", "The feedback is removed.")


class Turn:
    """One prompt and all that follows from it. The same object carries on after a pause.

    >>> turn = session.ask("Where is order 1042?")
    >>> turn.status, turn.tool_calls[0].name
    ('completed', 'lookup_order')

    `await turn` gives it once it has completed or paused, and cancelling that stops it. A copy or
    a pickle holds the turn as it is now, apart from its session.
    """

    def __init__(self, state: TurnState, controller: Controller | None = None) -> None:
        self.index = state.index
        self._copied = None if controller else state
        self._controller = controller
        self._calls: dict[str, ToolCall] = {}

    @property
    def prompt(self) -> str:
        """What was asked."""
        return self._state.prompt

    @property
    def input(self) -> Any:
        """The raw input that was sent in the prompt's place, if any."""
        return self._state.input

    @property
    def status(self) -> ev.Status:
        """One of "running", "interrupted", "completed", "failed" and "stopped"."""
        return self._state.status

    @property
    def text(self) -> str:
        """The answer, without reasoning or tool output."""
        return self._state.text

    @property
    def reasoning(self) -> str:
        """The model's reasoning."""
        return self._state.reasoning

    @property
    def parts(self) -> list[Text | ToolCall]:
        """Texts, reasoning, calls and questions, in the order they appeared."""
        parts = (part for part in self._state.parts if not isinstance(part, Artifact))
        return [part if isinstance(part, Text) else self._view(part) for part in parts]

    @property
    def attachments(self) -> list[File]:
        """The files that went with the prompt, each with `.name`, `.mime_type` and `.data`."""
        return list(self._state.attachments)

    @property
    def artifacts(self) -> list[File]:
        """The pictures, tables and other files that came from the model or its tools."""
        return self._state.artifacts

    @property
    def tables(self) -> list[Table]:
        """The Markdown tables in the answer, each with `.columns`, `.rows` and `.to_pandas()`."""
        texts = (p.text for p in self._state.parts if isinstance(p, Text) and p.kind == "text")
        return [table for text in texts for table in tables_in(text)]

    @property
    def tool_calls(self) -> list[ToolCall]:
        """Its calls, in order."""
        return list(map(self._view, self._state.tool_calls))

    @property
    def error(self) -> str | None:
        """Why the turn failed, or why its decisions could not be sent."""
        return self._state.error

    @property
    def notice(self) -> str | None:
        """What to know about a turn that was stopped, or that completed with nothing to show."""
        return self._state.notice

    @property
    def activity(self) -> str | None:
        """What the client waits for right now, such as "Reconnecting"."""
        return self._state.activity

    @property
    def can_rejoin(self) -> bool:
        """Whether its run may go on at the server, and can be returned to."""
        return self._state.can_rejoin

    @property
    def runs(self) -> list[Run]:
        """Its requests: one for the prompt, and one for each resume. Each has its `.trace`."""
        return list(self._state.runs)

    @property
    def superseded(self) -> bool:
        """Whether a retry or a revised prompt replaced it, so that the agent no longer sees it."""
        return self._state.superseded

    @property
    def citations(self) -> list[ev.Cited]:
        """Its sources, each with `title` and `url`."""
        return list(self._state.citations)

    @property
    def suggestions(self) -> list[str]:
        """The prompts that the agent offers to go on with."""
        return list(self._state.suggestions)

    @property
    def agents(self) -> list[str]:
        """The names of the sub-agents that took part."""
        return list(dict.fromkeys(part.agent for part in self._state.parts if part.agent))

    @property
    def custom_outputs(self) -> Any:
        """The agent's `custom_outputs`, or what a custom handler returned."""
        return self._state.custom_outputs

    @property
    def unknown_events(self) -> list[Any]:
        """What the agent sent that has no meaning here."""
        return list(self._state.unknown_events)

    @property
    def time_to_first_token(self) -> float | None:
        """Seconds from the prompt to the first text or call."""
        return self._state.time_to_first_token

    @property
    def duration(self) -> float | None:
        """Seconds that the agent ran, without the time spent waiting for decisions."""
        return self._state.duration

    @property
    def usage(self) -> ev.TokensUsed | None:
        """The tokens that the agent itself reported."""
        return self._state.usage

    @property
    def tokens(self) -> ev.TokensUsed | None:
        """The tokens that the agent reported, or else those that its traces count.

        It waits a few seconds for a trace that is still being stored.
        """
        usage = self._state.usage
        if self._controller and not (usage and usage.input + usage.output):
            for run in range(len(self._state.runs)):
                self._controller.traces.wait(self.index, run, "tokens")
        return self._state.tokens

    @property
    def rating(self) -> ev.Rated | None:
        """The feedback given, with `.value`, `.comment` and `.correction`."""
        return self._state.rating

    @property
    def feedback_state(self) -> ev.FeedbackState | None:
        """Where the feedback is; None if there is none."""
        return self._state.feedback_state

    @property
    def trace_id(self) -> str | None:
        """The id of the latest run's trace. Waits a few seconds if that is still being sought."""
        return self._trace_field("trace_id")

    @property
    def trace_url(self) -> str | None:
        """The trace's page. Waits a few seconds if the trace is still being looked up."""
        return self._trace_field("url")

    def trace(self, run: int | None = None) -> Any:
        """The MLflow `Trace`, or None if the turn has none. It needs MLflow installed.

        >>> turn.trace().data.spans[0].name

        A turn that paused has a trace for each run: the latest is the default, `run=0` the first.
        """
        runs = range(len(self._state.runs))
        if run is not None and run not in range(-len(runs), len(runs)):
            raise UsageError(f"This turn has {len(runs)} run(s), counted from 0.")
        return self._session.traces.mlflow_trace(self.index, runs if run is None else [runs[run]])

    def feedback(
        self,
        value: bool | EllipsisType | None = ...,
        comment: str | EllipsisType | None = ...,
        correction: str | EllipsisType | None = ...,
    ) -> ev.FeedbackState:
        """Rate the answer, in the conversation and as assessments on its trace, or in Genie.

        >>> turn.feedback(False, comment="Wrong order", correction="Order 1041 has shipped.")

        What you leave out stays as it was, and None removes it. The result's `state` is "saved",
        or "kept" if there is no trace to store it on. If MLflow cannot store it, it is kept all
        the same and an `AgentError` says why; `turn.feedback()` tries again. Its state is then
        "failed", also after a load. It is "saving" while it waits, about 15 s at most, for a trace
        that is not stored yet. A comment or a correction may have 60,000 bytes. The assessments'
        source is the signed-in user, or else `actor`, or else your login name.
        """
        if self.rating is None and value is comment is correction is ...:
            raise UsageError("Say what you think: feedback(True), or comment= or correction=.")
        value, comment, correction = (
            given if given is ... else plain_json(given, "Feedback")
            for given in (value, comment, correction)
        )
        job = self._session.traces.rate(self.index, value, comment, correction)
        job.join()
        outcome(self, job)
        return self.feedback_state or _REMOVED

    def __await__(self) -> Generator[Any, None, Turn]:
        import asyncio

        job = self._controller.job if self._controller else None
        if job and job.turn == self.index:
            try:
                ended = asyncio.wrap_future(job.future)
                while not ended.done():  # ipykernel's interrupt does not wake an idle loop.
                    yield from asyncio.wait([ended], timeout=WAKE_S).__await__()
            finally:
                self._session.stop(job)
            return outcome(self, job)
        if self.status == "failed":
            (error := RunFailed(self.error or "The turn failed.")).turn = self
            raise error
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Turn, (self._state,)

    def __repr__(self) -> str:
        prompt, text = (textwrap.shorten(t[:200], 60) for t in (self.prompt, self.text))
        return f"Turn({self.status}, prompt={prompt!r}, text={text!r})"

    def _repr_html_(self) -> str:
        return transcript.excerpt([self._state])

    @property
    def _state(self) -> TurnState:
        return self._copied or self._session.turn(self.index)

    @property
    def _session(self) -> Controller:
        if self._controller is None:
            raise UsageError("This turn is a copy, apart from its session. Use the session's own.")
        return self._controller

    def _view(self, call: Call) -> ToolCall:
        if call.key not in self._calls:
            session = self._controller
            secrets = session.secrets if session else None
            fetch = partial(fetch_result, session, self.index) if session else None
            view = ToolCall(call, lambda key: self._state.calls.get(key), secrets, fetch)
            self._calls.setdefault(call.key, view)
        return self._calls[call.key]

    def _trace_field(self, name: str) -> str | None:
        for run in reversed(range(len(self._state.runs))):
            if self._controller:
                self._controller.traces.wait(self.index, run, name)
            if value := getattr(self._state.runs[run].trace, name, None):
                return str(value)
        return None


def outcome(turn: Turn, job: Job) -> Turn:
    """The turn, or else the error that its finished job ended with."""
    if job.error:
        job.error.turn = turn
        raise job.error
    return turn
