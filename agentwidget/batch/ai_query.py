"""The SQL around `ai_query`, which Spark and a SQL warehouse share."""

from __future__ import annotations

import re

from ..backends.options import DEFAULTS, Options
from ..conversation.errors import UsageError
from ..workspace.targets import Target
from .results import CALL_FIELDS, COLUMNS, TIMINGS

REPLY = "_agentwidget_reply"
"""The column that holds `ai_query`'s whole reply, as JSON."""

_NAME_PART = r"`(?:[^`]|``)+`|[^.`]+"
_TABLE = re.compile(rf"(?:{_NAME_PART})(?:\.(?:{_NAME_PART})){{0,2}}")

# The documentation calls the first field `response`; pipelines in use read it as `result`.
_FIELDS = f"from_json({REPLY}, 'result STRING, response STRING, errorMessage STRING')"
_BODY = f"coalesce({_FIELDS}.result, {_FIELDS}.response)"

# The return type comes from the endpoint, so the body is text or one of three whole responses.
_MESSAGE = "STRUCT<role: STRING, content: STRING>"
_SHAPES = (
    "STRUCT<output: ARRAY<STRUCT<type: STRING, content: ARRAY<STRUCT<text: STRING>>>>, "
    f"messages: ARRAY<{_MESSAGE}>, choices: ARRAY<STRUCT<message: {_MESSAGE}>>>"
)
_TYPED = f"from_json({REPLY}, 'result {_SHAPES}, response {_SHAPES}')"
_WHOLE = f"coalesce({_TYPED}.result, {_TYPED}.response)"
_TEXTS = (
    f"coalesce(transform(filter({_WHOLE}.output, i -> i.type = 'message'), "
    "i -> array_join(i.content.text, '')), "
    f"transform(filter({_WHOLE}.messages, m -> m.role = 'assistant'), m -> m.content), "
    f"transform({_WHOLE}.choices, c -> c.message.content))"
)
_ANSWER = f"coalesce(array_join(filter({_TEXTS}, t -> t != ''), repeat(chr(10), 2)), {_BODY})"
_PAUSED = f"exists({_WHOLE}.output, i -> i.type = 'mcp_approval_request')"
_FAILED = f"({_FIELDS}.errorMessage IS NOT NULL OR {_BODY} IS NULL)"
_WAITS = "The agent waits for a decision, which ai_query cannot give. Ask from Python with policy=."

ANSWERED = {
    "answer": _ANSWER,
    "status": (
        f"CASE WHEN {_FAILED} THEN 'failed' WHEN {_PAUSED} THEN 'interrupted' ELSE 'completed' END"
    ),
    "error": (
        f"CASE WHEN {_FAILED} THEN coalesce({_FIELDS}.errorMessage, 'ai_query gave no answer.') "
        f"WHEN {_PAUSED} THEN '{_WAITS}' END"
    ),
}
TYPES = {
    **dict.fromkeys(COLUMNS, "STRING"),
    "tool_calls": f"ARRAY<STRUCT<{', '.join(f'{name}: STRING' for name in CALL_FIELDS)}>>",
    **dict.fromkeys(TIMINGS, "DOUBLE"),
}
"""The type of each column of the results."""


def may_reach(target: Target) -> bool:
    """Of the model services, `ai_query` is documented for those that Databricks provides."""
    is_provided = target.kind == "model" and target.name.startswith("system.ai.")
    return is_provided or target.kind in ("endpoint", "name")


def asking(endpoint: str, column: str) -> str:
    """The one call for a row.

    It sits in a generator because the optimizer may copy a plain expression into every column
    and filter that reads it, and each copy would run the agent's tools again.
    """
    call = f"ai_query({literal(endpoint)}, {quoted(column)}, failOnError => false)"
    return f"explode_outer(array(to_json({call}))) AS {REPLY}"


def has_question(column: str) -> str:
    # \p{Z} and the ranges are what Python's str.strip removes. chr(92) is a backslash.
    blank = (
        "concat('[^', chr(92), 'p{Z}', chr(9), '-', chr(13), chr(28), '-', chr(31), chr(133), ']')"
    )
    return f"coalesce({quoted(column)} RLIKE {blank}, false)"


def named(expressions: dict[str, str]) -> list[str]:
    return [f"{expression} AS {name}" for name, expression in expressions.items()]


def literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def quoted(name: str) -> str:
    if "${" in name:  # Spark substitutes variables before it parses, even inside quotes.
        raise UsageError(f"SQL cannot quote the name {name!r}. Rename it, or use a view.")
    return "`" + name.replace("`", "``") + "`"


def quoted_table(name: str) -> str:
    if not _TABLE.fullmatch(name):
        raise UsageError(f'{name!r} is not a table\'s name. Write it like "catalog.schema.table".')
    parts = re.findall(_NAME_PART, name)
    return ".".join(quoted(p[1:-1].replace("``", "`") if p[0] == "`" else p) for p in parts)


def only_locally(what: str) -> UsageError:
    return UsageError(
        f"On Spark and on a warehouse, ask_many cannot take {what}, so nothing was sent. Pass a "
        "list or a local table, such as frame.toPandas(), with no warehouse= or into=."
    )


def require_text(column: str, sql_type: str) -> None:
    if sql_type.lower().startswith("array"):
        raise only_locally(f"conversations, as in the column {column!r}")
    if not sql_type.lower().startswith(("string", "varchar", "char")):
        raise UsageError(f"The column {column!r} is {sql_type}, not text. Cast it to STRING first.")


def unsupported(options: Options) -> list[str]:
    """The options that were given. `ai_query` sends the question alone, so it honours none."""
    return [name for name, value in options.items() if value != DEFAULTS[name]]
