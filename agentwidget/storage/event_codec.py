"""An event as the JSON object that files hold."""

from __future__ import annotations

from typing import Any, get_args

import msgspec

from ..conversation.events import Event, Unrecognized

_TYPES = {kind.__struct_config__.tag for kind in get_args(Event) if kind is not Unrecognized}


def fields_of(event: Event) -> dict[str, Any]:
    return event.fields if isinstance(event, Unrecognized) else msgspec.to_builtins(event)


def event_of(fields: dict[str, Any]) -> Event:
    """A later release may add kinds of event within a format version, so those are kept."""
    if isinstance(kind := fields.get("type"), str) and kind not in _TYPES:
        return Unrecognized({k: v for k, v in fields.items() if k not in ("turn", "at")})
    event: Event = msgspec.convert(fields, Event)
    return event
