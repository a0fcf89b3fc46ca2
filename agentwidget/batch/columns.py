"""The columns that a batch adds, as plain values or as those of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec import Struct

from .results import CALL_FIELDS, COLUMNS, TIMINGS, Result, table_cell, table_text

_FILE_FIELDS = ("name", "mime_type")


class Layout(Struct, frozen=True):
    """Which columns a batch needs besides `COLUMNS`. `taken` are the names of the input's."""

    taken: Collection[Any]
    has_conversations: bool
    has_files: bool
    repeat: int | None

    def columns(self, results: Sequence[Result], *, for_table: bool) -> Iterator[tuple[str, Any]]:
        """Each column's name and values."""
        cell = table_cell if for_table else getattr
        for name in COLUMNS:
            yield name, [cell(result, name) for result in results]
        if self.has_conversations:
            turns = [[{n: cell(t, n) for n in COLUMNS} for t in _turns(r)] for r in results]
            yield "turns", turns
        if self.has_files or any(result.artifacts for result in results):
            file = _file_cell if for_table else lambda file: file
            yield "artifacts", [list(map(file, result.artifacts)) for result in results]
        if self.repeat:
            paths = [_path(result) for result in results]
            yield "repeat", [at % self.repeat + 1 for at in range(len(results))]
            yield "tool_path", list(map(table_text, paths))
            yield "path_share", list(_shares(paths, self.repeat))

    def free(self, name: str) -> str:
        """Not every batch has such a column, so the input may have one of its name."""
        while name in self.taken:
            name += "_"
        return name


def column_type(name: str) -> Any:
    """Known in advance, so that every batch has the same schema, even one with no answer."""
    import narwhals.stable.v1 as nw

    match name:
        case "tool_calls":
            return nw.List(nw.Struct(dict.fromkeys(CALL_FIELDS, nw.String)))
        case "turns":
            return nw.List(nw.Struct({each: column_type(each) for each in COLUMNS}))
        case "artifacts":
            return nw.List(nw.Struct({**dict.fromkeys(_FILE_FIELDS, nw.String), "data": nw.Binary}))
        case "repeat":
            return nw.Int64
    return nw.Float64 if name in (*TIMINGS, "path_share") else nw.String


def _turns(result: Result) -> Sequence[Result]:
    return result.turns or ([] if result.status == "skipped" else [result])


def _file_cell(file: Any) -> dict[str, Any]:
    return {**{name: table_text(getattr(file, name)) for name in _FILE_FIELDS}, "data": file.data}


def _path(result: Result) -> str | None:
    """The tools that a run called, and how it ended unless it completed."""
    if result.status == "skipped":
        return None
    path = " | ".join(
        " > ".join(call["name"] for call in turn.tool_calls or ()) or "no tools"
        for turn in _turns(result)
        if turn.status != "skipped"
    )
    return path if result.status == "completed" else f"{path} ({result.status})"


def _shares(paths: Sequence[str | None], repeat: int) -> Iterator[float | None]:
    for start in range(0, len(paths), repeat):
        runs = paths[start : start + repeat]
        counts = Counter(filter(None, runs))
        total = counts.total()
        yield from (counts[path] / total if path else None for path in runs)
