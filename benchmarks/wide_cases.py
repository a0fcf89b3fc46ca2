"""Inputs of awkward shapes. `scale` is 1 for the usual size and 10 for ten times that.

The notebook's kernel imports this file too.
"""

from __future__ import annotations

import functools
import io
import json
import os
import random
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple

from agentwidget import Session, Tool

END = "THE-END"
USUAL_CHARS = 40_000
_WORDS = ("ledger", "quartz", "north", "invoice", "shard", "parcel", "drift", "lumen", "of", "and")
PROSE, CALLS = "Prose, 10,000 tokens", "500 tool calls"
CODE = "One code block, 40 KB"


class Case(NamedTuple):
    """A question, and whom to ask. The answer ends with `END`."""

    target: Any
    options: dict[str, Any]
    prompt: str = "Go"
    files: Any = None


def _text(head: str, line: Callable[[str], str], foot: str = "") -> Callable[[int], Iterator[Any]]:
    def pieces(scale: int) -> Iterator[str]:
        rng, size, lines = random.Random(11), 0, []
        while size < USUAL_CHARS * scale:
            lines.append(line(words(rng, rng.randint(3, 9))))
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


def _picture(seed: int, size: int = 200_000) -> bytes:
    """Noise, which a PNG cannot make smaller."""
    from PIL import Image

    side, buffer = round((size / 3) ** 0.5), io.BytesIO()
    pixels = random.Random(seed).randbytes(3 * side * side)
    Image.frombytes("RGB", (side, side), pixels).save(buffer, "PNG", compress_level=0)
    return buffer.getvalue()


@functools.cache
def orders(rows: int) -> dict[str, list[Any]]:
    """Columns in no order, whose values nearly all differ. One amount in fifty is missing."""
    rng, start = random.Random(rows), datetime(2020, 1, 1, tzinfo=timezone.utc)
    moments = [start + timedelta(seconds=rng.randrange(10**8)) for _ in range(rows)]
    return {
        "text": [
            f"{rng.choice(['Zoë', 'ada', 'Lee, J.'])} {rng.getrandbits(24):x}" for _ in moments
        ],
        "integer": [rng.randrange(10**9) for _ in moments],
        "float": [rng.gauss(0, 1000) for _ in moments],
        "decimal": [Decimal(rng.randrange(10**7)) / 100 if n % 50 else None for n in range(rows)],
        "date": [moment.date() for moment in moments],
        "timestamp": moments,
    }


@functools.cache
def frame(rows: int) -> Any:
    import pandas

    return pandas.DataFrame(orders(rows))


def _figure(scale: int) -> Any:
    from matplotlib.figure import Figure

    figure, columns = Figure(), orders(10_000 * scale)
    figure.subplots().scatter(columns["integer"], columns["float"], s=2)
    return figure


def log_file(scale: int) -> bytes:
    line = "2026-03-01 12:00:00 INFO shard of the ledger moved north\n"
    return (line * (500_000 * scale // len(line))).encode()


_ATTACHED: dict[str, Callable[[int], Any]] = {
    "A text file of 0.5 MB": lambda scale: {"server.log": log_file(scale)},
    "A picture of 0.5 MB": lambda scale: _picture(0, 500_000 * scale),
    "A pandas table of 10,000 rows": lambda scale: frame(10_000 * scale),
    "A figure of 10,000 points": _figure,
}

_REPLIES: dict[str, Callable[[int], Any]] = {
    PROSE: _text("", lambda words: f"So **{words}** is `{words}`, {words}.\n\n"),
    "One table, 40 KB": _text("| a | b |\n|---|---|\n", lambda words: f"| {words} | 1.5 |\n"),
    CODE: _text("```python\n", lambda words: f'f("{words}")\n', "```"),
    "One list, 40 KB": _text("", lambda words: f"- {words}\n"),
    "One paragraph, 40 KB": _text("", lambda words: f"The *{words}* stands. "),
    "CJK, 40,000 characters": _text(
        "", lambda words: "注文は明日発送されます。" * len(words) + "\n\n"
    ),
    CALLS: _calls,
    "A tool result of 0.8 MB": _result,
    "2 pictures of 200 KB, returned": lambda scale: map(_picture, range(2 * scale)),
    "A DataFrame of 2,000 rows, returned": lambda scale: [frame(2_000 * scale)],
}


@functools.cache
def _replying(name: str, scale: int) -> Case:
    """Its pieces are made beforehand, so that only their way to the reader is timed."""
    pieces = [*_REPLIES[name](scale), f"\n\n{END}"]
    return Case(lambda _messages: pieces, {})


@functools.cache
def _attaching(name: str, scale: int) -> Case:
    return Case(lambda _messages: END, {}, files=_ATTACHED[name](scale))


def _with_tools(scale: int) -> Case:
    def lookup(order: int) -> dict[str, Any]:
        """Find an order."""
        return {"order": order, "status": "shipped"}

    options = {"model": "any", "tools": [Tool(lookup, approval=False)]}
    return Case(os.environ["WIDE_MODEL_URL"], options, str(10 * scale))


CASES: dict[str, Callable[[int], Case]] = {
    **{name: functools.partial(_replying, name) for name in _REPLIES},
    **{f"{name}, attached": functools.partial(_attaching, name) for name in _ATTACHED},
    "A Genie result of 3,000 rows": lambda scale: Case(f"genie/Orders {scale}", {}),
    "A model that calls 10 tools": _with_tools,
}


def shop(messages: list[dict[str, Any]]) -> Iterator[Any]:
    """An agent whose answers have a call, a table and code, and now and then a picture."""
    rng = random.Random(number := int(messages[-1]["content"].split()[-1]))
    yield from _call(number, json.dumps([{"order": n, "note": words(rng, 4)} for n in range(9)]))
    if number % 20 == 0:
        yield _picture(number, 20_000)
    rows = "".join(f"| {words(rng, 2)} | ${rng.randrange(999)}.50 |\n" for _ in range(4))
    text = f"**{words(rng, 3)}** {words(rng, 50)}\n\n| a | b |\n|---|--:|\n{rows}\n"
    text += f"```sql\nSELECT {words(rng, 1)} FROM orders\n```\n\n{END}"
    yield from (text[at : at + 4] for at in range(0, len(text), 4))


@functools.cache
def conversation(scale: int) -> Session:
    session = Session(shop)
    for number in range(30 * scale):
        session.ask(f"Where is order {number}")
    return session


@functools.cache
def with_table(scale: int) -> Session:
    (session := Session(lambda _: frame(10_000 * scale))).ask("Go")
    return session


@functools.cache
def with_calls(scale: int) -> Session:
    (session := Session(CASES[CALLS](scale).target)).ask("Go")
    return session


def words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(_WORDS, k=count))


def history(scale: int) -> list[dict[str, str]]:
    rng = random.Random(11)
    return [
        {"role": role, "content": words(rng, count)}
        for _ in range(500 * scale)
        for role, count in (("user", 10), ("assistant", 80))
    ]
