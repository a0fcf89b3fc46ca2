"""`ask_many`: many questions, each in a conversation of its own."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from ..backends.options import Options, takes_options
from ..conversation.errors import UsageError
from .agents import Agents
from .ai_query import only_locally
from .ending import run_to_end
from .fingerprint import fingerprint_of
from .journal import BatchJournal
from .pool import Pool
from .progress import Progress
from .question import require_per_row
from .questions import is_spark_frame, read_questions
from .target import address_and_options

MOST_CONCURRENCY = 256
"""Each running row holds a thread and a connection."""
_MOST_REPEATS = 10_000


@takes_options(Options, without=["session_id"])
def ask_many(
    target: object,
    questions: Any,
    concurrency: int = 8,
    *,
    column: str = "question",
    per_row: Mapping[str, str] | None = None,
    repeat: int | None = None,
    warehouse: str | None = None,
    version: str | None = None,
    into: str | None = None,
    progress: bool = True,
    **options: Unpack[Options],
) -> Any:
    """Ask every question, and return the same kind of thing with the results added.

    >>> rows = ask_many("demo", ["Where is order 1041?", "Refund order 1042"])
    >>> [row["status"] for row in rows]
    ['completed', 'interrupted']

    The new columns are answer, status, error, tool_calls, trace_id, time_to_first_token and
    duration. A failed row does not fail the batch. An interrupt raises `BatchInterrupted`, whose
    `.rows` are the rows so far. Nothing is approved without a `policy`. With a `journal` or
    `into`, a second call carries on where the first one ended.

    Args:
        target: Whatever `Session` takes, or a chat, which stands for its agent and options.
        questions: A list of texts or dicts, or a pandas, Polars, Arrow or Spark table.
        concurrency: The most rows that run at once on this machine.
        column: The column that holds the questions. A cell that holds a list is a conversation:
            its prompts are asked in turn, and the column `turns` has the result of each.
        per_row: The options that differ by row, each with its column: {"actor": "user"}. "files"
            names a column of files, and "custom_inputs.name" sets one field.
        repeat: How many times to ask each row. The columns `tool_path` and `path_share` then say
            which tools each run called, and how often the agent went that way.
        warehouse: The id of a SQL warehouse to run `ai_query` on. `questions` may then also be
            the name of a table.
        version: Your name for this state of the agent. Answers that were kept under another are
            refused. `journal` and `into` need it for an agent in the kernel.
        into: For a Spark DataFrame, the table to keep the answers in: "catalog.schema.table".
        progress: Whether to show a progress bar.

    Inputs: A series comes back as a table, and an array as a list. A missing column, a column that
    would be overwritten or an agent that cannot be found raises before anything is sent. If the
    table already has a column such as `turns` or `repeat`, the new one ends in an underscore.
    Arrow's `RecordBatch` and `RecordBatchReader` come back as the same kind.

    Conversations: A list may hold messages. The user's last ones are the prompts, and those before
    them are history. If any prompt is empty, none is sent. `tool_calls` and `duration` cover all
    turns, and `time_to_first_token` the first. On a DurableAgentServer, a row's last trace is
    looked up after the batch, in the agent's experiment or in `experiment`.

    Options by row: An empty cell keeps the shared value, and a bad value or file fails only its
    row. A dict may be given as JSON. Up to about a hundred different secrets are also hidden in the
    other rows' answers. A file is read when its row is asked; a journal also reads it beforehand,
    to see whether it has changed. A journal stores returned files, but not attached ones, unless
    a framework's state holds them. In a table, an artifact has `name`, `mime_type` and `data`.
    The column `artifacts` is added if there is a column of files, or if any row got one back. A
    null field in a row's dict is left out.

    Repeats: In `tool_path`, a bar separates turns, and an unfinished run ends with its status.
    Skipped runs do not count in `path_share`. With a journal, a higher `repeat` asks only the
    missing runs.

    Warehouses: One statement takes 1,000 rows or 500,000 characters, and is never submitted twice.
    A named table comes back as a list of dicts, in which only numbers, booleans and dates keep
    their types. An interrupt cancels the statement. `concurrency` has no effect.
    """
    if "files" in options:
        raise UsageError(
            'Each row has files of its own. Name their column: per_row={"files": ...}.'
        )
    own = ("concurrency", "column", "per_row", "repeat", "warehouse", "version", "into", "progress")
    address, settings = address_and_options(target, options, own)
    concurrency = _checked_count(
        "concurrency",
        concurrency,
        MOST_CONCURRENCY,
        "For more than one machine can do, pass a Spark DataFrame or warehouse=.",
    )
    if repeat is not None:
        repeat = _checked_count("repeat", repeat, _MOST_REPEATS, "Leave it out to ask once.")
    per_row = _checked_per_row(per_row)
    if not isinstance(column, str):
        raise UsageError(f"column must be a name, not {type(column).__name__}.")
    _require_text("warehouse", warehouse, "the id of a SQL warehouse")
    _require_text("version", version, 'a name such as "2"')
    _require_text("into", into, 'a table\'s name such as "catalog.schema.table"')
    if (per_row or repeat) and (warehouse or is_spark_frame(questions)):
        raise only_locally("per_row=" if per_row else "repeat=")
    if is_spark_frame(questions):
        if warehouse:
            raise UsageError(
                "A Spark DataFrame runs on its own cluster. Leave warehouse= out, or pass the "
                "name of a table."
            )
        from .spark import SparkBatch, ask_on_spark

        batch = SparkBatch(questions, column, into, progress=progress)
        return ask_on_spark(batch, address, settings, concurrency, version)
    if into:
        raise UsageError(
            "into= writes a table with Spark, so it needs a Spark DataFrame, such as "
            "spark.table(name) or spark.createDataFrame(rows), and no warehouse=. To keep the "
            "answers to a list or a local table, pass journal= instead."
        )
    if warehouse:
        from .warehouse import ask_on_warehouse

        # Its connection details show it as a path: /sql/1.0/warehouses/<id>.
        id = warehouse.strip().rpartition("/")[2]
        return ask_on_warehouse(address.target, questions, column, settings, id, progress=progress)
    source = read_questions(questions, column, per_row, repeat)

    def ask() -> str | None:
        with contextlib.ExitStack() as cleanup:
            agents = cleanup.enter_context(contextlib.closing(Agents(address)))
            is_shared = not any(name.partition(".")[0] in agents.named_by for name in per_row)
            agent = agents.connect(settings) if is_shared else None
            journal = None
            if (path := settings["journal"]) is not None:
                fingerprint = fingerprint_of(address, agent, settings, version)
                journal = BatchJournal(path, fingerprint, settings)
                cleanup.callback(journal.close)
            bar = Progress(source.count, shown=progress)
            cleanup.callback(bar.close)
            Pool(source, agents.connect, settings, concurrency, journal).ask(bar)
        return source.cause

    return run_to_end(ask, source.rows)


def _require_text(name: str, given: object, wanted: str) -> None:
    if given is not None and not (isinstance(given, str) and given.strip()):
        raise UsageError(f"{name} must be {wanted}, as text, not {given!r}.")


def _checked_count(name: str, given: Any, most: int, advice: str) -> int:
    with contextlib.suppress(TypeError):
        if not isinstance(given, bool) and 1 <= operator.index(given) <= most:
            return operator.index(given)
    raise UsageError(f"{name} must be a whole number from 1 to {most}, not {given!r}. {advice}")


def _checked_per_row(given: Any) -> Mapping[str, str]:
    if given is None:
        return {}
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given.values())):
        raise UsageError('per_row maps options to the names of columns, as in {"actor": "user"}.')
    for name in given:
        require_per_row(name)
    return given
