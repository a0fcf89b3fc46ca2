"""A model with tools in the kernel: it is called, its tools run, and it is called again."""

from __future__ import annotations

import dataclasses
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from ...conversation import events as ev
from ...conversation.errors import AgentError, RunFailed
from ...conversation.parts import Call
from ..base import Agent, Request
from ..formats.echo import SIGNATURE_FIELDS
from ..formats.endings import RAISE_IN_AGENT, TokenLimit, how_to_raise_limit
from ..formats.file_limits import CHAT_MODEL, RESPONSES_MODEL
from ..formats.history import is_mcp
from ..formats.steps import SavedAnswer, saved_answers, state_of
from ..formats.wire_format import FORMATS, MODEL_RESPONSES
from ..tools.tool import tools_by_name
from . import tool_runs
from .backend import StatelessBackend
from .turn_so_far import TurnSoFar

MODEL_CALLS = 25
"""The most calls of the model in one turn, across its pauses."""
MODEL_FORMATS = FORMATS | {"responses": MODEL_RESPONSES}
"""The format in which a model, rather than an agent, speaks each protocol."""


def as_model(agent: Agent, post: StatelessBackend) -> Agent:
    """The agent as one that takes `system`, `parameters` and `tools`."""
    kinds = CHAT_MODEL if post.format.history_key == "messages" else RESPONSES_MODEL
    post.files = replace(kinds, request_mb=post.files.request_mb)
    return replace(
        agent, backend=ModelBackend(post), is_model=True, refuses_file=post.files.refusal
    )


@dataclasses.dataclass(frozen=True)
class ModelBackend:
    """A backend for a model. With no tools, a run is one POST."""

    post: StatelessBackend

    def run(self, request: Request) -> Iterator[ev.Output]:
        has_tools = request.options["tools"] or not all(map(is_mcp, request.decided))
        try:
            yield from _Loop(self.post, request).run() if has_tools else self.post.run(request)
        except TokenLimit as error:
            advice = how_to_raise_limit(
                request.options["parameters"] or {}, self.post.format.limit_field
            )
            error.args = (str(error).replace(RAISE_IN_AGENT, advice),)
            raise


class _Loop:
    """One run: until the model has answered, or a call waits for a decision."""

    def __init__(self, post: StatelessBackend, request: Request) -> None:
        self._post, self._request = post, request
        self._tools = tools_by_name(request.options["tools"])
        self._model = f"{post.path} {request.options['model'] or post.fixed.get('model', '')}"
        self._answers = saved_answers(request.turn)
        self._so_far = TurnSoFar(request)
        self._has_results = self._is_paused = False

    def run(self) -> Iterator[ev.Output]:
        decided = [call for call in self._request.decided if not is_mcp(call)]
        for call in decided:
            if call.may_have_run:
                tool_runs.require_tool(call, self._tools)
        try:
            if decided:
                self._post.body(self._request)  # If it cannot be made, no tool should run.
                yield ev.Sending()
                yield from self._noted(self._results(decided))
            while len(self._answers) < MODEL_CALLS:
                calls = yield from self._ask_model()
                if calls:
                    yield from self._noted(self._results(calls))
                if self._is_paused or not calls:
                    return
        except AgentError as error:
            if self._has_results:  # As "unsent", the decisions would be offered again.
                error.unsent = False
                error.args = (f"{error} The tools' results are kept, and Retry goes on from them.",)
            raise
        raise RunFailed(
            f"The model was called {MODEL_CALLS} times in this turn and still calls tools, so it "
            "may be in a loop. Retry to let it go on, or send a new message."
        )

    def _ask_model(self) -> Generator[ev.Output, None, list[ev.ToolCalled]]:
        """Gives the calls that need no decision. None is shown before the answer is whole."""
        request = self._so_far.request()
        body = self._post.body(request, self._model)
        yield from self._post.files.crowded_out(request, with_results=True)
        reader, note = self._post.format.reader(), self._so_far.events.append
        held: list[ev.ToolCalled] = []
        yield ev.Sending()
        with closing(self._post.send(request, body, reader)) as events:
            for event in events:
                if type(event) is ev.TextDelta:
                    note(event)
                    yield event
                else:
                    yield from self._noted(self._passed_on(event, held))
        calls = [tool_runs.announced(c, self._tools, self._request) for c in _distinct(held)]
        self._answers.append(SavedAnswer(self._model, [c.id for c in calls], reader.echo()))
        self._is_paused |= any(isinstance(call, ev.ApprovalRequested) for call in calls)
        yield from self._noted([ev.StateSaved(state_of(self._answers)), *calls])
        return [call for call in calls if isinstance(call, ev.ToolCalled)]

    def _passed_on(self, event: ev.Output, held: list[ev.ToolCalled]) -> Iterator[ev.Output]:
        match event:
            case ev.ToolCalled(hosted=False):
                held.append(event)
                return
            case ev.Unknown(dict(data)) if data and SIGNATURE_FIELDS.issuperset(data):
                return
            case ev.ToolReturned():  # The server has run that call itself.
                if call := next((call for call in held if call.id == event.id), None):
                    held.remove(call)
                    yield call
            case ev.ApprovalRequested():
                self._is_paused = True
        yield event

    def _results(self, calls: Sequence[Call] | Sequence[ev.ToolCalled]) -> Iterator[ev.Output]:
        """The calls' results. Those that need no tool come first, so Stop leaves less in doubt."""
        context = self._request.context
        self._has_results = context.has_sent = True
        to_run = []
        for call in calls:
            result = tool_runs.declined(call) if isinstance(call, Call) else None
            if result := result or tool_runs.refusal(call, self._tools):
                yield result
            else:
                to_run.append(call)
        for call in to_run:
            yield from tool_runs.run_tool(call, self._tools[call.name], context)

    def _noted(self, events: Iterable[ev.Output]) -> Iterator[ev.Output]:
        for event in events:
            self._so_far.events.append(event)
            yield event


def _distinct(calls: list[ev.ToolCalled]) -> Iterator[ev.ToolCalled]:
    """Each call once, with an id of its own. Some servers give several calls one id."""
    ids = set()
    for number, call in enumerate(calls):
        if call not in calls[:number]:
            yield replace(call, id=f"{call.id}_{number}") if call.id in ids else call
            ids.add(call.id)
