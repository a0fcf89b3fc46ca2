"""What the backends of the OpenAI Agents SDK and of Pydantic AI share."""

from __future__ import annotations

import asyncio
import copy
import dataclasses
import inspect
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, TypeVar, get_origin

from ...conversation import events as ev
from ...conversation.embedded_files import DistinctFiles
from ...conversation.errors import AgentError, RequestError, RunFailed, UsageError
from ...conversation.file import File
from ...conversation.parts import Call, as_text, fenced
from ...conversation.state import TurnState
from ..base import Request
from ..file_parts import PartWriter
from ..formats.history import chat_messages
from ..formats.returned_files import Returned, returned_in_framework
from .async_bridge import Relay, relayed
from .function_call import agent_errors
from .pieces import file_of

_START_OVER = "Open the file with the agent that paused, or start a new conversation."


class SdkRun(ABC):
    """One run of a framework's agent, on the event loop. A subclass calls `say` with its events."""

    def __init__(self, request: Request, name: str) -> None:
        self.request = request
        self._label = next((part.agent for part in request.turn.parts[::-1]), None) or name
        self.unanswered = {call.id for call in request.turn.tool_calls if not call.returned}
        self._relay: Relay
        self._last_message: ev.TextDone | None = None
        """It is held back, since it may turn out to be a structured output's raw JSON."""
        self._after_message: list[ev.Output] = []
        self._files = DistinctFiles()
        self.counted = (0, 0)
        self.has_begun = False
        self.results = {
            call.id: Returned(call.output, call.files)
            for call in request.turn.tool_calls
            if call.files
        }
        """The turn's results that have files, by their calls' ids."""

    @abstractmethod
    async def prepare(self) -> None:
        """Everything that can fail before the agent acts."""

    @abstractmethod
    async def drive(self) -> None:
        """Run the agent until it ends or pauses."""

    def events(self) -> Iterator[ev.Output]:
        yield from self._events_of(self.prepare)
        yield ev.Sending()
        yield from self._events_of(self.drive)

    def say(self, event: ev.Output) -> None:
        if self._last_message and isinstance(event, ev.FileStored | ev.FileProduced):
            self._after_message.append(event)
            return
        if self._last_message and not isinstance(event, ev.TokensUsed | ev.StateSaved):
            self.release()
        if type(event) is ev.TextDone:
            self._last_message = event
            return
        if type(event) is ev.ToolCalled:
            self.unanswered.add(event.id)
        elif type(event) is ev.ToolReturned:
            self.unanswered.discard(event.id)
            if found := self.results.get(event.id):
                *stored, event = found.events(event)
                for each in stored:
                    self._relay(each)
        self._relay(event)

    def note_result(self, id: str, value: Any) -> Returned | None:
        """Call it with what a tool returned. Gives that as a result with files, if it has any."""
        self.results.pop(id, None)
        if found := returned_in_framework(value):
            self.results[id] = found
        return found

    def show(self, file: File) -> None:
        for event in self._files.produced(file):
            self.say(event)

    def speak_as(self, name: str) -> None:
        """Label what follows, if it comes from another agent than what came before."""
        if name != self._label:
            self._label = name
            self.say(ev.HandedOver(name))

    def count(self, usage: Any) -> None:
        """`usage` is a running total, which includes that of sub-agents."""
        before, self.counted = self.counted, (usage.input_tokens, usage.output_tokens)
        if before != self.counted:
            self.say(ev.TokensUsed(self.counted[0] - before[0], self.counted[1] - before[1]))

    def withdraw(self) -> None:
        """Take back the last message, which the framework has refused."""
        if message := self._last_message:
            self._last_message = None
            self.say(ev.TextWithdrawn(message.id))
            self.release()

    def conclude(self, output: Any) -> None:
        """Show the run's output, in place of the message that it was made from, if any."""
        is_text, message = isinstance(output, str), self._last_message
        if output is None or (is_text and message and output.endswith(message.text)):
            return
        if file := file_of(output):
            self.show(file)
            return
        value = jsonable(output)
        self.withdraw()
        self.say(ev.TextDone(value if is_text else fenced(as_text(value, indent=2), "json")))
        if not is_text:
            self.say(ev.CustomOutputs(value))

    def begin_step(self) -> None:
        """Call it before a tool or a model call. From then on the agent may have acted."""
        self.has_begun = True
        if self.request.context.stopped:  # Stop's own cancellation may not have had its turn yet.
            raise asyncio.CancelledError

    def release(self) -> None:
        """Let the last message stand as it is."""
        if self._last_message:
            self._relay(self._last_message)
            self._last_message = None
        while self._after_message:
            self._relay(self._after_message.pop(0))

    def _events_of(self, step: Callable[[], Awaitable[None]]) -> Iterator[ev.Output]:
        async def work(relay: Relay) -> None:
            self._relay = relay
            try:
                await step()
            finally:
                self.release()

        with agent_errors(AgentError):
            yield from relayed(work, self.request.context)


def require_version(package: str, installed: str, lowest: tuple[int, int]) -> None:
    if tuple(map(int, re.findall(r"\d+", installed)[:2])) < lowest:
        wanted = ".".join(map(str, lowest))
        raise UsageError(
            f"{package} {installed} is too old to chat with. Run "
            f'`pip install "{package}>={wanted}"`, and restart the kernel.'
        )


def jsonable(value: Any) -> Any:
    """A copy as plain JSON. What JSON has no form for becomes text."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="strings")


def saved_in(turn: TurnState, framework: str) -> dict[str, Any]:
    """The turn's state; empty if it has none, or another backend's."""
    state = turn.backend_state and turn.backend_state.state
    own = state.get(framework) if isinstance(state, dict) else None
    return own if isinstance(own, dict) else {}


def retold(turn: TurnState, request: Request, write_part: PartWriter) -> list[dict[str, Any]]:
    """A turn that has no state, as chat messages in which each call has a result."""
    blank = TurnState(request.turn.index, (), 0)
    alone = dataclasses.replace(request, turn=blank, earlier=(turn,), instructions=())
    messages = chat_messages(alone, write_part)
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    results = [message for message in messages if message["role"] == "tool"]
    for number, (call, result) in enumerate(zip(calls, results, strict=True)):
        call["id"] = result["tool_call_id"] = f"call_{turn.index}_{number}"  # Agents reuse ids.
    return messages


def require_shown(decided: list[Call], waiting: list[tuple[str, str, Any]]) -> None:
    """Raise unless the ids, names and arguments that the framework would run are those shown."""
    shown = [(call.id, call.name, call.proposed_arguments) for call in decided]
    if sorted(map(_canonical, shown)) != sorted(map(_canonical, waiting)):
        raise unreadable("it holds other calls than the ones that were shown")


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def unreadable(cause: object) -> RunFailed:
    return RunFailed(
        f"The saved pause cannot be resumed, so nothing ran: {str(cause).rstrip('.')}. "
        f"{_START_OVER}",
        unsent=True,
    )


def model_failure(error: Any) -> RequestError:
    """For an HTTP error. A prompt that was refused is then left out of later turns."""
    return RequestError(
        f"The agent's model failed: {str(error).rstrip('.')}. Check the model's settings, or "
        "retry.",
        status=error.status_code,
    )


def inputs_as(kind: Any, request: Request) -> Any:
    """A new copy of `custom_inputs`, as the type that the agent declares for it."""
    import pydantic

    inputs = copy.deepcopy(request.options["custom_inputs"])
    if kind in (None, type(None), object, Any) or isinstance(kind, TypeVar):
        return inputs
    inputs, base = inputs or {}, get_origin(kind) or kind
    name = getattr(kind, "__name__", str(kind))
    try:
        if base in (str, int, float, bool, list):
            if len(inputs) != 1:
                raise TypeError('it takes one entry, such as {"value": ...}')
            (inputs,) = inputs.values()
        elif inspect.isclass(base) and not (
            dataclasses.is_dataclass(base) or issubclass(base, pydantic.BaseModel | Mapping)
        ):
            return kind(**inputs)
        # Only a type with no config of its own takes one, hence the tuple.
        config = pydantic.ConfigDict(arbitrary_types_allowed=True)
        return pydantic.TypeAdapter(tuple[kind], config=config).validate_python((inputs,))[0]
    except pydantic.ValidationError as error:  # Its own text quotes the values.
        faults = [(".".join(map(str, e["loc"][1:])) or "value", e["msg"]) for e in error.errors()]
        cause = "; ".join(f"{place}: {fault}" for place, fault in faults)
    except TypeError as error:
        cause = str(error)
    raise UsageError(
        f"custom_inputs does not fit the agent's {name}, so nothing was sent: {cause}. Pass its "
        "fields as custom_inputs={...}, and give those that are not JSON a default.",
        unsent=True,
    )
