"""Replies of awkward shapes. `scale` is 1 for the usual size and 10 for ten times that."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator
from typing import Any

END = "THE-END"
USUAL_CHARS = 40_000
_WORDS = ("ledger", "quartz", "north", "invoice", "shard", "parcel", "drift", "lumen", "of", "and")


def _text(head: str, line: Callable[[str], str], foot: str = "") -> Callable[[int], Iterator[Any]]:
    def pieces(scale: int) -> Iterator[str]:
        rng, size, lines = random.Random(11), 0, []
        while size < USUAL_CHARS * scale:
            lines.append(line(" ".join(rng.choices(_WORDS, k=rng.randint(3, 9)))))
            size += len(lines[-1])
        text = head + "".join(lines) + foot
        return (text[at : at + 4] for at in range(0, len(text), 4))

    return pieces


def _call(number: int, output: str) -> Iterator[dict[str, Any]]:
    id, arguments = f"call-{number}", json.dumps({"order": number})
    for item in (
        {"type": "function_call", "call_id": id, "name": "lookup", "arguments": arguments},
        {"type": "function_call_output", "call_id": id, "output": output},
    ):
        yield {"type": "response.output_item.done", "item": item}


def _calls(scale: int) -> Iterator[dict[str, Any]]:
    for number in range(500 * scale):
        yield from _call(number, '{"status": "shipped"}')


def _result(scale: int) -> Iterator[dict[str, Any]]:
    row = json.dumps({"id": 123456, "note": "x" * 74})
    return _call(0, f"[{','.join([row] * 8_000 * scale)}]")


CASES: dict[str, Callable[[int], Iterator[Any]]] = {
    "Prose, 10,000 tokens": _text("", lambda words: f"So **{words}** is `{words}`, {words}.\n\n"),
    "One table, 40 KB": _text("| a | b |\n|---|---|\n", lambda words: f"| {words} | 1.5 |\n"),
    "One code block, 40 KB": _text("```python\n", lambda words: f'f("{words}")\n', "```"),
    "One list, 40 KB": _text("", lambda words: f"- {words}\n"),
    "One paragraph, 40 KB": _text("", lambda words: f"The *{words}* stands. "),
    "CJK, 40,000 characters": _text(
        "", lambda words: "注文は明日発送されます。" * len(words) + "\n\n"
    ),
    "500 tool calls": _calls,
    "A tool result of 0.8 MB": _result,
}


def agent(case: str, scale: int) -> Callable[[object], list[Any]]:
    """Its pieces are made beforehand, so that only their way to the reader is timed."""
    pieces = [*CASES[case](scale), f"\n\n{END}"]
    return lambda _messages: pieces


def history(scale: int) -> list[dict[str, str]]:
    rng = random.Random(11)
    return [
        {"role": role, "content": " ".join(rng.choices(_WORDS, k=count))}
        for _ in range(500 * scale)
        for role, count in (("user", 10), ("assistant", 80))
    ]
