"""What a backend is given, and what it must do."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.backends.file_parts"]

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from ..conversation.events import Event, Instructed, Output, Rated, ResultRevised
from ..conversation.file import File
from ..conversation.parts import Call
from ..conversation.state import Run, TurnState
from ..transport.run_context import RunContext
from .file_parts import chat_part, prompt_content
from .options import Mode, Options

if TYPE_CHECKING:  # It imports httpx.
    from ..workspace.discovery import Workspace


@dataclass(frozen=True, repr=False)
class Request:
    """One run for a backend to carry out: a prompt, or the decisions on the calls that waited.

    >>> class Echo:
    ...     def run(self, request):
    ...         yield events.TextDelta(request.prompt)
    >>> Session(Echo()).ask("Hello").text

    Attributes:
        turn: The turn as it was when the run began. `earlier` has those before it.
        state: What the backend last yielded as `StateSaved`, or None.
        options: The session's options by name, such as `options["custom_inputs"]`.
        context: Says whether the run has been stopped, and sleeps until it is.
    """

    turn: TurnState
    earlier: Sequence[TurnState]
    instructions: Sequence[Instructed]
    session_id: str
    moved_to: str | None
    actor: str | None
    state: Any
    options: Options
    context: RunContext

    @property
    def run(self) -> Run:
        """The run to start, or to rejoin if it has been sent already."""
        return self.turn.runs[-1]

    @property
    def prompt(self) -> str:
        """The text of the turn's prompt."""
        return self.turn.prompt

    @property
    def files(self) -> Sequence[File]:
        """The prompt's attachments, each with `.name`, `.mime_type` and `.data`."""
        return self.turn.attachments

    @property
    def decided(self) -> list[Call]:
        """The calls whose decisions this run delivers, each with `.decision` and `.arguments`."""
        return self.turn.calls_with(self.run.decided)

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The conversation as `{"role", "content"}` messages, without its tool calls.

        A prompt's tables and text files are in its text. With other files, it is chat's parts.
        """
        messages = self.system_messages
        for turn in self.turns_to_send:
            said = (("user", prompt_content(turn, chat_part)), ("assistant", turn.text))
            messages += [
                {"role": role, "content": content}
                for role, content in said
                if not isinstance(content, str) or content.strip()
            ]
        return messages

    @property
    def turns_to_send(self) -> list[TurnState]:
        """This turn, after the earlier ones that the agent needs."""
        return [*(self.earlier if self._sends_history else ()), self.turn]

    @property
    def system_messages(self) -> list[dict[str, Any]]:
        """Those of `history=`, unless the agent has had them."""
        told = self.instructions if self._sends_history else ()
        return [{"role": each.role, "content": each.content} for each in told if each.content]

    @property
    def _sends_history(self) -> bool:
        return self.options["send_history"] or all(turn.is_given for turn in self.earlier)


class Backend(Protocol):
    """What speaks to one kind of agent. It keeps no state between runs."""

    def run(self, request: Request, /) -> Iterable[Output]:
        """Yield `Sending` before anything leaves, then the run's events.

        Returning means that the run completed or paused. Anything else raises an `AgentError`.
        """


class TraceLocation(Struct, frozen=True):
    """What an agent says of where its traces are. With nothing, this kernel's MLflow has them."""

    workspace: Workspace | None = None
    experiment: str | None = None
    url: str | None = None


class HeldConversation(Struct, frozen=True):
    """A conversation that a server holds. `began` is in epoch seconds."""

    session_id: str
    title: str
    began: float | None


class Agent(Struct, frozen=True, kw_only=True):
    """A target once it has been found: its backend, and what is known about it.

    Attributes:
        kind: What it is, in words for the header.
        protocol: None unless it is reached over HTTP.
        takes_text_history: Whether earlier turns reach it as text alone, and not as calls.
        takes_input: Whether it has a use for a raw `input`.
        is_model: Whether it has a use for `system`, `parameters` and `tools`.
        deployment: What changes whenever it is deployed again; None if that cannot be known.
        traces: None if it makes none.
        recall: Gives the events of a conversation that the server holds under a session id.
        conversations: Lists the user's latest conversations, which `recall` can give.
        keeps_runs: Whether a run can be rejoined, whatever its mode.
        names_conversations: Whether it chooses their ids, and so has no history until it has.
        refuses_file: Says why it cannot take a file, and what to do; None if it can.
        cancel: Ends a run that was sent as `cancellable`.
        fetch_result: Gives the whole result of a call that has a `result_handle`.
        send_feedback: Stores a rating under the handle of a turn's `Rateable`.
    """

    backend: Backend
    name: str
    kind: str
    protocol: str | None = None
    modes: Sequence[Mode] = ("stream",)
    keeps_history: bool = False
    takes_text_history: bool = False
    takes_input: bool = False
    is_model: bool = False
    is_recording: bool = False
    intro: str | None = None
    suggestions: Sequence[str] = ()
    models: Sequence[str] = ()
    links: Mapping[str, str] = {}
    user: str | None = None
    deployment: str | None = None
    traces: TraceLocation | None = None
    recall: Callable[[str, RunContext], list[Event]] | None = None
    conversations: Callable[[RunContext], list[HeldConversation]] | None = None
    keeps_runs: bool = False
    names_conversations: bool = False
    refuses_file: Callable[[File], str | None] = lambda _: "It takes text only."
    cancel: Callable[[Request], None] | None = None
    fetch_result: Callable[[Call, RunContext], ResultRevised] | None = None
    send_feedback: Callable[[str, Rated], None] | None = None
    close: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Address:
    """A target that a backend takes, before anything has been contacted.

    Attributes:
        label: Its name, safe to show and to save.
        connect: Gives the `Agent`, or else a more exact target for another backend to take.
        in_kernel: Whether it is an object, which a saved file cannot name.
        named_by: The options that say which agent it is, so that a change means another agent.
        files_for: The files that go with a prompt that is given none, as in a recording.
    """

    label: str
    connect: Callable[[Options], object]
    target: Any = field(default=None, repr=False)
    in_kernel: bool = False
    named_by: tuple[str, ...] = ()
    files_for: Callable[[str], Sequence[File]] = field(default=lambda _: (), repr=False)
