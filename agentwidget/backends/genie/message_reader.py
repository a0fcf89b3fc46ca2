"""Reads a message, which is how Genie reports in chat mode."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from ...conversation import events as ev
from ...conversation.errors import RunFailed
from ...transport.failures import error_text, sentence
from ...transport.json_access import dig, has_content, items, text_at
from .results import is_same_sql
from .shown import Shown

_TOOL = "execute_sql"
_ENDED = ("COMPLETED", "QUERY_RESULT_EXPIRED", "FAILED", "CANCELLED")
_STEPS = {
    "SUBMITTED": "Waiting for Genie",
    "FETCHING_METADATA": "Looking at the tables",
    "FILTERING_CONTEXT": "Choosing what is relevant",
    "ASKING_AI": "Thinking",
    "PENDING_WAREHOUSE": "Waiting for the SQL warehouse",
    "EXECUTING_QUERY": "Running the query",
}
_ADVICE = {
    r"RATE_LIMIT": "Wait a minute, then retry.",
    r"WAREHOUSE_ACCESS": "Ask for CAN USE on the Genie Agent's SQL warehouse.",
    r"WAREHOUSE_NOT_FOUND": "Ask the Genie Agent's owner to choose another SQL warehouse.",
    r"TABLES_MISSING|NO_TABLES|UC_SCHEMA": "Check that you may read the Genie Agent's tables.",
    r"CONTEXT_EXCEEDED|MAX_TOKEN": "Start a new conversation, or ask for less.",
    r"MULTIPLE_EXECUTIONS": "Wait for its last answer, then retry.",
}
"""The next step, by a pattern in the error's type."""
_KNOWN_KINDS = frozenset({"query", "text", "suggested_questions"})


def has_ended(message: Any) -> bool:
    """Whether Genie is done. An unknown status means that it is still at work."""
    return text_at(message, "status") in _ENDED


def step_of(message: Any) -> ev.Working:
    return ev.Working(_STEPS.get(text_at(message, "status") or ""))


def failure_of(status: str | None, error: Any) -> RunFailed | None:
    """Why a message or a response that has ended failed; None if it did not."""
    if (status := (status or "").upper()) == "CANCELLED":
        return RunFailed("Genie's answer was cancelled. Retry to ask again.")
    if status != "FAILED":
        return None
    kinds = [kind for key in ("type", "code") if (kind := text_at(error, key))]
    words = text_at(error, "error") or text_at(error, "message") or error_text(error or "")
    labels = f" ({', '.join(kinds)})" if kinds and not words.startswith("{") else ""
    advice = (a for pattern, a in _ADVICE.items() if re.search(pattern, " ".join(kinds).upper()))
    return RunFailed(
        f"Genie could not answer: {sentence((words or 'it gave no reason').rstrip('.') + labels)} "
        f"{next(advice, 'Reword the question, or retry.')}"
    )


def suggestions_in(message: Any) -> Iterator[ev.Event]:
    offers = (items(a, "suggested_questions", "questions") for a in items(message, "attachments"))
    prompts = [q for questions in offers for q in questions if isinstance(q, str) and q.strip()]
    if prompts:
        yield ev.Suggested(tuple(dict.fromkeys(prompts)))


def dropped_from(message: Any, shown: Shown) -> Iterator[ev.Event]:
    """Ends each query in whose place Genie has written another."""
    current = _queries(message, shown)
    for id, call in list(shown.calls.items()):
        sql = text_at(current.get(id), "query", "query")
        if (current or has_ended(message)) and not is_same_sql(sql, dig(call.arguments, "sql")):
            yield from shown.result(ev.ToolReturned(id, "Genie dropped this query.", failed=True))
            shown.forget(id)


def queries_in(message: Any, shown: Shown) -> Iterator[ev.Event]:
    """Each query as soon as it is written."""
    for id, attachment in _queries(message, shown).items():
        thoughts = (text_at(each, "content") for each in items(attachment, "query", "thoughts"))
        yield from shown.reasoning("\n\n".join(filter(None, thoughts)))
        yield from shown.call(ev.ToolCalled(id, _TOOL, _arguments(attachment), featured=True))


def answer_in(
    message: Any, shown: Shown, fetch: Callable[[str, Any], ev.ToolReturned]
) -> Iterator[ev.Event]:
    """What a message has once it has ended."""
    attachments, queries = items(message, "attachments"), _queries(message, shown)
    has_failed = text_at(message, "status") in ("FAILED", "CANCELLED")
    for id, attachment in queries.items():
        if has_failed:
            cause = text_at(message, "error", "error") or "The query did not finish."
            yield from shown.result(ev.ToolReturned(id, cause, failed=True))
        elif id not in shown.returned:
            yield from shown.result(fetch(id, attachment))
    # A question back to the user comes after the answer, wherever Genie lists it.
    said = sorted(attachments, key=lambda a: text_at(a, "text", "purpose") == "FOLLOW_UP_QUESTION")
    texts = [text for each in said if (text := text_at(each, "text", "content"))]
    described = [text_at(each, "query", "description") for each in queries.values()]
    for text in texts or ([] if has_failed else described):
        yield from shown.text(text)
    yield from suggestions_in(message)
    for each in attachments:
        if not any(dig(each, kind) is not None for kind in _KNOWN_KINDS) and has_content(each):
            yield ev.Unknown(each)


def _queries(message: Any, shown: Shown) -> dict[str, Any]:
    """The attachments with a query, by call id. Agent mode's calls are matched by their SQL."""
    queries = {
        text_at(each, "attachment_id") or f"query-{at}": each
        for at, each in enumerate(items(message, "attachments"))
        if text_at(each, "query", "query")
    }
    for id, call in shown.calls.items():
        sql = text_at(call.arguments, "sql")
        new = (key for key in queries if key not in shown.calls and id not in queries)
        if key := next((k for k in new if is_same_sql(sql, queries[k]["query"]["query"])), None):
            queries[id] = queries.pop(key)
    return queries


def _arguments(attachment: Any) -> dict[str, Any]:
    query = attachment["query"]
    arguments = {
        "title": text_at(query, "title"),
        "description": text_at(query, "description"),
        "sql": query["query"],
        "parameters": {
            text_at(each, "keyword") or "": dig(each, "value")
            for each in items(query, "parameters")
        },
    }
    return {name: value for name, value in arguments.items() if value}
