"""A graph's checkpoints, kept in the conversation's log rather than in a checkpointer.

A run saves `{"graph_run", "base", "finished", "delta"}`. Its delta, applied to what the run named
by `base` saved, gives each namespace's latest checkpoint with its pending writes. A pause adds
`held`, the calls that its resume must not start.
"""

from __future__ import annotations

import dataclasses
import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ...conversation import events as ev
from ...conversation.decisions import Respond
from ...conversation.json_delta import applied, delta_between
from ...conversation.parts import Call, Part
from ...conversation.state import TurnState
from ...transport.json_access import dig, text_at
from ..base import Request
from ..file_parts import graph_part
from .history import chat_messages
from .langchain import wire_of
from .typed_json import TypedJson, copied

ROOT = ""
_log = logging.getLogger("agentwidget")


class SavedStates:
    """What a conversation's runs saved, as JSON. Reading it needs no LangGraph."""

    def __init__(self, saved: Iterable[ev.StateSaved | None]) -> None:
        self._states = {run: each.state for each in saved if each and (run := _run_of(each))}

    def checkpoints(self, run: str | None) -> dict[str, Any]:
        states, deltas = dict(self._states), []
        while run:
            state = states.pop(run)
            deltas.append(state["delta"])
            run = state["base"]
        checkpoints: dict[str, Any] = {}
        for delta in reversed(deltas):
            checkpoints = applied(checkpoints, delta)
        return checkpoints

    def values(self, run: str | None) -> dict[str, Any]:
        return _values(self.checkpoints(run))


class Thread:
    """One run's checkpointer, filled from the log.

    A paused checkpoint is thus always resumed from a fresh copy. LangGraph would replay the
    earlier decision on one that it has resumed before.

    Attributes:
        start: The run whose state this one starts from, and `start_values` that state as JSON.
        loaded: The checkpoints that a resume starts from, as LangGraph's tuples.
    """

    def __init__(self, request: Request, codec: TypedJson) -> None:
        from langgraph.checkpoint.memory import InMemorySaver

        self.saver = InMemorySaver(serde=_InPlace())
        self._request, self._codec = request, codec
        self._seen: dict[str, Mapping[str, Any]] = {}
        states = SavedStates(turn.backend_state for turn in (*request.earlier, request.turn))
        earlier = request.turns_to_send[:-1]
        saved = [turn.backend_state for turn in earlier]
        finished = [n for n, each in enumerate(saved) if _run_of(each) and _is_finished(each)]
        self._base = next(filter(None, map(_run_of, reversed(saved))), None)
        self._missed = earlier[finished[-1] + 1 :] if finished else earlier
        self._is_new = not finished
        if request.decided:
            paused = request.turn.backend_state
            self._base, self.start = dig(paused and paused.state, "base"), _run_of(paused)
        else:
            self.start = self._base
        self._before = states.checkpoints(self._base)
        checkpoints = self._before if self.start == self._base else states.checkpoints(self.start)
        self.start_values = _values(checkpoints)
        if not request.decided and checkpoints:
            last = _run_of(saved[finished[-1]]) if finished else None
            if last != self._base:
                checkpoints = _settled(checkpoints, states.checkpoints(last))
        for namespace in sorted(checkpoints):
            self._load(namespace, checkpoints[namespace])
        self.messages, codec.history = codec.history, []
        self.loaded = [self._latest(name) for name in sorted(checkpoints) if request.decided]

    def config(self, namespace: str = ROOT) -> dict[str, Any]:
        return {"configurable": {"thread_id": self._request.session_id, "checkpoint_ns": namespace}}

    def new_messages(self) -> list[dict[str, Any]]:
        """The prompt, after what the state lacks: `history=`, and turns that saved no ending."""
        request = self._request
        rest = dataclasses.replace(
            request,
            earlier=[_as_said(turn) for turn in self._missed],
            instructions=request.instructions if self._is_new and request.system_messages else (),
            options=request.options | {"send_history": True},
        )
        return [{"content": ""} | message for message in chat_messages(rest, graph_part)]

    def note(self, namespace: str, values: Any) -> None:
        """A checkpoint's values as the graph streamed them."""
        self._seen[namespace] = copied(values, 2) if isinstance(values, dict) else {}

    def saved(
        self, *, is_finished: bool, is_paused: bool = False, held: Sequence[Any] = ()
    ) -> ev.StateSaved:
        root = self._latest(ROOT)
        checkpoints = {}
        for namespace in sorted(self._seen):
            latest = self._latest(namespace)
            is_current = latest and dig(latest.metadata, "parents", ROOT) == root.checkpoint["id"]
            if latest and (_lasts(namespace) or (is_paused and is_current)):
                checkpoints[namespace] = self._dumped(namespace, latest, is_paused=is_paused)
        self._codec.history = []
        state = {"graph_run": self._request.run.id, "base": self._base, "finished": is_finished}
        delta = delta_between(self._before, checkpoints)
        return ev.StateSaved({**state, "delta": delta} | ({"held": list(held)} if held else {}))

    def _latest(self, namespace: str) -> Any:
        return self.saver.get_tuple(self.config(namespace))

    def _dumped(self, namespace: str, latest: Any, *, is_paused: bool) -> dict[str, Any]:
        values, dump = latest.checkpoint["channel_values"], self._codec.dump
        for name, value in self._seen[namespace].items():
            # Of a delta or transcript channel, a checkpoint has nothing or only a pointer.
            is_partial = type(values.get(name)).__module__.startswith("langgraph.checkpoint")
            if is_partial or (name not in values and name in latest.checkpoint["channel_versions"]):
                values[name] = value
        dumped = {name: dump(value) for name, value in values.items()}
        if namespace == ROOT and isinstance(values.get("messages"), list):
            self._codec.history = values["messages"]  # Subgraphs and pending tasks repeat them.
        checkpoint = {k: v for k, v in latest.checkpoint.items() if k != "channel_values"}
        metadata = {k: latest.metadata.get(k) for k in ("source", "step", "parents")}
        return {
            # As one text, since nearly all of it changes in every run.
            "position": json.dumps([checkpoint, metadata], separators=(",", ":")),
            "values": dumped,
            "writes": [dump(list(write)) for write in latest.pending_writes if is_paused],
        }

    def _load(self, namespace: str, data: dict[str, Any]) -> None:
        values, (checkpoint, metadata) = {}, json.loads(data["position"])
        names = sorted(data["values"], key=lambda name: name != "messages")
        for name in names:
            values[name] = self._codec.load(data["values"][name])
            if lost := self._codec.lost:
                _log.warning("The state's %r held %s, which is None from here on.", name, lost[0])
                lost.clear()
            if (namespace, name) == (ROOT, "messages") and isinstance(values.get(name), list):
                self._codec.history = values[name]
        checkpoint["channel_values"], versions = values, checkpoint["channel_versions"]
        config = self.saver.put(self.config(namespace), checkpoint, metadata, versions)
        by_task: dict[str, list[Any]] = {}
        for task, channel, value in data["writes"]:
            writes = by_task.setdefault(task, [])
            writes.append((channel, self._codec.load(value)))
        for task, writes in by_task.items():
            self.saver.put_writes(config, writes, task)
        self._seen[namespace] = {}


class _InPlace:
    """A checkpointer's serialiser that keeps the objects, so that a state may hold anything."""

    def dumps_typed(self, value: Any) -> tuple[str, Any]:
        return "object", copied(value, 3)

    def loads_typed(self, data: tuple[str, Any]) -> Any:
        return copied(data[1], 3)


def _run_of(saved: ev.StateSaved | None) -> str | None:
    """None if another backend saved it."""
    return text_at(saved and saved.state, "graph_run")


def _is_finished(saved: ev.StateSaved | None) -> bool:
    return bool(saved and saved.state["finished"])


def _values(checkpoints: dict[str, Any]) -> dict[str, Any]:
    return dig(checkpoints, ROOT, "values") or {}


def _lasts(namespace: str) -> bool:
    """Whether it outlives a turn: the root, or a subgraph compiled with `checkpointer=True`."""
    return ":" not in namespace


def _settled(unfinished: dict[str, Any], finished: dict[str, Any]) -> dict[str, Any]:
    """A turn that was cut short keeps its values, but its messages may have unanswered calls."""
    if ROOT not in unfinished:
        return finished
    values = _values(unfinished) | {"messages": _values(finished).get("messages", [])}
    values = {name: value for name, value in values.items() if not _is_routing(name)}
    return finished | {ROOT: unfinished[ROOT] | {"values": values, "writes": []}}


def _is_routing(channel: str) -> bool:
    """A node's name can hold no colon, so LangGraph marks its own channels with one."""
    return ":" in channel or channel.startswith("__")


def _as_said(turn: TurnState) -> TurnState:
    """A breakpoint is no part of a history, and a question's result is its answer."""

    def answered(part: Part) -> Part:
        if isinstance(part, Call) and isinstance(part.decision, Respond) and not part.returned:
            return replace(part, output=part.decision.message, returned=True)
        return part

    parts = [p for p in turn.parts if not (isinstance(p, Call) and wire_of(p, "breakpoint"))]
    return replace(turn, parts=tuple(map(answered, parts)))
