"""Answers the page's questions about a session. These run on threads of their own."""

from __future__ import annotations

from typing import Any

from ..conversation.display import call_state
from ..conversation.errors import UsageError
from ..conversation.parts import ToolCall, as_text
from ..session.workbench import inspector
from . import requests as rq
from .call_view import call_view
from .pane import Pane


def answer(query: rq.PaneQuery, pane: Pane) -> Any:
    engine, turns = pane.engine, pane.engine.conversation.turns
    match query:
        case rq.Call():
            turn = turns[query.turn]
            call = turn.parts[query.index]
            if not isinstance(call, ToolCall):
                raise UsageError("That call is gone, because its run was read again.")
            return call_view(call, call_state(call, turn), query.room)
        case rq.Settings():
            agent, options = engine.link.agent, engine.options
            return {
                "mode": options.mode,
                "modes": list(dict.fromkeys([*(agent.modes if agent else ()), options.mode])),
                "model": options.model or "",
                "models": list(agent.models) if agent else [],
                "customInputs": as_text(options.custom_inputs or "", indent=2),
                "sessionId": pane.session.session_id,
            }
        case rq.Timeline():
            return engine.tracer.waterfall(turns[query.turn])
        case rq.Span():
            return engine.tracer.span(turns[query.turn], query.run, query.span)
        case rq.Inspect():
            return inspector.inspect(engine, turns[query.turn])
        case rq.Events():
            return inspector.events(engine, turns[query.turn], query.run, query.start)
        case rq.Export():
            return pane.session.to_html() if query.format == "html" else pane.session.to_markdown()
    raise UsageError("This page is newer than the kernel's agentwidget. Run the cell again.")
