"""What was sent and what came back in a turn, as plain data of a bounded size."""

from __future__ import annotations

import bisect
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from ..conversation.errors import UsageError
from ..conversation.run_log import Timed, by_run
from ..conversation.secrets import HIDDEN, Secrets
from ..render.truncate import Clip, clip, optional_clip, shortened
from ..session.controller import Controller
from ..transport.exchange import KEPT_TURNS, Exchange
from ..workspace.targets import Target
from .elision import elided
from .graph_steps import GraphStep, graph_steps
from .snippets import HttpCall, Snippet, how_to_sign_in, snippets

# Characters that a turn's runs share for each purpose.
_EVENTS_ROOM = 400_000
_REQUEST_ROOM = 200_000
_LONGEST_EVENT = 20_000
_TEXT_FIELD = re.compile(r'"(\w+)":\s*"([^"\\]*(?:\\.[^"\\]*)*)"')
_PER_EVENT = 100


class RawEvent(Clip):
    """What arrived, and how many seconds into the run."""

    at: float


class SentRequest(Struct):
    """An HTTP request, without its credentials."""

    method: str
    url: str
    headers: dict[str, str]
    body: Clip


class RunInspection(Struct):
    """A run's request, and the first page of its `total` events, and a graph's last `steps`."""

    run: int
    request: SentRequest | None
    snippets: list[Snippet]
    note: str
    source: str
    total: int
    events: list[RawEvent]
    steps: list[GraphStep]


class Inspection(Struct):
    """All that the inspector shows of a turn."""

    custom_outputs: Clip | None
    unknown_events: Clip | None
    runs: list[RunInspection]


def inspect(controller: Controller, index: int) -> Inspection:
    turn, runs, all_secrets = controller.turn(index), [], Secrets()
    share = max(1, len(turn.runs))
    logged = by_run(log := controller.log(), index)
    for number, (run, entries) in enumerate(zip(turn.runs, logged, strict=False)):
        exchanges = controller.exchanges.of(index, number)
        secrets = _secrets(controller, exchanges)
        all_secrets = Secrets(all_secrets.spellings + secrets.spellings)
        lines = _lines(exchanges, entries, secrets)
        request = _request(controller, exchanges, secrets, _REQUEST_ROOM // share)
        page = list(_page(run.started_at, lines, secrets, _EVENTS_ROOM // share))
        steps = graph_steps(log, entries, secrets, _EVENTS_ROOM // share)
        source = "wire" if exchanges else "log"
        runs.append(RunInspection(number, *request, source, len(lines), page, steps))
    custom_outputs, unknown_events = (
        optional_clip(elided(all_secrets.hide(value)), _REQUEST_ROOM // 2)
        for value in (turn.custom_outputs, list(turn.unknown_events) or None)
    )
    return Inspection(custom_outputs, unknown_events, runs)


def events(controller: Controller, index: int, run: int, start: int) -> list[RawEvent]:
    """The page of a run's events that begins at `start`."""
    logged = by_run(controller.log(), index)
    if run not in range(len(logged)) or start < 0:
        raise UsageError("The turn has no such run or event. Open the inspector again.")
    exchanges = controller.exchanges.of(index, run)
    secrets = _secrets(controller, exchanges)
    lines = _lines(exchanges, logged[run], secrets)[start:]
    return list(_page(controller.turn(index).runs[run].started_at, lines, secrets, _EVENTS_ROOM))


def _lines(
    exchanges: list[Exchange], entries: list[Timed], secrets: Secrets
) -> list[tuple[float, Any]]:
    """What crossed the wire; failing that, the typed events."""
    lines: list[tuple[float, Any]] = []
    for exchange in exchanges:
        outcome = exchange.status or "no answer"
        lines.append((exchange.sent_at, f"{exchange.method} {exchange.url} -> {outcome}"))
        lines += _without_split(secrets, exchange.frames)
        if exchange.left_out:
            lines.append((lines[-1][0], f"{exchange.left_out:,} more were too large to keep."))
    return lines or list(entries)


def _page(
    began: float, lines: list[tuple[float, Any]], secrets: Secrets, room: int
) -> Iterator[RawEvent]:
    for at, line in lines:
        if not isinstance(line, str):
            line = json.dumps(msgspec.to_builtins(line), ensure_ascii=False)
        shown = clip(elided(secrets.hide(line)), min(room, _LONGEST_EVENT) if room > 0 else 0)
        yield RawEvent(shown.text, shown.cut, round(at - began, 3))
        room -= len(shown.text) + _PER_EVENT
        if room < _LONGEST_EVENT:  # So that no event is cut merely for being last on its page.
            return


def _request(
    controller: Controller, exchanges: list[Exchange], secrets: Secrets, room: int
) -> tuple[SentRequest | None, list[Snippet], str]:
    """The request, its snippets, and a note on them."""
    exchange = next((e for e in exchanges if isinstance(e.body, dict)), None)
    if exchange is None:
        note = (
            "There is no HTTP request to show: the agent is in this kernel, the turn comes from "
            f"a file or was never sent, or it is over {KEPT_TURNS} turns old."
        )
        return None, [], note
    body = secrets.hide(exchange.body)
    short = elided(body)
    lacks_files = short != body and _length(body) > room
    call = _call(controller, exchange, short if lacks_files else body)
    url = shortened(call.url, _LONGEST_EVENT)
    request = SentRequest(exchange.method, url, call.headers, clip(short, room))
    if _length(call.body) > room:
        return request, [], "The request is too large to copy as code."
    target = controller.address.target
    notes = [
        how_to_sign_in(call),
        body != exchange.body and f"Put your secrets back in place of {HIDDEN}.",
        lacks_files and "The files are too large to copy. Put each one's whole base64 back first.",
        isinstance(target, Target) and target.params and "Add your URL's query; it is left out.",
        "With this id the server returns the stored run; a new UUID starts another."
        if "id" in call.body
        else "Sending this runs the agent, and its tools, again.",
    ]
    return request, snippets(call), " ".join(note for note in notes if isinstance(note, str))


def _length(body: Any) -> int:
    return len(json.dumps(body, ensure_ascii=False))


def _call(controller: Controller, exchange: Exchange, body: dict[str, Any]) -> HttpCall:
    target, now = controller.address.target, controller.snapshot()
    agent, options = now.agent, now.options
    client, own_headers = options["workspace"], list(options["headers"] or ())
    profile = options["profile"] or (client.config.profile if client else None)
    call = HttpCall(exchange.url, dict(exchange.headers), body, profile=profile)
    if not isinstance(target, Target):
        return replace(call, own_headers=own_headers)
    own_headers += [name for name in target.headers if name not in own_headers]
    # The workspace knows it by name.
    in_workspace = target.kind != "url" or bool(agent and agent.links)
    call = replace(call, own_headers=own_headers, in_workspace=in_workspace)
    before, serving, _ = urlsplit(exchange.url).path.partition("/serving-endpoints/")
    if not (agent and call.is_signed_in):
        return call
    if serving and before:
        return replace(call, own_headers=["Authorization"], is_route_optimized=True)
    if serving:  # On a shared route, the model may have been changed since.
        return replace(call, endpoint=body["model"] if target.kind == "shared" else agent.name)
    return replace(call, app=agent.name) if "Open app" in agent.links else call


def _secrets(controller: Controller, exchanges: list[Exchange]) -> Secrets:
    """The session's secrets, and those that a raw input has under a name such as "api_key"."""
    secrets = Secrets(controller.secrets.spellings)
    secrets.learn([exchange.body for exchange in exchanges])
    return secrets


def _without_split(secrets: Secrets, frames: list[tuple[float, str]]) -> list[tuple[float, str]]:
    """Hides the pieces of a secret that came bit by bit, in one field of several events."""
    by_name: dict[str, list[tuple[int, re.Match[str]]]] = defaultdict(list)
    for number, (_, text) in enumerate(frames if secrets.spellings else ()):
        for field in _TEXT_FIELD.finditer(text):
            by_name[field[1]].append((number, field))
    pieces = set()
    for fields in by_name.values():
        ends = list(itertools.accumulate(len(field[2]) for _, field in fields))
        for start, end in secrets.spans_in("".join(field[2] for _, field in fields)):
            first, last = bisect.bisect_right(ends, start), bisect.bisect_left(ends, end)
            if first < last:
                pieces |= {(number, *field.span(2)) for number, field in fields[first : last + 1]}
    frames = list(frames)
    for number, start, end in sorted(pieces, reverse=True):
        at, text = frames[number]
        frames[number] = at, text[:start] + HIDDEN + text[end:]
    return frames
