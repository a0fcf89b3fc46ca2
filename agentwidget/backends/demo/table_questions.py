"""Answers simple questions about a table, by computing on its rows."""

from __future__ import annotations

import re
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from ...conversation.csv_text import csv_line
from ...conversation.file import CSV, File
from ...conversation.tables import file_table

_NUMBER = re.compile(r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?", re.ASCII)
_MISSING = ("", "nan", "null", "none")
_MEASURES: dict[str, tuple[str, Callable[[list[Decimal]], Any]]] = {
    "average": ("average|mean", statistics.mean),
    "median": ("median", statistics.median),
    "highest": ("highest|largest|biggest|max|maximum|most|top|best", max),
    "lowest": ("lowest|smallest|min|minimum|least|worst", min),
    "count": ("how many|count|number of", len),
    "sum": ("sum|total|add up", sum),
}
"""By name: the words that ask for each, and what computes it."""
_MOST_ROWS = 20


class Question(NamedTuple):
    """What to compute: a `measure` of a `column`, for each value of `by`."""

    measure: str
    column: str | None
    by: str | None


class Table:
    """A CSV file's rows, and those of its columns that hold numbers."""

    def __init__(self, file: File) -> None:
        self.file, table = file, file_table(file)
        self.columns, rows = (table.columns, table.rows) if table else ([], [])
        self.rows = [{n: text or "" for n, text in zip(self.columns, r, strict=True)} for r in rows]
        self.numeric = [name for name in self.columns if self._is_numeric(name)]
        self._labels = [name for name in self.columns if name not in self.numeric]

    def question_in(self, prompt: str) -> Question | None:
        """What the prompt asks; None if it names no measure and no column."""
        before, _, after = (
            prompt.lower().replace(" per ", " by ").replace(" each ", " by ").partition(" by ")
        )
        by = _named(self.columns, after)
        column = _named([name for name in self.numeric if name != by], prompt)
        asked = (
            name for name, (words, _) in _MEASURES.items() if re.search(rf"\b({words})\b", before)
        )
        if not ((measure := next(asked, None)) or column or by):
            return None
        if measure == "count" and column and not re.search(r"\brows?\b", before):
            measure = "sum"  # As in "How many units?"
        if not by and re.search(r"\b(most|least)\b", before) and (group := self._group_in(before)):
            measure, by = "sum" if column else "count", group  # "Which city has the most units?"
        column = column or self.default_column
        return Question(measure or "sum", column, by) if column else Question("count", None, by)

    @property
    def default_column(self) -> str | None:
        amounts = (name for name in self.numeric if not re.search(r"(^|_| )id$|^$", name.lower()))
        return next(amounts, None)

    @property
    def default_label(self) -> str | None:
        return next(iter(self._labels or self.columns), None)

    def compute(self, question: Question) -> list[tuple[str, Decimal]]:
        """One result for each group. Without groups, an extreme has the label of its row."""
        groups: dict[str, list[Decimal]] = defaultdict(list)
        first_with: dict[Decimal, dict[str, str]] = {}
        is_count = question.measure == "count"
        for row in self.rows:
            text = "1" if is_count or question.column is None else row[question.column].strip()
            if text.lower() not in _MISSING:
                groups[row[question.by] if question.by else ""].append(value := Decimal(text))
                first_with.setdefault(value, row)
        measure = _MEASURES[question.measure][1]
        results = [(group, Decimal(measure(values))) for group, values in groups.items()]
        if question.measure in ("highest", "lowest") and not question.by:
            return [(", ".join(first_with[v][n] for n in self._labels[:2]), v) for _, v in results]
        is_rounded = question.measure == "average"
        return [(group, _rounded(value) if is_rounded else value) for group, value in results]

    def summary(self) -> list[dict[str, str]]:
        """A record of measures for each column of numbers."""
        return [
            {"column": name}
            | {
                measure: f"{self.compute(Question(measure, name, None))[0][1]:,}"
                for measure in ("sum", "average", "lowest", "highest")
            }
            for name in self.numeric[:_MOST_ROWS]
        ]

    def _group_in(self, prompt: str) -> str | None:
        """The column of labels that the prompt names, if some rows share a label."""
        name = _named(self._labels, prompt)
        return name if name and len({row[name] for row in self.rows}) < len(self.rows) else None

    def _is_numeric(self, column: str) -> bool:
        texts = [t for row in self.rows if (t := row[column].strip()).lower() not in _MISSING]
        return bool(texts) and all(map(_NUMBER.fullmatch, texts))


def csv_file(name: str, records: Sequence[dict[str, Any]]) -> File:
    lines = (csv_line(map(str, row)) for row in (records[0], *map(dict.values, records)))
    return File.of(name, CSV, "".join(f"{line}\n" for line in lines).encode())


def title_of(question: Question) -> str:
    measure, column = question.measure, question.column
    what = {"count": "number of rows", "sum": f"sum of {column}"}.get(
        measure, f"{measure} {column}"
    )
    return f"{what} by {question.by}" if question.by else what


def answer_to(question: Question, results: list[tuple[str, Decimal]]) -> str:
    title = plain(title_of(question))
    if question.by and results:
        ranked = sorted(results, key=lambda each: each[1], reverse=question.measure != "lowest")
        rows = [(label, f"{value:,}") for label, value in ranked[:_MOST_ROWS]]
        is_cut = len(results) > _MOST_ROWS
        rest = f" These are the first {_MOST_ROWS} of {len(results):,}." if is_cut else ""
        return (
            f"Here is the {title}.{rest}\n\n{markdown_table([question.by, question.measure], rows)}"
        )
    label, value = results[0] if results else ("", Decimal(0))
    return f"The {title} is **{value:,}**" + (f" ({plain(label)})." if label else ".")


def markdown_table(head: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    """A table with a label in each row's first cell, and numbers in the others."""
    lines = [f"| {' | '.join(map(plain, row))} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---|" + "--:|" * (len(head) - 1), *lines[1:]])


def plain(text: str) -> str:
    """A table's own text as Markdown that shows it as it is."""
    return re.sub(r"([\\`*\[\]<>|$~&]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def _named(columns: Iterable[str], prompt: str) -> str | None:
    """The column with the longest name that the prompt has. "Total" is a measure's word too."""
    words = prompt.lower().replace("_", " ")
    found = [
        name
        for name in columns
        if name and re.search(rf"(?<!\w){re.escape(name.lower().replace('_', ' '))}s?(?!\w)", words)
    ]
    return max(found, key=lambda name: (name.lower() != "total", len(name)), default=None)


def _rounded(value: Decimal) -> Decimal:
    """The value to two decimals, or to four digits if that keeps more."""
    return Decimal(f"{value:.2f}" if abs(value) >= 10 else f"{value:.4g}")
