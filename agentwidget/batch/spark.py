"""A Spark DataFrame of questions becomes one of kept answers. PySpark is never imported."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..backends.base import Address
from ..backends.options import Options
from ..backends.registry import connect
from ..backends.server import Hosted
from ..conversation.errors import UsageError
from ..workspace.targets import Target
from . import ai_query as sql
from .ending import run_to_end
from .fingerprint import fingerprint_of
from .journal import BatchJournal
from .progress import Progress
from .questions import require_columns
from .results import COLUMNS, CUT_OFF, EMPTY, NOT_ASKED
from .spark_driver import Driver, DriverPart, discard_scratch
from .spark_store import (
    KEY,
    PART_ROWS,
    PROVENANCE,
    CheckpointStore,
    Part,
    Store,
    TableStore,
    with_results,
)


def ask_on_spark(
    batch: SparkBatch, address: Address, options: Options, concurrency: int, version: str | None
) -> Any:
    ask = partial(batch.ask, address, options, concurrency, version)
    with _clean_interrupts():
        return run_to_end(ask, partial(_despite_hang_up, batch.rows))


class SparkBatch:
    """A batch that is asked in parts, each of which is kept before the next one begins."""

    def __init__(self, frame: Any, column: str, into: str | None, *, progress: bool) -> None:
        _require_questions(frame, column)
        self._frame, self._column, self._shows_progress = frame, column, progress
        self._table = TableStore(frame, into, column) if into else None
        self._store: Store | None = None
        self._unkept: Callable[[], Any] | None = None
        """Gives the rows of the part that is being asked, as an interrupt would leave them."""
        self._refusal: str | None = None

    def ask(
        self, address: Address, options: Options, concurrency: int, version: str | None
    ) -> str | None:
        """Gives the cause, if rows are left unasked."""
        with contextlib.ExitStack() as cleanup:
            store = self._table or CheckpointStore(self._frame)
            asker: str | Driver | None = _endpoint(address.target, options)
            cut_off = None
            if asker is None or self._table or address.target.kind == "name":
                agent = connect(found := address.connect(options), options)
                cleanup.callback(agent.close)
                fingerprint = journal = None
                if self._table or options["journal"] is not None:
                    fingerprint = fingerprint_of(address, agent, options, version)
                if fingerprint and options["journal"] is not None:
                    journal = BatchJournal(options["journal"], fingerprint, options)
                    cleanup.callback(journal.close)
                # A bare name may be an app's.
                if asker is None or not isinstance(found, Hosted):
                    asker = Driver(agent, options, concurrency, fingerprint, journal)
                if self._table and fingerprint:
                    on_cluster = isinstance(asker, str)
                    cut_off = self._table.open(fingerprint, options, on_cluster=on_cluster)
            self._store = store
            bar = Progress(_missing(store).count(), shown=self._shows_progress)
            cleanup.callback(bar.close)
            for part in self._parts(store, asker, cut_off):
                if isinstance(asker, str):
                    self._ask_on_cluster(store, asker, part, bar)
                elif cause := self._ask_on_driver(store, asker, part, bar):
                    return cause
        return self._refusal

    def rows(self, cause: str | None) -> Any:
        """Every row of the frame with its kept result. `cause` is why the others have none."""
        if self._store is None:
            rows = with_results(self._frame)
        else:
            kept = self._store.read().select(KEY, *COLUMNS)
            if self._unkept:
                unkept = self._unkept().select(KEY, *COLUMNS)
                kept = kept.union(unkept.join(kept, KEY, "left_anti"))
            rows = self._store.rows.join(kept, KEY, "left")
            rows = rows if self._table else rows.orderBy(KEY)
        # As hex, since the cause may hold a server's words.
        why = f"{NOT_ASKED} {cause or ''}".strip().encode(errors="backslashreplace").hex()
        columns = {name: name for name in COLUMNS} | {
            "status": "coalesce(status, 'skipped')",
            "error": f"if(isnull(status), CAST(X'{why}' AS STRING), error)",
        }
        return rows.selectExpr(*map(sql.quoted, self._frame.columns), *sql.named(columns))

    def _parts(self, store: Store, asker: str | Driver, cut_off: Part | None) -> Iterator[Part]:
        if cut_off and isinstance(asker, Driver) and asker.can_resume(cut_off):
            yield cut_off
        elif cut_off:  # Nothing tells which of its rows the agent has had.
            store.add(self._cut_off(cut_off.of(_missing(store))))
            self._release(cut_off)
        low = ""
        while True:
            keys = _missing(store).select(KEY)
            first = keys.where(keys[KEY] > low).orderBy(KEY).limit(PART_ROWS)
            high, count = first.selectExpr(f"max({KEY})", "count(*)").first()
            if count:
                part, low = Part(low, high), high
                yield asker.followed(part) if self._table and isinstance(asker, Driver) else part
            if count < PART_ROWS:
                return

    def _ask_on_cluster(self, store: Store, endpoint: str, part: Part, bar: Progress) -> None:
        rows = part.of(_missing(store))
        count = rows.count()
        asked = rows.where(sql.has_question(self._column))
        replies = asked.selectExpr("*", sql.asking(endpoint, self._column))
        answered = self._with_empty(with_results(replies, **sql.ANSWERED).drop(sql.REPLY), rows)
        _ = answered.schema  # Spark Connect finds a fault in a query only now, before the claim.
        self._claim(part)
        self._unkept = lambda: self._cut_off(rows)
        store.add(answered)
        self._release(part)
        bar.advance(count)

    def _ask_on_driver(self, store: Store, driver: Driver, part: Part, bar: Progress) -> str | None:
        with driver.journal_of(part) as journal:
            local = DriverPart(driver, journal, part.of(_missing(store)), store.rows, self._column)
            self._claim(part)
            # A table lacks the rows that never reached the agent, so that a later call asks them.
            self._unkept = partial(local.answered, with_unsent=not self._table)
            try:
                local.ask(bar)
            finally:
                store.add(self._unkept())
                if not local.needs_journal:
                    self._release(part)
        if self._table and local.refusal:
            self._refusal = f"Some rows did not reach the agent. {local.refusal}"
        return local.questions.cause

    def _release(self, part: Part) -> None:
        self._unkept = None
        self._claim(None)
        discard_scratch(part)

    def _claim(self, part: Part | None) -> None:
        if self._table:
            self._table.claim(part)

    def _cut_off(self, rows: Any) -> Any:
        asked = rows.where(sql.has_question(self._column))
        return self._with_empty(with_results(asked, status="'stopped'", error=f"'{CUT_OFF}'"), rows)

    def _with_empty(self, answered: Any, rows: Any) -> Any:
        """A union, since a CASE does not keep an engine from calling ai_query on every row."""
        empty = rows.where(f"NOT {sql.has_question(self._column)}")
        return answered.union(with_results(empty, status="'skipped'", error=f"'{EMPTY}'"))


def _missing(store: Store) -> Any:
    return store.rows.join(store.read().select(KEY), KEY, "left_anti")


def _endpoint(target: Any, options: Options) -> str | None:
    """The name to give `ai_query`, which looks in the cluster's workspace and takes no options."""
    if not isinstance(target, Target) or target.origin or sql.unsupported(options):
        return None
    return target.name if sql.may_reach(target) else None


def _require_questions(frame: Any, column: str) -> None:
    if frame.isStreaming:
        raise UsageError(
            "The DataFrame is a stream. Call ask_many inside foreachBatch, with into=."
        )
    require_columns(frame.columns, column, ignore_case=True)
    names = [name.lower() for name in frame.columns]
    for name in frame.columns:
        sql.quoted(name)
        if names.count(name.lower()) > 1:
            raise UsageError(f"Two columns share the name {name!r}. Rename or drop one.")
        if name.lower() in (KEY, PROVENANCE):
            raise UsageError(
                f"The column {name!r} is from an earlier batch's table. Drop it first."
            )
    sql.require_text(column, frame.selectExpr(sql.quoted(column)).dtypes[0][1])


def _despite_hang_up(rows: Callable[[str | None], Any], cause: str | None) -> Any:
    """After an interrupt, Py4J has the JVM hang up, and that can hit its next connection too."""
    try:
        return rows(cause)
    except Exception as error:
        if type(error).__name__ not in ("Py4JError", "Py4JNetworkError"):
            raise
    return rows(cause)


@contextlib.contextmanager
def _clean_interrupts() -> Iterator[None]:
    """Hold PySpark's handler for Ctrl+C back until the call that it interrupts has ended.

    It cancels jobs over the connection that this call is reading. In PySpark 4.3 that fails as a
    reentrant call, and the job goes on asking.
    """
    handler = signal.getsignal(signal.SIGINT)
    is_sparks = getattr(handler, "__module__", "").startswith("pyspark")
    if not (
        is_sparks and callable(handler) and threading.current_thread() is threading.main_thread()
    ):
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        with contextlib.suppress(KeyboardInterrupt):
            handler(signal.SIGINT, None)
        raise
    finally:
        signal.signal(signal.SIGINT, handler)
