"""What was sent and what came back in a turn, as plain data of a bounded size."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from ...conversation.errors import UsageError
from ...conversation.exchange import KEPT_TURNS, Exchange
from ...conversation.run_log import Timed, by_run
from ...conversation.turn import Run, Turn
from ...workspace.targets import Target
from ..clips import clip, optional_clip, shortened
from .snippets import Call, how_to_sign_in, snippets

if TYPE_CHECKING:
    from ..engine import Engine

# Characters that a turn's runs share for each purpose.
_EVENTS_ROOM = 400_000
_REQUEST_ROOM = 200_000
_LONGEST_EVENT = 20_000
_PER_EVENT = 100
_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(r"token$|secret|passw|api_?-?key|authorization|credential", re.IGNORECASE)


def inspect(engine: Engine, turn: Turn) -> dict[str, Any]:
    """Each run's request, snippets and first page of events."""
    share = max(1, len(turn.runs))
    logged = by_run(list(engine.conversation.log), turn.index)
    runs, all_secrets = [], set()
    for number, (run, entries) in enumerate(zip(turn.runs, logged, strict=False)):
        secrets = _secrets(engine, run)
        all_secrets |= secrets
        lines = _lines(run, entries)
        runs.append(
            {
                "run": number,
                **_request(engine, run, secrets, _REQUEST_ROOM // share),
                "source": "wire" if run.exchanges else "log",
                "total": len(lines),
                "events": list(_page(run, lines, secrets, _EVENTS_ROOM // share)),
            }
        )
    custom_outputs = _without(all_secrets, turn.custom_outputs)
    unknown_events = _without(all_secrets, turn.unknown_events) or None
    return {
        "custom_outputs": optional_clip(custom_outputs, _REQUEST_ROOM // 2),
        "unknown_events": optional_clip(unknown_events, _REQUEST_ROOM // 2),
        "runs": runs,
    }


def events(engine: Engine, turn: Turn, run: int, start: int) -> list[dict[str, Any]]:
    """The page of a run's events that begins at `start`."""
    logged = by_run(list(engine.conversation.log), turn.index)
    if run not in range(len(logged)) or start < 0:
        raise UsageError("The turn has no such run or event. Open the inspector again.")
    chosen = turn.runs[run]
    lines = _lines(chosen, logged[run])[start:]
    return list(_page(chosen, lines, _secrets(engine, chosen), _EVENTS_ROOM))


def _lines(run: Run, entries: list[Timed]) -> list[tuple[float, Any]]:
    """What crossed the wire; failing that, the typed events."""
    lines: list[tuple[float, Any]] = []
    for exchange in list(run.exchanges):
        outcome = exchange.status or "no answer"
        lines.append((exchange.sent_at, f"{exchange.method} {exchange.url} -> {outcome}"))
        lines += exchange.frames
        if exchange.left_out:
            lines.append((lines[-1][0], f"{exchange.left_out:,} more were too large to keep."))
    return lines or list(entries)


def _page(
    run: Run, lines: list[tuple[float, Any]], secrets: set[str], room: int
) -> Iterator[dict[str, Any]]:
    for at, line in lines:
        if not isinstance(line, str):
            line = json.dumps(msgspec.to_builtins(line), ensure_ascii=False)
        shown = clip(_without(secrets, line), min(room, _LONGEST_EVENT) if room > 0 else 0)
        yield {"at": round(at - run.started_at, 3), **shown}
        room -= len(shown["text"]) + _PER_EVENT
        if room < _LONGEST_EVENT:  # So that no event is cut merely for being last on its page.
            return


def _request(engine: Engine, run: Run, secrets: set[str], room: int) -> dict[str, Any]:
    exchange = next((e for e in run.exchanges if isinstance(e.body, dict)), None)
    if exchange is None:
        note = (
            "There is no HTTP request to show: the agent is in this kernel, the turn comes from "
            f"a file or was never sent, or it is over {KEPT_TURNS} turns old."
        )
        return {"request": None, "snippets": [], "note": note}
    call = _call(engine, exchange, _without(secrets, exchange.body))
    request = {
        "method": exchange.method,
        "url": shortened(call.url, _LONGEST_EVENT),
        "headers": call.headers,
        "body": clip(call.body, room),
    }
    if len(json.dumps(call.body, ensure_ascii=False)) > room:
        note = "The request is too large to copy as code. `turn.runs[0].exchanges` holds it."
        return {"request": request, "snippets": [], "note": note}
    target = engine.link.target
    notes = [
        how_to_sign_in(call),
        secrets and f"Put your secrets back in place of {_HIDDEN}.",
        isinstance(target, Target) and target.params and "Add your URL's query; it is left out.",
        "With this id the server returns the stored run; a new UUID starts another."
        if "id" in call.body
        else "Sending this runs the agent, and its tools, again.",
    ]
    note = " ".join(note for note in notes if isinstance(note, str))
    return {"request": request, "snippets": snippets(call), "note": note}


def _call(engine: Engine, exchange: Exchange, body: dict[str, Any]) -> Call:
    target, agent, options = engine.link.target, engine.link.agent, engine.options
    app = endpoint = None
    own_headers = list(options.headers or ())
    if isinstance(target, Target):
        own_headers += [name for name in target.headers if name not in own_headers]
        if agent and (target.kind != "url" or agent.links):  # The workspace knows it by name.
            is_endpoint = "/serving-endpoints/" in exchange.url
            app, endpoint = (None, agent.name) if is_endpoint else (agent.name, None)
    profile = options.profile or (options.workspace.config.profile if options.workspace else None)
    return Call(exchange.url, dict(exchange.headers), body, app, endpoint, profile, own_headers)


def _secrets(engine: Engine, run: Run) -> set[str]:
    """Values that the request passes under a name such as "api_key" or "access_token"."""
    found = set()
    level = [engine.options.custom_inputs, *(exchange.body for exchange in run.exchanges)]
    for value in level:
        if isinstance(value, dict):
            for name, item in value.items():
                if isinstance(item, str) and len(item) >= 8 and _SECRET_NAME.search(str(name)):
                    found.add(item)
            level += value.values()
        elif isinstance(value, list):
            level += value
    return found


def _without(secrets: set[str], value: Any) -> Any:
    if not secrets:
        return value
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, _HIDDEN).replace(json.dumps(secret)[1:-1], _HIDDEN)
    elif isinstance(value, dict):
        return {name: _without(secrets, item) for name, item in value.items()}
    elif isinstance(value, list):
        return [_without(secrets, item) for item in value]
    return value
