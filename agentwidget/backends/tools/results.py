"""Turns whatever a tool returns into JSON, which the model, the page and a file can all take."""

from __future__ import annotations

import contextlib
import json
from typing import Any

import msgspec

from ...conversation.parts import joined
from ...conversation.plain_json import plain_str

_TO_PLAIN = ("model_dump", "to_dicts", "to_pylist", "tolist", "as_dict")
"""The methods of pydantic, Polars, Arrow, numpy and databricks-sdk."""


def plain_result(value: Any) -> Any:
    """The value as JSON. What has no form there is given as its `str`."""
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"{len(value)} bytes of binary data, which cannot be shown."
    if not isinstance(value, str):
        with contextlib.suppress(Exception):
            return json.loads(msgspec.json.encode(value, enc_hook=_plain))
    return joined([plain_str(value) if isinstance(value, str) else str(value)])


def _plain(value: Any) -> Any:
    if type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "to_json"):
        has_labels = any(value.index.names) or value.index.dtype.kind != "i"
        table = value.reset_index() if has_labels else value
        return json.loads(
            table.to_json(
                orient="records", date_format="iso", double_precision=15, default_handler=str
            )
        )
    method = next((name for name in _TO_PLAIN if hasattr(type(value), name)), None)
    return getattr(value, method)() if method else str(value)
