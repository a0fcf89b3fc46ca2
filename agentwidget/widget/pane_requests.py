"""Carries out the page's commands on a session, and answers its queries about one."""

from __future__ import annotations

from msgspec import UNSET
from msgspec.structs import asdict

from ..conversation.decisions import Approve, Decision, Reject, Respond
from ..conversation.errors import UsageError
from ..conversation.parts import Call, as_text
from ..render.display import call_state
from ..session import fetching
from ..session.controller import Controller
from . import requests as rq
from .call_view import call_view, edit_of, typed_json
from .pane import Pane
from .protocol import HeldConversation, SettingsView

_RUNS_THE_TOOL = ("approve", "edit")


def carry_out(command: rq.PaneCommand, controller: Controller) -> None:
    """It never waits for the agent."""
    _require_turn(command, controller)
    match command:
        case rq.Connect():
            controller.open()
        case rq.Stop() if (job := controller.job) and job.turn == command.turn:
            controller.stop(job)
        case rq.Retry():
            controller.retry(command.turn)
        case rq.Rejoin():
            controller.rejoin(command.turn)
        case rq.Decide():
            _decide(command.choices, controller)
        case rq.Undo():
            controller.undo(command.key)
        case rq.Revoke():
            controller.revoke(command.name)
        case rq.Rate():
            given = {name: v for name, v in asdict(command).items() if v is not UNSET}
            del given["id"], given["pane"]
            controller.traces.rate(**given)
        case rq.Configure():
            _configure(command, controller)


def answer(query: rq.PaneQuery, pane: Pane) -> object:
    """It may be slow, so it runs on a thread of its own."""
    from ..workbench import inspector, pytest_file  # Most chats never need them.

    controller = pane.controller
    _require_turn(query, controller)
    match query:
        case rq.Call():
            turn = controller.turn(query.turn)
            if (call := turn.calls.get(query.key)) is None:
                raise UsageError("That call is gone, because its run was read again.")
            return call_view(call, call_state(call, turn), query.room)
        case rq.TableQuery():
            from .table_requests import answer_about_table

            return answer_about_table(query, pane)
        case rq.Fetch():
            fetching.fetch_result(controller, query.turn, query.key)
            return None
        case rq.Held():
            held = fetching.held_conversations(controller)
            return [HeldConversation(c.session_id, c.title, c.began) for c in held]
        case rq.Reopen():
            fetching.reopen(controller, query.session_id)
            return None
        case rq.Settings():
            now = controller.snapshot()
            agent, options, mark = now.agent, now.options, controller.secrets.mark
            is_model = (agent and agent.is_model) or options["system"] or options["parameters"]
            return SettingsView(
                mode=options["mode"],
                modes=list(dict.fromkeys([*(agent.modes if agent else ()), options["mode"]])),
                model=options["model"] or "",
                models=list(agent.models) if agent else [],
                system=mark(options["system"] or "") if is_model else None,
                parameters=as_text(mark(options["parameters"] or ""), indent=2)
                if is_model
                else None,
                custom_inputs=as_text(mark(options["custom_inputs"] or ""), indent=2),
                session_id=now.header.session_id,
            )
        case rq.Timeline():
            return controller.traces.timeline(query.turn)
        case rq.Span():
            return controller.traces.span(query.turn, query.run, query.span)
        case rq.Inspect():
            return inspector.inspect(controller, query.turn)
        case rq.Events():
            return inspector.events(controller, query.turn, query.run, query.start)
        case rq.Export(format="test"):
            return pytest_file.exported_test(pane.session)
        case rq.Export(format="html"):
            return pane.session.to_html()
        case rq.Export():
            return pane.session.to_markdown()
    raise UsageError("This page is newer than the kernel's agentwidget. Run the cell again.")


def _require_turn(request: rq.PaneCommand | rq.PaneQuery, controller: Controller) -> None:
    index = getattr(request, "turn", None)
    if index is not None and index >= len(controller.snapshot().conversation.turns):
        raise UsageError("This conversation has no such turn. Reload the page.")


def _configure(command: rq.Configure, controller: Controller) -> None:
    changes = {"mode": command.mode, "model": command.model.strip() or None}
    if command.system is not None:
        changes["system"] = command.system if command.system.strip() else None
    for name in ("parameters", "custom_inputs"):
        if (text := getattr(command, name)) is not None:
            changes[name] = typed_json(text if text.strip() else "null", name)
    try:
        changes = controller.secrets.reveal(changes)
    except RecursionError:
        raise UsageError("That JSON is nested too deeply. Flatten it.") from None
    controller.configure(**changes)


def _decide(choices: list[rq.Choice], controller: Controller) -> None:
    pending = {call.key: call for call in controller.snapshot().conversation.pending}
    if any(choice.key not in pending for choice in choices):
        raise UsageError("That call has been decided already, so this click changed nothing.")
    decisions = {choice.key: _decision(pending[choice.key], choice) for choice in choices}
    always = [pending[c.key].name for c in choices if c.always and c.decision in _RUNS_THE_TOOL]
    revisions = {c.key: c.revision for c in choices if c.revision is not None}
    controller.decide(decisions, "widget", always, revisions=revisions)


def _decision(call: Call, choice: rq.Choice) -> Decision:
    match choice.decision:
        case "approve":
            return Approve()
        case "edit":
            return edit_of(call, choice.edits)
        case "reject":
            return Reject(choice.text.strip() or None)
        case "respond":
            return Respond(typed_json(choice.text, "The answer") if choice.as_json else choice.text)
