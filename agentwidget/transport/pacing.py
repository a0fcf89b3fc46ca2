"""The clock of a widget's updates. Waking a thread for each token costs more than the token."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from .run_context import RunContext

if TYPE_CHECKING:
    import httpx

FRAME_S = 1 / 27
"""A page is sent one update in each frame. Every thread counts frames from the same zero.

Most of streaming's CPU is Jupyter's cost for each message, and most of its delay is this wait.
"""
_TRICKLE_BYTES = 16_000
"""After a larger read, waiting would hold the server back."""


def until_next_frame() -> float:
    return FRAME_S - time.monotonic() % FRAME_S


def let_gather(context: RunContext, response: httpx.Response, size: int) -> None:
    """Call it once what the last read gave, `size` bytes, has been passed on."""
    if not context.may_wait_for_frame or size >= _TRICKLE_BYTES:
        return
    if not _may_have_more(response.extensions.get("network_stream")):
        time.sleep(until_next_frame())


def _may_have_more(stream: Any) -> bool:
    """Over TLS a read gives one record, often one event, however many have arrived.

    Within a proxy's TLS they wait in memory, where nothing shows them. A mock has no stream.
    """
    import ssl

    is_hidden = stream is None or isinstance(stream.get_extra_info("ssl_object"), ssl.SSLObject)
    return bool(is_hidden or stream.get_extra_info("is_readable"))
