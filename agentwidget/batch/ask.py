"""`ask_many`: many questions, each in a conversation of its own."""

from __future__ import annotations

import contextlib
import operator
from typing import Any

from typing_extensions import Unpack

from ..backends.options import Options, takes_options
from ..backends.registry import connect
from ..conversation.errors import UsageError
from .fingerprint import fingerprint
from .journal import BatchJournal
from .pool import Pool
from .questions import read_questions
from .row import address_and_options
from .spark import ask_on_spark, is_spark_frame

MOST_CONCURRENCY = 256
"""Each running row holds a thread and a connection."""


@takes_options(Options, without=["session_id"])
def ask_many(
    target: object,
    questions: Any,
    concurrency: int = 8,
    *,
    column: str = "question",
    warehouse: str | None = None,
    progress: bool = True,
    **options: Unpack[Options],
) -> Any:
    """Ask every question, and return the same kind of thing with the results added.

    >>> rows = ask_many("demo", ["Where is order 1041?", "Refund order 1042"])
    >>> [row["status"] for row in rows]
    ['completed', 'interrupted']

    The new columns are answer, status, error, tool_calls, trace_id, time_to_first_token and
    duration. A failed row does not fail the batch, and an interrupt returns the rows so far.
    Nothing is approved without a `policy`. With a `journal`, a second call carries on where the
    first one ended.

    Args:
        target: Whatever `Session` takes, or a chat, which stands for its agent and options.
        questions: A list of texts or dicts, or a pandas, Polars or Arrow table. A Spark
            DataFrame gives a lazy one, built on `ai_query`.
        concurrency: The most rows that run at once on this machine.
        column: The column that holds the questions.
        warehouse: The id of a SQL warehouse to run `ai_query` on. `questions` may then also be
            the name of a table.
        progress: Whether to show a progress bar.
    """
    own = ("concurrency", "column", "warehouse", "progress")
    address, settings = address_and_options(target, options, own)
    concurrency = _checked_concurrency(concurrency)
    if not isinstance(column, str):
        raise UsageError(f"column must be a name, not {type(column).__name__}.")
    if warehouse is not None and not (isinstance(warehouse, str) and warehouse.strip()):
        raise UsageError("warehouse must be the id of a SQL warehouse, as text.")
    if is_spark_frame(questions):
        if warehouse:
            raise UsageError(
                "A Spark DataFrame runs on its own cluster. Leave warehouse= out, or pass the "
                "name of a table."
            )
        return ask_on_spark(address.target, questions, column, settings)
    if warehouse:
        from .warehouse import ask_on_warehouse

        # Its connection details show it as a path: /sql/1.0/warehouses/<id>.
        id = warehouse.strip().rpartition("/")[2]
        return ask_on_warehouse(address.target, questions, column, settings, id, progress=progress)
    source = read_questions(questions, column)
    with contextlib.ExitStack() as cleanup:
        agent = connect(address, settings)
        cleanup.callback(agent.close)
        journal = None
        if settings["journal"] is not None:
            journal = BatchJournal(settings["journal"], fingerprint(address, agent, settings))
            cleanup.callback(journal.close)
        results = Pool(agent, settings, concurrency, journal).ask(source.cells, progress=progress)
    return source.with_results(results)


def _checked_concurrency(given: Any) -> int:
    with contextlib.suppress(TypeError):
        if not isinstance(given, bool) and 1 <= operator.index(given) <= MOST_CONCURRENCY:
            return operator.index(given)
    raise UsageError(
        f"concurrency must be a whole number from 1 to {MOST_CONCURRENCY}, not {given!r}. For "
        "more than one machine can do, pass a Spark DataFrame or warehouse=."
    )
