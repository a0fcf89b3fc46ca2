"""The optional routes that an app generated from a template has for its own chat page."""

from __future__ import annotations

from typing import Any

from ...conversation import events as ev
from ...conversation import file_events
from ...conversation.errors import RequestError
from ...transport.http import Http
from ...transport.json_access import dig, items, text_at
from ...transport.run_context import RunContext
from ..formats.message_events import prompt_in
from ..formats.responses_reader import ResponsesReader
from .reader import InvocationsReader
from .request_input import routing_header

_MAY_WAIT = (
    "This call has no result, and the server does not say why: it may wait for a decision, or "
    "its tool may be running. A decision changes nothing unless it waits."
)


def ui_config(http: Http) -> Any:
    return _optional(http, "/api/ui/config", "probe")


def model_names(http: Http, config: Any) -> list[str]:
    listed = _optional(http, "/api/demo/models", "probe") if config else None
    names = items(listed, "available") or items(config, "models", "available")
    return [name for name in names if isinstance(name, str)]


def recall(http: Http, session_id: str, context: RunContext) -> list[ev.Event]:
    return events_in(session_items(http, session_id, context))


def session_items(http: Http, session_id: str, context: RunContext) -> Any:
    return _optional(http, "/api/demo/session/items", session_id, context)


def events_in(held: Any) -> list[ev.Event]:
    """The conversation that the server holds, waiting calls included."""
    turns: list[tuple[Any, list[Any]]] = []
    for item in (dig(entry, "data") for entry in items(held, "session_items")):
        role = text_at(item, "role") or text_at(item, "type")
        if role in ("user", "human"):
            turns.append((item.get("content"), []))
        elif turns and role not in ("system", "developer"):
            turns[-1][1].append(item)
    events: list[ev.Event] = []
    for number, (prompt, said) in enumerate(turns):
        is_last = number == len(turns) - 1
        interrupts = [i for i in items(held, "interrupts") if is_last and isinstance(i, dict)]
        content = _read(said + [i | {"type": "interrupt"} for i in interrupts], f"turn-{number}")
        if is_last and any(text_at(item, "type") == "function_call" for item in said):
            content += _unanswered(content)
        events += [
            *file_events.asked(*prompt_in(prompt), source="server"),
            *content,
            _ending(content),
        ]
    return events


def _ending(content: list[ev.Event]) -> ev.Ended:
    """The server keeps no status, so only a last answer shows that a turn has completed."""
    if any(isinstance(event, ev.ApprovalRequested) for event in content):
        return ev.Ended("interrupted")
    answers = ev.TextDone | ev.FileProduced
    steps = [e for e in content if isinstance(e, answers | ev.ToolCalled | ev.ToolReturned)]
    is_answered = bool(steps) and isinstance(steps[-1], answers)
    return ev.Ended("completed") if is_answered else ev.Ended("stopped", elsewhere=True)


def _read(said: list[Any], run_id: str) -> list[ev.Event]:
    """The LangGraph template stores messages, and the OpenAI one Responses items."""
    messages, responses = InvocationsReader([], run_id), ResponsesReader()
    events: list[ev.Output] = []
    for item in said:
        is_message = text_at(item, "type") in ("ai", "tool", "interrupt")
        events += (messages if is_message else responses).item(item)
    events += [*messages.flush(), *responses.flush()]
    return [event for event in events if not isinstance(event, ev.Signal)]


def _unanswered(events: list[ev.Event]) -> list[ev.Event]:
    """The OpenAI template lists no interrupts: its waiting calls are those without a result."""
    answered = {event.id for event in events if isinstance(event, ev.ToolReturned)}
    return [
        ev.ApprovalRequested(
            e.id, e.name, e.arguments, ("approve", "reject"), _MAY_WAIT, wire={"call_id": e.id}
        )
        for e in events
        if isinstance(e, ev.ToolCalled) and e.id not in answered
    ]


def _optional(http: Http, path: str, session_id: str, context: RunContext | None = None) -> Any:
    """Empty if the server has no such route, and None if the route failed."""
    params, headers = {"session_id": session_id}, routing_header(session_id)
    try:
        return http.get(path, context, params=params, headers=headers)
    except RequestError as error:
        # Taking a gateway's hiccup for an empty conversation would hide its waiting calls.
        if error.status in (None, 429, 502, 504) or error.server_down:
            raise
        return None if error.transient else {}
