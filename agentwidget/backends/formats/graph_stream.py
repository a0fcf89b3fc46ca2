"""Reads what a LangGraph graph streams: tokens, checkpoints and interrupts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.embedded_files import files_in
from ...conversation.json_delta import delta_between
from ...conversation.parts import Text, as_text, fenced
from ...transport.json_access import decoded, dig
from ..base import Request
from .content import CALL_PARTS, parts_of, reasoning_of, text_of
from .langchain import LangChainReader
from .returned_files import Returned, split_files
from .typed_json import TypedJson, untyped

MODES = ["messages", "checkpoints", "updates"]
_Namespace = tuple[str, ...]


class GraphStreamReader:
    """The reader of one run. The answer is what reaches a `messages` key of the state.

    Attributes:
        unanswered: The calls that have no result yet, by id.
        results: What tools have returned that has files, by the id of its call.
        has_stepped: Whether the state has changed.
    """

    def __init__(
        self, request: Request, name: str, codec: TypedJson, start: str | None, values: Any
    ) -> None:
        turn = request.turn
        carried = [c for c in turn.calls_with(request.run.carried) if not c.is_question]
        self.unanswered = {c.id: ev.ToolCalled(c.id, c.name, c.arguments) for c in carried}
        self.results: dict[str, Returned] = {}
        self._is_interrupted = self.has_stepped = False
        self._reader = LangChainReader(request.run.id, carried)
        self._name, self._codec, self._start = name, codec, start
        self._speaker = (turn.parts[-1].agent if turn.parts else None) or name
        self._agents: dict[_Namespace, str] = {(): name}
        texts = [part for part in turn.parts if isinstance(part, Text)]
        self._said_before = {each for part in texts for each in (part.id, part.text) if each}
        self._called = [(c.id, c.name, c.proposed_arguments) for c in turn.calls.values()]
        self._is_resuming = bool(request.decided)
        """True until the step that was paused has ended."""
        self._read: dict[object, Any] = {}
        self._answers: dict[object, tuple[_Namespace, str | None, str]] = {}
        """By the id of each of the turn's AI messages: its graph, its id as shown, and its text."""
        self._given: dict[_Namespace, dict[object, Any]] = {}
        self._streaming: dict[str | None, tuple[_Namespace, list[str]]] = {}
        self._latest: dict[_Namespace, dict[str, Any]] = {}
        self._states: dict[_Namespace, Any] = {(): values}
        self._interrupts: dict[str, tuple[_Namespace, Any]] = {}

    @property
    def is_paused(self) -> bool:
        """A breakpoint after the last node is no pause: it has nothing left to hold back."""
        return self._is_interrupted and bool(self._latest[()]["next"])

    @property
    def is_at_breakpoint(self) -> bool:
        return self._is_interrupted and not self._interrupts

    def read(self, namespace: _Namespace, mode: str, data: Any) -> Iterable[ev.Event]:
        if mode == "messages":
            chunk = data[0]
            known, text = self._streaming.get(chunk.id), chunk.content
            if not known or chunk.additional_kwargs or chunk.type != "AIMessageChunk":
                return self._token(namespace, *data)
            return self._text(known[1], text, chunk.id)  # Nearly every item takes this path.
        if mode == "checkpoints":
            return self._checkpoint(namespace, data)
        if isinstance(data, dict) and "__interrupt__" in data:
            self._is_interrupted |= not namespace
            for interrupt in data["__interrupt__"]:  # The innermost graph reports it first.
                self._interrupts.setdefault(interrupt.id, (namespace, interrupt))
        return ()

    def flush(self) -> Iterator[ev.Event]:
        return self._reader.flush()

    def direct_result(self) -> Iterator[ev.Event]:
        """If the graph ended on a tool's result, as with `return_direct`, that is its answer."""
        values = self._latest[()]["values"]
        last = (values.get("messages") or [None])[-1]
        is_result = getattr(last, "type", None) == "tool" and last.status != "error"
        if is_result and last.text and values.get("structured_response") is None:
            yield ev.TextDone(str(last.text), self._reader.calls.new_id())

    def pause(self, by_task: list[set[str]]) -> Iterator[ev.Event]:
        """The cards of a paused graph. Tasks end in any order, so `by_task` gives one."""
        order = [id for ids in by_task for id in self._interrupts if id in ids]
        for id in dict.fromkeys([*order, *self._interrupts]):
            namespace, interrupt = self._interrupts[id]
            schema = getattr(interrupt, "response_schema", None)
            for card in self._reader.interrupt(id, self._plain(interrupt.value), schema):
                if card.id not in self.unanswered:
                    yield from self._hand_over(namespace)
                yield card
        if not self._interrupts:
            waiting = [node for latest in self._latest.values() for node in latest["next"]]
            arguments: dict[str, Any] = {"next": list(dict.fromkeys(waiting))}
            if calls := [{c.name: c.arguments} for c in self.unanswered.values()]:
                arguments["calls"] = calls
            yield ev.ApprovalRequested(
                self._reader.calls.new_id(),
                "breakpoint",
                arguments,
                ("approve", "reject"),
                "The graph is at a breakpoint. Approve goes on, and Reject ends the turn.",
                wire={"breakpoint": True},
            )

    def _token(self, namespace: _Namespace, message: Any, metadata: Any) -> Iterator[ev.Event]:
        if namespace not in self._agents:
            agent = metadata.get("lc_agent_name")  # A subgraph with no name inherits this.
            is_own = agent and agent not in (self._name, self._agent(namespace[:-1]))
            self._agents[namespace] = agent if is_own else self._agent(namespace)
        if message.type == "tool":  # Its step may go on for long, or never end.
            yield from self._message(namespace, message)
        if message.type != "AIMessageChunk" or (id := message.id) in self._read:
            return
        thought = message.additional_kwargs.get("reasoning_content")
        if id not in self._streaming:
            if not (thought or _words(message.content)):
                return
            self._streaming[id] = namespace, []
            yield from self._hand_over(namespace)
        if isinstance(thought, str) and thought:
            yield ev.ReasoningDelta(thought, id)
        yield from self._text(self._streaming[id][1], message.content, id)

    def _text(self, said: list[str], content: Any, id: str | None) -> list[ev.Event]:
        events = []
        for event in self._reader.splitter.delta(_words(content), id):
            if type(event) is ev.TextDelta:
                said.append(event.text)
            if type(event) is not ev.Unknown:  # The whole message has it too.
                events.append(event)
        return events

    def _checkpoint(self, namespace: _Namespace, checkpoint: dict[str, Any]) -> Iterator[ev.Event]:
        before, self._latest[namespace] = self._latest.get(namespace), checkpoint
        values = checkpoint["values"]
        if not isinstance(values, dict):  # A functional entrypoint has no state.
            return
        messages = values.get("messages")
        messages = messages if isinstance(messages, list | tuple) else ()
        given = self._given.setdefault(namespace, {})
        is_input = checkpoint["metadata"].get("source") == "input"
        if before is None or is_input:
            (given if is_input else self._read).update({_key(m): m for m in messages})
            for each in (m for m in messages if _key(m) in self._said_before):
                self._answers.setdefault(each.id, (namespace, each.id, each.text))
            return
        if before["metadata"]["step"] == checkpoint["metadata"]["step"]:
            return
        nodes = [node for node in dict.fromkeys(before["next"]) if node != "__start__"]
        if nodes:
            new = [m for m in messages if (key := _key(m)) not in given and key not in self._read]
            yield from self._rewritten(namespace, messages)
            yield from self._step(namespace, new, before["values"], values)
            self._is_resuming &= bool(namespace)
        else:
            given.update({_key(message): message for message in messages})
        state = {name: self._codec.dump(value) for name, value in values.items()}
        last = self._states.get(namespace, self._states[()])
        self._states[namespace], self.has_stepped = state, True
        agent = self._agent(namespace) if namespace else None
        changes = delta_between(last, state)
        yield ev.Stepped(tuple(nodes), changes, self._start, "|".join(namespace), agent)

    def _rewritten(self, namespace: _Namespace, messages: Iterable[Any]) -> Iterator[ev.Event]:
        """The answers that a later node has changed, as a guardrail or a review does."""
        for message in (m for m in messages if getattr(m, "id", None) in self._answers):
            origin, id, text = self._answers[message.id]
            if origin[: len(namespace)] == namespace and message.text != text:
                self._answers[message.id] = origin, id, message.text
                yield ev.TextWithdrawn(id, rewritten=True)
                yield from self._reader.splitter.message(str(message.text), id)

    def _step(
        self, namespace: _Namespace, messages: list[Any], before: Any, values: dict[str, Any]
    ) -> Iterator[ev.Event]:
        output = values.get("structured_response")
        is_structured = output is not None and output is not before.get("structured_response")
        output = self._plain(output) if is_structured and not namespace else None
        block, is_shown = fenced(as_text(output, indent=2), "json"), False
        for message in messages:
            for event in self._message(namespace, message):
                if output is not None and isinstance(event, ev.TextDone) and _is_json(event.text):
                    event, is_shown = ev.TextDone(block, event.id), True
                yield event
        yield from self._withdraw(namespace)
        if output is not None:
            yield ev.CustomOutputs(output)
            yield from () if is_shown else [ev.TextDone(block, self._reader.calls.new_id())]

    def _message(self, namespace: _Namespace, given: Any) -> Iterator[ev.Event]:
        if (message := _as_message(given)) is None or _key(given) in self._read:
            return
        if message.type == "tool":
            if self.unanswered.pop(message.tool_call_id, None):
                self._read[_key(given)] = given
                yield from self._withdraw(None)
                yield from self._result(message)
            return
        self._read[_key(given)] = given
        if message.type not in ("ai", "AIMessageChunk"):
            return
        yield from self._answer(namespace, message.text, self._plain(message))

    def _result(self, message: Any) -> Iterator[ev.Event]:
        """A tool may keep a file from its model, in the message's `artifact`."""
        found, dump = self.results.pop(message.tool_call_id, None), self._plain(message)
        kept = split_files(message.artifact)[1] or files_in(dump.get("artifact"))
        for event in self._reader.result(dump):
            if isinstance(event, ev.ToolReturned) and (found or kept):
                output, files = found or (event.output, ())
                yield from Returned(output, (*files, *kept)).events(event)
            else:
                yield event

    def _answer(
        self, namespace: _Namespace, wording: str, dump: dict[str, Any]
    ) -> Iterator[ev.Event]:
        parts = [p for p in parts_of(dump["content"] or None) if dig(p, "type") not in CALL_PARTS]
        id, text = dump.get("id"), "".join(filter(None, map(text_of, parts)))
        if id not in self._streaming:  # A node may return a copy of what it streamed.
            copies = (
                i for i, (_, said) in self._streaming.items() if said and "".join(said) == text
            )
            id = next(copies, id)
        if dump.get("id"):
            self._answers[dump["id"]] = namespace, id, wording
        calls = [*dump.get("tool_calls", ()), *dump.get("invalid_tool_calls", ())]
        if not self._streaming.pop(id, None):
            if id in self._said_before or (text in self._said_before and self._is_resuming):
                parts, dump = [], {}  # Its node ended while another one paused.
            if self._is_resuming:
                calls = [c for c in calls if (c["id"], c["name"], c["args"]) not in self._called]
            yield from self._hand_over(namespace) if parts else ()
        name = dump.get("name") if dump.get("name") != self._name else None
        message = {"id": id, "name": name, "content": parts, "tool_calls": calls}
        message["additional_kwargs"] = dump.get("additional_kwargs")
        for event in self._reader.answer(message):
            if isinstance(event, ev.ToolCalled):
                self.unanswered[event.id] = event
                yield from self._hand_over(namespace)
            yield event

    def _withdraw(self, namespace: _Namespace | None) -> Iterator[ev.Event]:
        """What a model said for a node's own use, as a router's does, moves to the reasoning.

        A tool's result ends every open text, so it takes them all. One that is an answer after all
        comes again, whole.
        """
        for id, (origin, said) in list(self._streaming.items()):
            if namespace is None and said:
                yield ev.TextWithdrawn(id)
            elif namespace is not None and origin[: len(namespace)] == namespace:
                del self._streaming[id]
                if said:
                    yield ev.TextWithdrawn(id)
                    yield ev.ReasoningDone("".join(said), f"{id}-aside")

    def _agent(self, namespace: _Namespace) -> str:
        nodes = [part.partition(":")[0] for part in namespace if not part.isdigit()]
        return self._agents.get(namespace) or nodes[-1]

    def _hand_over(self, namespace: _Namespace) -> Iterator[ev.Event]:
        if (agent := self._agent(namespace)) != self._speaker:
            self._speaker = agent
            yield ev.HandedOver(agent)

    def _plain(self, value: Any) -> Any:
        return untyped(self._codec.dump(value))


def _words(content: Any) -> Any:
    """A chunk's text and reasoning, without the pieces of its calls."""
    return (
        content if type(content) is str else [p for p in content if text_of(p) or reasoning_of(p)]
    )


def _key(message: Any) -> object:
    return getattr(message, "id", None) or id(message)


def _is_json(text: str) -> bool:
    return isinstance(decoded(text), dict | list)


def _as_message(value: Any) -> Any:
    """A state whose reducer is not `add_messages` may hold dicts and pairs."""
    from langchain_core.messages import convert_to_messages

    try:
        return convert_to_messages([value])[0]
    except (ValueError, NotImplementedError):
        return None
