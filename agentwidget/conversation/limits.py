"""How much an agent may send and be sent. The limits keep memory bounded."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import astuple

from .errors import RunFailed, UsageError
from .events import Output, TextDelta

MB = 1_000_000
EVENT_BYTES = 100 * MB
TURN_BYTES = 250 * MB
FILE_BYTES = 25 * MB
"""The size of a file that is sent to an agent."""
PROMPT_FILE_BYTES = 75 * MB
"""The size of one prompt's files together."""
NESTING = 100
EVENT_OVERHEAD = 200
"""What each event counts towards a turn's size, on top of its content."""

_ADVICE = "Have the agent return less, or a link to the data."


def event_too_large() -> RunFailed:
    return RunFailed(f"The agent sent one event of over {EVENT_BYTES // MB} MB. {_ADVICE}")


def turn_too_large() -> RunFailed:
    return RunFailed(f"The agent sent over {TURN_BYTES // MB} MB in one turn. {_ADVICE}")


def too_deep() -> RunFailed:
    return RunFailed(
        f"The agent sent JSON nested more than {NESTING} levels deep. Have it flatten the data."
    )


def require_file_fits(name: str, size: int) -> None:
    if size > FILE_BYTES:
        raise UsageError(
            f"{name} is too large: it has {_megabytes(size)}, and the limit is "
            f"{FILE_BYTES // MB} MB a file. Attach a part of it."
        )


def require_files_fit(total: int) -> None:
    if total > PROMPT_FILE_BYTES:
        raise UsageError(
            f"The files are too large together: they have {_megabytes(total)}, and the limit is "
            f"{PROMPT_FILE_BYTES // MB} MB a prompt. Send some with another prompt."
        )


def _megabytes(size: int) -> str:
    """Rounded up, so that what is over a limit never reads as the limit."""
    return f"{math.ceil(size * 10 / MB) / 10:,.1f} MB"


def weigh(event: Output) -> int:
    """The event's rough size in bytes. Raises if its data is nested too deeply."""
    if type(event) is TextDelta:
        return EVENT_OVERHEAD + len(event.text)
    size = EVENT_OVERHEAD
    level: Sequence[Any] = astuple(event)
    for _ in range(NESTING + 1):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str | bytes):
                size += len(value)
                continue
            size += 8
            if isinstance(value, dict):
                below += value
                below += value.values()
            elif isinstance(value, list):
                below += value
        if size > EVENT_BYTES:
            raise event_too_large()
        if not below:
            return size
        level = below
    raise too_deep()
