"""`predict_fn`: any target as the function that `mlflow.genai.evaluate` calls."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ..backends.formats.content import plain_text
from ..conversation.errors import AgentError, RunFailed, UsageError
from ..conversation.turn import Turn
from ..session.link import Link
from ..workspace.targets import Target
from .results import result_of
from .row import Row, target_and_options

Messages = Sequence[Mapping[str, Any]]

# MLflow calls the function again when its error reads like this.
_INVITES_RETRY = re.compile(r"429|rate limit", re.IGNORECASE)


def predict_fn(target: Any, **options: Any) -> Callable[..., str]:
    """A function that asks `target`, in a new conversation each time, and returns the answer.

    >>> predict = predict_fn("demo")
    >>> predict(question="Where is order 1041?")
    >>> mlflow.genai.evaluate(data=evaluation_rows(session), predict_fn=predict, scorers=[...])

    A row's `inputs` hold `messages`, `input` or `question`: a text, or messages that end with
    the user's. A run that fails, or pauses with no `policy` to decide, raises an `AgentError`.

    Args:
        target: Whatever `ask_many` takes. It is looked up once, on first use.
        **options: As for `Session`, but without `session_id` and `journal`.
    """
    target, settings = target_and_options(target, options)
    if settings.journal is not None:
        raise UsageError(
            "predict_fn keeps no journal, since MLflow records each row. Leave it out."
        )
    link = Link(target, settings)

    def predict(
        messages: Messages | str | None = None,
        *,
        input: Messages | str | None = None,
        question: str | None = None,
    ) -> str:
        earlier, prompt = _split([x for x in (messages, input, question) if x is not None])
        own = dataclasses.replace(settings, history=[*(settings.history or ()), *earlier])
        with contextlib.closing(Row(link.connect(), own, prompt)) as row:
            if _is_mlflow_probe():
                return ""
            error = row.advance()
        if isinstance(target, Target):  # An agent in the kernel traces its own tools.
            _trace_calls(row.turn)
        if error or row.turn.status != "completed":
            raise _failure(row, error)
        return row.turn.text

    return predict


def _split(given: list[Any]) -> tuple[Messages, str]:
    """The history and the prompt."""
    messages: Any = given[0] if len(given) == 1 else None
    if isinstance(messages, str):
        return [], messages
    # A DataFrame that was read from Parquet holds arrays in place of lists.
    listed: list[Any] = list(messages) if isinstance(messages, Iterable) else []
    *earlier, last = listed or [{}]
    is_prompt = isinstance(last, Mapping) and last.get("role") == "user"
    prompt = plain_text(last.get("content")) if is_prompt else None
    if not isinstance(prompt, str):
        raise UsageError(
            "Give one of messages, input and question: a text, or a list of messages that ends "
            'with {"role": "user", "content": "..."}.'
        )
    return earlier, prompt


def _is_mlflow_probe() -> bool:
    """`evaluate` first tries the function on the first row, and throws the answer away.

    Asking the agent then would run that row's tools twice. MLflow gives no sign but its stack.
    """
    return any(
        frame.f_code.co_name == "check_model_prediction"
        and frame.f_globals.get("__name__", "").startswith("mlflow.")
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


def _trace_calls(turn: Turn) -> None:
    """Scorers of tool calls read them from the trace of the prediction."""
    mlflow = sys.modules.get("mlflow")
    if mlflow and turn.tool_calls and mlflow.get_current_active_span():
        for call in turn.tool_calls:
            with mlflow.start_span(call.name, span_type="TOOL") as span:
                span.set_inputs(call.arguments)
                span.set_outputs(call.output)


def _failure(row: Row, error: AgentError | None) -> AgentError:
    failure = error or RunFailed(result_of(row.turn).error or "The run did not complete.")
    if row.reached_agent and _INVITES_RETRY.search(str(failure)):
        cause = failure
        failure = RunFailed(
            "The run did not complete, and its tools may have run, so it must not be tried "
            "again blindly. The cause is in this error's traceback, and in `.turn.error`."
        )
        failure.__cause__ = cause
    failure.turn = row.turn
    return failure
