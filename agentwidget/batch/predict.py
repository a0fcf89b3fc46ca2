"""`predict_fn`: any target as the function that `mlflow.genai.evaluate` calls."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from typing_extensions import Unpack

from ..backends.formats.message_events import prompt_in
from ..backends.options import Options, takes_options
from ..conversation.errors import AgentError, RunFailed, UsageError
from ..conversation.file import File
from ..conversation.state import TurnState
from ..forks import renew_in_children
from ..private_api import is_mlflow_probe
from .agents import Agents
from .question import PER_ROW, Question, history_and_prompts, own_options
from .results import result_of
from .row import Row
from .target import address_and_options

Messages = Sequence[Mapping[str, Any]]

# MLflow calls the function again when its error reads like this.
_INVITES_RETRY = re.compile(r"429|rate limit", re.IGNORECASE)
_MOST_CONVERSATIONS = 256
"""The simulator does not say when one is over, and runs ten at a time by default."""


@takes_options(Options, without=("session_id", "journal"))
def predict_fn(target: object, **options: Unpack[Options]) -> Callable[..., str]:
    """A function that asks `target`, and returns the answer.

    >>> predict = predict_fn("demo")
    >>> predict(question="Where is order 1041?")
    >>> mlflow.genai.evaluate(data=evaluation_rows(session), predict_fn=predict, scorers=[...])

    A row's `inputs` hold `messages`, `input` or `question`: a text, or messages that end with
    the user's. A run that fails, or pauses with no `policy` to decide, raises an `AgentError`.

    Each call is a new conversation, except that the turns of one test case of MLflow's
    `ConversationSimulator` share one. Any other input, as in a test case's `context`, is an
    option that `per_row` takes, such as `actor`, or else a field of `custom_inputs`.

    Args:
        target: Whatever `ask_many` takes. It is looked up once, on first use.
    """
    address, settings = address_and_options(target, options)
    if settings["journal"] is not None:
        raise UsageError(
            "predict_fn keeps no journal, since MLflow records each row. Leave it out."
        )
    agents, simulated = Agents(address), _Conversations()

    def begin(said: list[Any], prompt: str, files: list[File], inputs: Mapping[str, Any]) -> Row:
        cells = {n if n in PER_ROW else f"custom_inputs.{n}": value for n, value in inputs.items()}
        own = own_options(cells)
        own["history"] = [*own.get("history", ()), *said[:-1]]
        question = Question((prompt,), files=own.pop("files", None), own=own)
        own_settings, files = question.options_over(settings), [*files, *question.read_files()]
        return Row(agents.connect(own_settings), own_settings, [prompt], files=files)

    # The simulator refuses a function whose signature has both `messages` and `input`.
    def predict(
        messages: Messages | str | None = None,
        *,
        question: str | None = None,
        mlflow_session_id: str | None = None,
        **inputs: Any,
    ) -> str:
        said = _messages(
            [x for x in (messages, inputs.pop("input", None), question) if x is not None]
        )
        prompt, files = _prompt(said[-1]["content"])
        if row := None if files else simulated.take(mlflow_session_id, said[:-1]):
            row.prompts.append(prompt)
        else:
            row = begin(said, prompt, files, inputs)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(row.close)
            if is_mlflow_probe():  # Asking the agent would run the first row's tools twice.
                return ""
            with _simulated_turn(said) if mlflow_session_id else contextlib.nullcontext() as span:
                answer = _answer(row, traces_tools=address.in_kernel)
                if span:
                    span.set_outputs(answer)
            if mlflow_session_id:
                simulated.keep(mlflow_session_id, said, row)
                cleanup.pop_all()
        return answer

    return predict


class _Conversations:
    """The simulator's conversations, between their turns.

    It passes only texts back, so a new session would lose the tool calls and the agent's thread.
    """

    def __init__(self) -> None:
        self.after_fork()
        renew_in_children(self)

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, tuple[list[Any], Row]] = {}

    def take(self, id: str | None, earlier: list[Any]) -> Row | None:
        """None unless `earlier` is what was said in it, and then its answer."""
        with self._lock:
            said, row = self._open.pop(id or "", (None, None))
        return row if said == earlier[:-1] else None

    def keep(self, id: str, said: list[Any], row: Row) -> None:
        with self._lock:
            self._open[id] = said, row
            if len(self._open) > _MOST_CONVERSATIONS:
                del self._open[next(iter(self._open))]


def _messages(given: list[Any]) -> list[Any]:
    """They end with the user's prompt."""
    messages: Any = given[0] if len(given) == 1 else None
    # A DataFrame that was read from Parquet holds arrays in place of lists.
    listed = [messages] if isinstance(messages, str) else messages
    history, prompts = history_and_prompts(list(listed) if isinstance(listed, Iterable) else [])
    if not prompts or isinstance(messages, Mapping):
        raise UsageError(
            "Give one of messages, input and question: a text, or a list of messages that ends "
            'with {"role": "user", "content": "..."}.'
        )
    return [*history, *({"role": "user", "content": prompt} for prompt in prompts)]


def _prompt(content: Any) -> tuple[str, list[File]]:
    try:
        return prompt_in(content, is_strict=True)
    except ValueError as error:
        raise UsageError(f"The last message {error}") from None


def _answer(row: Row, *, traces_tools: bool) -> str:
    """An agent in the kernel traces its own tools."""
    error, turn = row.advance(), row.last
    assert turn is not None
    if not traces_tools:
        _trace_calls(turn)
    if error or turn.status != "completed":
        failure = _failure(turn, error)
        failure.turn = row.view(turn)
        raise failure
    return turn.text


@contextlib.contextmanager
def _simulated_turn(said: list[Any]) -> Iterator[Any]:
    """Its span. The simulator would make one only afterwards, with no tool calls in it."""
    if (mlflow := sys.modules.get("mlflow")) is None:
        yield None
        return
    with mlflow.start_span("predict", span_type="AGENT") as span:
        span.set_inputs({"messages": said})
        yield span


def _trace_calls(turn: TurnState) -> None:
    """Scorers of tool calls read them from the trace of the prediction."""
    mlflow = sys.modules.get("mlflow")
    if mlflow and turn.tool_calls and mlflow.get_current_active_span():
        for call in turn.tool_calls:
            with mlflow.start_span(call.name, span_type="TOOL") as span:
                span.set_inputs(call.arguments)
                span.set_outputs(call.output)


def _failure(turn: TurnState, error: AgentError | None) -> AgentError:
    failure = error or RunFailed(result_of(turn).error or "The run did not complete.")
    if turn.was_sent and _INVITES_RETRY.search(str(failure)):
        cause = failure
        failure = RunFailed(
            "The run did not complete, and its tools may have run, so it must not be tried "
            "again blindly. The cause is in this error's traceback, and in `.turn.error`."
        )
        failure.__cause__ = cause
    return failure
