"""What one row asks: its prompts, its own options and its files."""

from __future__ import annotations

import contextlib
import json
import math
import sys
import threading
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from ..backends.formats.content import plain_text
from ..backends.options import Options, changed
from ..conversation.errors import UsageError
from ..conversation.file import File
from ..conversation.plain_json import plain_str
from ..conversation.secrets import HIDDEN, Secrets
from ..files.attach import attachments
from .results import EMPTY, Result, skipped

_DICTS = ("custom_inputs", "headers", "parameters", "databricks_options")
PER_ROW = (
    "actor",
    "files",
    "history",
    "model",
    "system",
    "profile",
    "mode",
    "send_history",
    *_DICTS,
)
"""What may differ from row to row."""

_reading = threading.Lock()
"""Rows may share a figure or an image, which only one thread can draw at a time."""


class Question(Struct, frozen=True, eq=False):
    """One row's input.

    Attributes:
        is_conversation: Whether its cell holds a list.
        own: The options that it has of its own, unchecked.
        files: What goes with the first prompt, still unread.
        secrets: The spellings of those among its own options.
    """

    prompts: tuple[str, ...]
    is_conversation: bool = False
    own: dict[str, Any] = {}
    files: Any = None
    secrets: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "Question(...)"

    @property
    def thread(self) -> str | None:
        """The agent's thread, if the row names one."""
        inputs = self.own.get("custom_inputs")
        name = isinstance(inputs, dict) and (inputs.get("thread_id") or inputs.get("session_id"))
        return str(name) if name else None

    def options_over(self, shared: Options) -> Options:
        """A dict is merged over the shared one, and a history follows the shared one."""
        if not self.own:
            return shared
        own, base = dict(self.own), dict[str, Any](shared)
        for name, value in self.own.items():
            if name in _DICTS and isinstance(value, dict):
                if HIDDEN in str(value):
                    raise UsageError(
                        f"This row's {name} hold {HIDDEN} in place of a secret, as a batch's "
                        "results do, so it was not sent. Take the row from the original table."
                    )
                own[name] = (base[name] or {}) | value
            elif name == "history" and isinstance(value, list):
                own[name] = [*(base[name] or ()), *value]
        return changed(shared, **own)

    def read_files(self) -> list[File]:
        if self.files is None:
            return []
        with _reading:
            return attachments(self.files)


def question_in(cell: Any, cells: Mapping[str, Any] = {}) -> Question | Result:
    """`cells` are the row's values by their names in `per_row`. A `Result` says why it is none."""
    own = own_options(cells)
    files = own.pop("files", None)
    if (listed := as_list(cell)) is None:
        prompts = [cell]
    else:
        history, prompts = history_and_prompts(listed)
        if history and not prompts:
            return skipped(
                "The conversation ends with no prompt of the user's, so it was not sent."
            )
        if history:
            own["history"] = [*(as_list(own.get("history")) or ()), *history]
    for number, prompt in enumerate(prompts, 1):
        what = "The question" if listed is None else f"Prompt {number}"
        if is_null(prompt) or (isinstance(prompt, str) and not prompt.strip()):
            return skipped(EMPTY if listed is None else f"{what} is empty, so none was sent.")
        if not isinstance(prompt, str):
            return skipped(f"{what} is {type(prompt).__name__}, not text, so it was not sent.")
    if not prompts:
        return skipped(EMPTY)
    if (several := as_list(files)) is not None:
        files = [file for file in several if not is_null(file)]
    return Question(tuple(map(plain_str, prompts)), listed is not None, own, files, secrets_in(own))


def history_and_prompts(listed: list[Any]) -> tuple[list[Any], list[Any]]:
    """The prompts are the texts and the user's messages at the end. What comes before was said."""
    messages = [
        m if isinstance(m, dict) else {"role": "user", "content": m} for m in without_arrays(listed)
    ]
    start = max((at + 1 for at, m in enumerate(messages) if m.get("role") != "user"), default=0)
    return messages[:start], [plain_text(message.get("content")) for message in messages[start:]]


def own_options(cells: Mapping[str, Any]) -> dict[str, Any]:
    """A name such as "custom_inputs.user" sets one field. A null leaves the shared value."""
    own: dict[str, Any] = {}
    for path in sorted(cells):  # A whole dict comes before its fields.
        name, _, field = path.partition(".")
        if is_null(cell := cells[path]):
            continue
        if not field:
            own[name] = cell if name == "files" else _option(name, cell)
        elif isinstance(fields := own.get(name, {}), dict):
            own[name] = fields | {field: without_arrays(cell)}
    return own


def secrets_in(own: Mapping[str, Any]) -> tuple[str, ...]:
    (secrets := Secrets()).learn([own[name] for name in _DICTS if name in own])
    return secrets.spellings


def require_per_row(name: object) -> None:
    option, dot, field = name.partition(".") if isinstance(name, str) else ("", "", "")
    if option not in PER_ROW or (dot and not (field and option in _DICTS)):
        raise UsageError(
            f"per_row cannot set {name!r}. It takes {', '.join(PER_ROW)}, and a dict's field, as "
            'in "custom_inputs.user". For several prompts in one session, put a list in the cell.'
        )


def as_list(cell: Any) -> list[Any] | None:
    """None unless it is one. pandas holds the lists of Parquet, Arrow and Spark as arrays."""
    is_array = type(cell).__module__ == "numpy" and getattr(cell, "ndim", 0) == 1
    return list(cell) if is_array or isinstance(cell, list | tuple) else None


def is_null(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    pandas = sys.modules.get("pandas")
    is_nan = isinstance(cell, float) and math.isnan(cell)
    return cell is None or is_nan or (pandas is not None and cell is pandas.NA)


def _option(name: str, cell: Any) -> Any:
    """A table holds a dict as a struct, which has nulls for other rows' fields, a map or JSON."""
    value = without_arrays(cell)
    with contextlib.suppress(ValueError, TypeError):
        if isinstance(value, str) and name in (*_DICTS, "history"):
            value = json.loads(value)
        if name in _DICTS and isinstance(value, dict | list):
            return {key: field for key, field in dict(value).items() if field is not None}
    return value


def without_arrays(cell: Any) -> Any:
    """With lists in place of arrays, at any depth."""
    if isinstance(cell, Mapping):
        return {name: without_arrays(value) for name, value in cell.items()}
    if (listed := as_list(cell)) is None:
        return cell.item() if type(cell).__module__ == "numpy" and not cell.ndim else cell
    members = map(without_arrays, listed)
    return tuple(members) if isinstance(cell, tuple) else list(members)
