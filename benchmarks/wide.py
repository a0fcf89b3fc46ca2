"""Times each feature at its usual size and at ten times that.

python -m benchmarks.wide [WORDS ...]

With words, only the rows whose titles have one of them are run. "memory" names the last table.
"""

from __future__ import annotations

import os
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import tests.conftest  # noqa: F401  Turns telemetry off.
from agentwidget import Session, conversations
from benchmarks import wide_page as page
from benchmarks import wide_python as python
from benchmarks.wide_cases import CASES, CODE, conversation
from benchmarks.wide_fixtures import ROOT, SCALES, stand_ins
from benchmarks.wide_python import Measure, in_library, on_conversation
from tests.browser.notebook import Notebook

RUNS = 3


class Row(NamedTuple):
    """A piece of work, and its measure through each interface that has it."""

    title: str
    widget: Measure | None = None
    session: Measure | None = None
    batch: Measure | None = None


def replies(lab: Notebook) -> Iterator[Row]:
    for name in CASES:
        session, batch = partial(python.in_session, name), partial(python.in_batch, name)
        yield Row(name, partial(page.reply, lab, name), session, batch)
    yield Row(f"{CODE}, with no autosave", partial(page.reply, lab, CODE, autosave=False))
    yield Row("Compare, 10,000 tokens a column", partial(page.compare, lab), python.compare)
    yield Row("Uploading and sending 0.5 MB", partial(page.upload, lab))
    yield Row("Key to frame at 200 tokens a second, p95", partial(page.typing, lab))


def whole_conversations(lab: Notebook) -> Iterator[Row]:
    yield Row("Opening one widget", partial(page.widgets, lab))
    yield Row("Opening 1,000 messages", partial(page.opening, lab), python.load_history)
    yield Row("A reply after 1,000 messages", partial(page.next_reply, lab))
    yield Row("Saving 30 turns", None, on_conversation(python.saved))
    yield Row("Loading 30 turns", None, lambda scale: python.load(conversation(scale)))
    yield Row("Forking 30 turns", partial(page.fork, lab), on_conversation(Session.fork))
    for kind, export in (("Markdown", Session.to_markdown), ("HTML", Session.to_html)):
        yield Row(f"{kind} of 30 turns", partial(page.export, lab, kind), on_conversation(export))
    yield Row("Static copy of 30 turns", None, on_conversation(Session._repr_html_))
    yield Row("`check` of 30 turns", None, on_conversation(python.checked))
    yield Row("`Compare.rerun` of 30 turns", None, on_conversation(python.rerun))


def traces(lab: Notebook) -> Iterator[Row]:
    yield Row("Opening a timeline of 500 calls", partial(page.timeline, lab))
    title = "Opening a trace of 200 spans"
    yield Row(title, partial(page.traced_timeline, lab), python.traced_turn)
    yield Row("`from_trace` of 5 turns", partial(page.from_trace, lab), python.from_trace)


def tables(lab: Notebook) -> Iterator[Row]:
    for column in ("text", "integer", "float", "decimal", "date", "timestamp"):
        yield Row(f"Sorting 10,000 rows by {column}", partial(page.sort, lab, column))
    yield Row("Another page of 10,000 rows", partial(page.next_page, lab))
    yield Row("`to_pandas` of 10,000 rows", None, python.to_pandas)
    yield Row("`turn.tables` of 40 KB", None, python.answer_table)


def library(lab: Notebook) -> Iterator[Row]:
    kept = "1,000 kept conversations"
    yield Row(f"Indexing {kept} from nothing", None, python.indexing)
    yield Row(f"Listing {kept}", partial(page.listing, lab), in_library(conversations))
    for kind, word in (("common", "question"), ("rare", "order777x")):
        search = in_library(partial(conversations, word))
        yield Row(f"Searching {kept}, a {kind} word", partial(page.search, lab, word), search)
    yield Row(f"Searching {kept} in a new kernel, with the import", None, python.first_search)
    opening = in_library(lambda: conversations()[0].open())
    yield Row(f"Opening one of {kept}", partial(page.open_kept, lab), opening)


def cell(measure: Measure | None) -> str:
    if measure is None:
        return ""
    medians = (statistics.median(measure(scale) for _ in range(RUNS)) for scale in SCALES)
    return " → ".join(f"{median * 1000:,.0f}" for median in medians)


def main(words: list[str]) -> None:
    def is_wanted(title: str) -> bool:
        return not words or any(word.lower() in title.lower() for word in words)

    os.environ |= {"XDG_DATA_HOME": str(ROOT / ".share"), "XDG_STATE_HOME": str(ROOT / ".state")}
    with stand_ins(), page.notebook() as lab:
        print("| Work at its usual size | Widget | Python | Batch |\n|---|--:|--:|--:|")
        for rows in (replies, whole_conversations, traces, tables, library):
            for title, *measures in rows(lab):
                if is_wanted(title):
                    print(f"| {title} | {' | '.join(map(cell, measures))} |", flush=True)
        if is_wanted("memory"):
            page.memory(lab)


if __name__ == "__main__":
    main(sys.argv[1:])
