"""A Spark DataFrame of questions becomes a lazy one of answers. PySpark is never imported."""

from __future__ import annotations

from typing import Any

from ..backends.options import Options
from ..conversation.errors import UsageError
from . import ai_query as sql
from .questions import require_columns

_INSTEAD = "ask_many(target, frame.toPandas())"


def is_spark_frame(given: Any) -> bool:
    """Classic or Spark Connect."""
    kinds = type(given).__mro__
    return any(k.__name__ == "DataFrame" and k.__module__.startswith("pyspark.sql") for k in kinds)


def ask_on_spark(target: Any, frame: Any, column: str, options: Options) -> Any:
    endpoint = sql.require_endpoint(target, _INSTEAD)
    if endpoint.origin:
        raise UsageError(
            "ai_query looks in the cluster's own workspace, whatever the URL says. If the "
            f'endpoint is there, pass "endpoints/{endpoint.name}".'
        )
    sql.require_no_options(options, (), _INSTEAD)
    require_columns(frame.columns, column, ignore_case=True)
    sql.require_text(column, frame.selectExpr(sql.quoted(column)).dtypes[0][1])
    has_question = sql.has_question(column)
    answered = (
        frame.where(has_question)
        .selectExpr("*", sql.asking(endpoint.name, column))
        .selectExpr("*", *sql.named(sql.ANSWERED | sql.UNKNOWN))
        .drop(sql.REPLY)
    )
    # A union, since a CASE does not keep an engine from calling a batched function on every row.
    empty = frame.where(f"NOT {has_question}")
    return answered.union(empty.selectExpr("*", *sql.named(sql.SKIPPED | sql.UNKNOWN)))
