"""What tells apart the columns of a comparison whose agents have one name."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..conversation.secrets import Secrets, is_credential
from ..render.display import revealed
from ..session.controller import Controller

_SHOWN = ("model", "actor", "system", "mode", "protocol", "send_history", "profile")
_SPREAD = ("custom_inputs", "parameters")
_LONGEST_VALUE = 24


def column_labels(columns: Sequence[Controller]) -> list[str]:
    """The options in which a column differs from its namesakes, or else its number.

    A column whose name is its own gets an empty label.
    """
    namesakes = defaultdict(list)
    for at, column in enumerate(columns):
        now = column.snapshot()
        namesakes[now.agent.name if now.agent else now.header.target].append(at)
    labels = [""] * len(columns)
    for positions in (group for group in namesakes.values() if len(group) > 1):
        secrets = Secrets(s for at in positions for s in columns[at].secrets.spellings)
        traits = [secrets.hide(_traits(columns[at])) for at in positions]
        found = [
            ", ".join(
                f"{name}={_brief(value)}"
                for name, value in own.items()
                if any(other.get(name) != value for other in traits)
            )
            for own in traits
        ]
        counts = Counter(found)
        for at, label in zip(positions, found, strict=True):
            is_telling = label and counts[label] == 1
            labels[at] = label if is_telling else f"#{at + 1} {label}".rstrip()
    return labels


def _traits(column: Controller) -> dict[str, Any]:
    """The options that may tell a column apart. No header is one, as it may be a credential."""
    options: dict[str, Any] = dict(column.snapshot().options)
    traits = {"at": column.address.label, **{name: options[name] for name in _SHOWN}}
    for name in _SPREAD:
        traits |= options[name] or {}
    traits["tools"] = ", ".join(tool.name for tool in options["tools"] or ()) or None
    return {n: value for n, value in traits.items() if value is not None and not is_credential(n)}


def _brief(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    text = " ".join(revealed(text).split())
    half = _LONGEST_VALUE // 2
    return text if len(text) <= _LONGEST_VALUE else f"{text[:half]}…{text[-half:]}"
