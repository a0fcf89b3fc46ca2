"""A file that went to the agent, or came back from it."""

from __future__ import annotations

__lazy_modules__ = ["agentwidget.conversation.file_names", "agentwidget.conversation.table"]

import hashlib
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from .column import Column
from .content import FileContent
from .errors import UsageError
from .file_names import split_suffix
from .table import Table

CSV = "text/csv"


class File(Struct, frozen=True, gc=False):
    """A file with its bytes, as `turn.attachments` and `turn.artifacts` give it.

    >>> chart = session.ask("Chart the refunds").artifacts[0]
    >>> Path(chart.name).write_bytes(chart.data)

    Attributes:
        digest: The SHA-256 digest under which a conversation keeps `data`.
        note: What was left out, such as the later rows of a table.
        schema: The types of the columns, if it was written from a data frame.
    """

    name: str
    mime_type: str
    data: bytes
    digest: str
    note: str | None = None
    schema: tuple[Column, ...] | None = None

    @classmethod
    def of(cls, name: str, mime_type: str, data: bytes, note: str | None = None) -> File:
        return cls(name, mime_type, data, hashlib.sha256(data).hexdigest(), note)

    @property
    def reference(self) -> FileContent:
        return FileContent(self.name, self.mime_type, self.digest, self.note, self.schema)

    @property
    def is_csv(self) -> bool:
        return self.mime_type.partition(";")[0] in (CSV, "text/tab-separated-values")

    def to_pandas(self) -> Any:
        """A CSV file as a pandas DataFrame, with the types and the index that its table had.

        Categories and column names come back too, also after saving and loading. A column that
        mixed text with other values comes back as text, as do objects that CSV has no form for.
        A warning says so if the table was cut.

        Other CSV may be split by commas, semicolons or tabs, and may begin with Excel's `sep=`
        line. There a column is numbers or booleans only if all its values are: 007 stays text,
        integers stay integers beside a null, and a number that a float would round is a `Decimal`.
        """
        table = Table.from_csv(self.data, self.schema, self.note) if self.is_csv else None
        if table is None:
            raise UsageError(f"{self.name} is not a CSV table. Read its `.data` instead.")
        if self.note:
            warnings.warn(self.note, stacklevel=2)
        return table.to_pandas()

    def __repr__(self) -> str:
        return f"File({self.name!r}, {self.mime_type!r}, {len(self.data):,} bytes)"


class Numbering:
    """Numbers the files that differ but share a name, so that saving them all loses none."""

    def __init__(self) -> None:
        self._given: dict[tuple[str, str], str] = {}
        self._taken: set[str] = set()
        self._next: dict[str, Iterator[str]] = {}

    def __call__(self, file: File) -> File:
        if (key := (file.name, file.digest)) not in self._given:
            names = self._next.setdefault(file.name, _names_after(file.name))
            self._given[key] = next(name for name in names if name not in self._taken)
            self._taken.add(self._given[key])
        return replace(file, name=self._given[key])


def _names_after(name: str) -> Iterator[str]:
    yield name
    yield from (f"-{number}".join(split_suffix(name)) for number in itertools.count(2))
