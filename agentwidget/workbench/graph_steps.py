"""A graph's state after each step of a run, as the inspector shows it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from ..backends.formats.graph_checkpoints import SavedStates
from ..backends.formats.typed_json import untyped
from ..conversation import events as ev
from ..conversation.json_delta import applied
from ..conversation.run_log import Timed
from ..conversation.secrets import Secrets
from ..render.truncate import Clip, clip, shortened
from .elision import elided

_MOST_STEPS = 200
_LONGEST_STATE = 50_000
_LONGEST_LABEL = 200


class GraphStep(Struct):
    """The nodes that ran, in the subgraph `agent` if any, the keys `changed`, and the state."""

    number: int
    name: str
    agent: str | None
    changed: str
    state: Clip


def graph_steps(
    log: Iterable[ev.Entry], run: list[Timed], secrets: Secrets, room: int
) -> list[GraphStep]:
    """The run's latest steps, in about `room` characters."""
    steps = [event for _, event in run if type(event) is ev.Stepped]
    if not steps:
        return []
    saved = SavedStates(event for _, _, event in log if type(event) is ev.StateSaved)
    longest, shown = min(_LONGEST_STATE, room // min(len(steps), _MOST_STEPS)), []
    try:
        states = {"": elided(secrets.hide(saved.values(steps[0].base)))}
        for number, step in enumerate(steps, 1):
            before = states.get(step.graph, states[""])
            states[step.graph] = state = applied(before, elided(secrets.hide(step.changes)))
            if number > len(steps) - _MOST_STEPS:
                changed = ", ".join(step.changes["keys"]) if step.nodes else "input"
                name = shortened(", ".join(step.nodes) or "start", _LONGEST_LABEL)
                fitted = _fitted(secrets.hide(untyped(state)), longest)
                shown.append(
                    GraphStep(number, name, step.agent, shortened(changed, _LONGEST_LABEL), fitted)
                )
    except (LookupError, TypeError, AttributeError, ValueError):
        pass  # The file is damaged, and the run's events are still worth showing.
    return shown


def _fitted(state: dict[str, Any], longest: int) -> Clip:
    """The state in `longest` characters. Its messages come last, and the oldest give way."""
    messages = state.get("messages")
    if not isinstance(messages, list):
        return clip(state, longest)
    others = {key: value for key, value in state.items() if key != "messages"}
    kept = len(messages)
    while True:
        note = [f"… {len(messages) - kept:,} earlier"] if kept < len(messages) else []
        shown = clip(others | {"messages": note + messages[len(messages) - kept :]}, longest)
        if not shown.cut or kept <= 1:
            return shown
        kept //= 2
