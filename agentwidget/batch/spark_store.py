"""Where a Spark batch keeps its answers, so that no action asks again: in Spark, or in a table."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import msgspec

from ..backends.options import Options
from ..conversation.errors import UsageError
from . import ai_query as sql
from .fingerprint import Fingerprint, digest
from .provenance import Provenance, require_current

KEY = "_agentwidget_row"
"""The column that names a row, as text that sorts."""
PROVENANCE = "_agentwidget_provenance"
RESULT_TYPES = {**sql.TYPES, PROVENANCE: "STRING"}
PART_ROWS = 1_000
"""The most rows that are on the driver, or are asked but not yet kept, at one time."""

_MOST_PARTS = 32
_BATCH, _CLAIM = "agentwidget.batch", "agentwidget.asking"
# By default, to_json follows the session's time zone and drops microseconds.
_EXACT_TIMES = (
    "map('timeZone', 'UTC', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS', "
    "'timestampNTZFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
)


class Part(msgspec.Struct, frozen=True):
    """The rows whose keys are above `low`, up to `high`. `journal` names one that follows them."""

    low: str
    high: str
    journal: str = ""

    def of(self, frame: Any) -> Any:
        return frame.where((frame[KEY] > self.low) & (frame[KEY] <= self.high))


def with_results(frame: Any, **expressions: str) -> Any:
    """The frame with every column of the results. Those without an expression are null."""
    cast = {n: f"CAST({expressions.get(n, 'NULL')} AS {kind})" for n, kind in RESULT_TYPES.items()}
    return frame.selectExpr("*", *sql.named(cast))


class CheckpointStore:
    """Answers in local checkpoints. Unlike a cache, one that is lost fails rather than reruns."""

    def __init__(self, frame: Any) -> None:
        try:
            frame.sparkSession.range(1).localCheckpoint()
        except Exception as error:
            raise UsageError(
                "This Spark cannot keep a result, as on serverless compute, so every action would "
                'ask the agent again. Nothing was sent. Pass into="catalog.schema.table" to keep '
                "the answers in a table."
            ) from error
        position = f"lpad(monotonically_increasing_id(), 19, '0') AS {KEY}"
        self.rows = frame.selectExpr("*", position).localCheckpoint()
        self._parts = [with_results(self.rows.limit(0))]

    def read(self) -> Any:
        return functools.reduce(lambda both, part: both.unionByName(part), self._parts)

    def add(self, answered: Any) -> None:
        self._parts.append(answered.localCheckpoint())
        if len(self._parts) > _MOST_PARTS:  # A long union is slow to plan.
            self._parts = [self.read().localCheckpoint()]


class TableStore:
    """Answers in a table that is only ever appended to. A row is known by all of its values.

    Its properties hold the batch's fingerprint, and a claim on the part that is being asked.
    """

    def __init__(self, frame: Any, name: str, column: str) -> None:
        self.name = name
        self._spark, self._table, self._column = frame.sparkSession, sql.quoted_table(name), column
        self._types = sorted(frame.dtypes)
        values = ", ".join(map(sql.quoted, sorted(frame.columns)))
        content = f"left(sha2(to_json(struct({values}), {_EXACT_TIMES}), 256), 32)"
        self._hashed = frame.selectExpr("*", f"{content} AS {KEY}")
        numbered = f"concat({KEY}, '-', row_number() OVER (PARTITION BY {KEY} ORDER BY {KEY}))"
        self.rows = self._hashed.selectExpr(*map(sql.quoted, frame.columns), f"{numbered} AS {KEY}")

    def open(self, fingerprint: Fingerprint, options: Options, *, on_cluster: bool) -> Part | None:
        """Create the table, or check that it is this batch's. Gives a part that was cut off."""
        self._require_steady_rows()
        own = {
            "column": digest(self._column.lower()),
            "set of columns": digest(self._types),
            "way of asking (ai_query or the driver)": digest(on_cluster),
        }
        fingerprint = replace(fingerprint, digests=fingerprint.digests | own)
        if not self._spark.catalog.tableExists(self._table):
            with_results(self.rows.limit(0)).write.saveAsTable(self._table)
        properties = dict(self._spark.sql(f"SHOW TBLPROPERTIES {self._table}").collect())
        holder, another = f"The table {self.name}", "another table"
        if _BATCH in properties:
            fingerprint.require_same(json.loads(properties[_BATCH]), holder, another)
        elif KEY in (table := self.read()).columns and table.isEmpty():
            self._set(_BATCH, fingerprint.digests)
        else:
            raise UsageError(
                f"{holder} was not made by ask_many, so it was left alone and nothing was sent. "
                "Give into= the name of a new table."
            )
        for question, provenance in self._provenances():
            require_current([question], provenance, options, fingerprint.secrets, holder, another)
        return msgspec.json.decode(properties.get(_CLAIM, "null"), type=Part | None)

    def read(self) -> Any:
        return self._spark.table(self._table)

    def add(self, answered: Any) -> None:
        answered.select(*map(sql.quoted, self.read().columns)).write.insertInto(self._table)

    def claim(self, part: Part | None) -> None:
        """Note that a part is about to be asked, or with None, that its answers are kept."""
        self._set(_CLAIM, msgspec.to_builtins(part))

    def _set(self, name: str, value: Any) -> None:
        text = sql.literal(json.dumps(value))
        self._spark.sql(f"ALTER TABLE {self._table} SET TBLPROPERTIES ('{name}' = {text})")

    def _provenances(self) -> Iterator[tuple[str, Provenance]]:
        kept = self.read().where(f"{PROVENANCE} IS NOT NULL").join(self.rows, KEY, "left_semi")
        kept = kept.select(sql.quoted(self._column), PROVENANCE)
        if count := kept.count():
            for question, text in kept.repartition(count // PART_ROWS + 1).toLocalIterator():
                yield question, msgspec.convert(json.loads(text), Provenance)

    def _require_steady_rows(self) -> None:
        total = f"sum(CAST(xxhash64({KEY}) AS DECIMAL(38)))"
        if self._hashed.selectExpr(total).first() != self._hashed.selectExpr(total).first():
            raise UsageError(
                "The DataFrame has other rows each time it is read, as with current_timestamp(), "
                "so a second call would ask them all again. Nothing was sent. Drop such columns, "
                "or write the DataFrame to a table and pass that."
            )


Store = CheckpointStore | TableStore
