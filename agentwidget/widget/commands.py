"""Carries out the page's commands on a session. Nothing here waits for the agent."""

from __future__ import annotations

from ..conversation.decisions import Approve, Decision, Reject, Respond
from ..conversation.errors import UsageError
from ..conversation.parts import ToolCall
from ..session.engine import Engine
from . import requests as rq
from .call_view import edit_of, typed_json


def carry_out(command: rq.PaneCommand, engine: Engine) -> None:
    turns = engine.conversation.turns
    with engine.ledger.lock:
        match command:
            case rq.Connect():
                engine.open()
            case rq.Stop() if engine.conversation.active is turns[command.turn]:
                engine.stop()
            case rq.Retry():
                engine.retry(turns[command.turn])
            case rq.Rejoin():
                engine.rejoin(turns[command.turn])
            case rq.Decide():
                _decide(command.choices, engine)
            case rq.Undo():
                engine.undo(call := _call_with(command.ticket, engine))
                engine.set_always_allowed(call.name, False)
            case rq.Revoke():
                engine.set_always_allowed(command.name, False)
            case rq.Rate():
                turn = turns[command.turn]
                engine.tracer.rate(turn, command.value, command.comment, command.correction)
            case rq.Configure():
                engine.configure(
                    mode=command.mode,
                    model=command.model.strip() or None,
                    custom_inputs=typed_json(
                        command.custom_inputs.strip() or "null", "custom_inputs"
                    ),
                )


def _decide(choices: list[rq.Choice], engine: Engine) -> None:
    calls = [(_call_with(choice.ticket, engine), choice) for choice in choices]
    engine.decide([(call, _decision(call, choice)) for call, choice in calls], "widget")
    for call, choice in calls:
        if choice.always and choice.decision == "approve":
            engine.set_always_allowed(call.name, True)


def _call_with(ticket: str, engine: Engine) -> ToolCall:
    active = engine.conversation.active
    for call in active.open_calls if active else ():
        if call.ticket == ticket:
            return call
    raise UsageError("That call has been decided already, so this click changed nothing.")


def _decision(call: ToolCall, choice: rq.Choice) -> Decision:
    match choice.decision:
        case "approve":
            return Approve()
        case "edit":
            return edit_of(call, choice.edits)
        case "reject":
            return Reject(choice.text.strip() or None)
        case "respond":
            return Respond(typed_json(choice.text, "The answer") if choice.as_json else choice.text)
