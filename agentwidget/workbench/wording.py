"""Judges the wording of an answer: exactly, with a function or with an MLflow scorer."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable
from typing import Any, Literal

from ..backends.local.function import is_a
from ..conversation.errors import UsageError
from ..session.turn import Turn

Wording = Literal["exact"] | Callable[..., Any] | None

_SIGNATURE = "a function (expected, answer) -> bool"


def require_usable(wording: object) -> None:
    if wording is None or wording == "exact" or _is_scorer(wording):
        return
    if not callable(wording) or inspect.isclass(wording) or inspect.iscoroutinefunction(wording):
        raise UsageError(
            f'wording must be "exact", {_SIGNATURE} or an MLflow scorer such as Correctness(), '
            f"not {wording!r}."
        )
    try:
        inspect.signature(wording).bind("", "")
    except TypeError as error:
        raise UsageError(f"wording must be {_SIGNATURE}, but: {error}.") from None
    except ValueError:  # A built-in function may have no signature.
        pass


def objection(wording: Any, expected: str, turn: Turn, inputs: dict[str, Any]) -> str | None:
    """What is wrong with the turn's answer; None if nothing is. Raises if it cannot be judged."""
    if wording == "exact":
        return None if turn.text == expected else "The wording differs."
    name = getattr(wording, "name", None) or getattr(wording, "__name__", type(wording).__name__)
    try:
        if _is_scorer(wording):
            trace = inspect.signature(wording.__call__).parameters.get("trace")
            found = wording.run(
                inputs=inputs,
                outputs=turn.text,
                expectations={"expected_response": expected},
                trace=turn.trace() if trace and trace.default is trace.empty else None,
            )
        else:
            found = wording(expected, turn.text)
    except AssertionError as error:
        return f"{name} refuses the answer. {error}".rstrip()
    verdicts = (found or [None]) if type(found) is list else [found]  # No verdict is like None.
    refusals = list(filter(_is_refusal, verdicts))
    rationales = (getattr(each, "rationale", None) or "" for each in refusals)
    return f"{name} refuses the answer. {' '.join(rationales)}".rstrip() if refusals else None


def _is_scorer(wording: object) -> bool:
    return is_a(wording, "mlflow", "Scorer")


def _is_refusal(found: Any) -> bool:
    """Whether a verdict is no. One that is not plainly yes or no, such as 0.1, raises."""
    if is_a(found, "mlflow", "Assessment"):
        if error := getattr(found, "error", None):
            raise ValueError(getattr(error, "error_message", None) or error)
        found = found.value
    if isinstance(found, str) and found.lower() in ("yes", "no"):
        return found.lower() == "no"
    if (isinstance(found, numbers.Real) or is_a(found, "numpy", "generic")) and found in (0, 1):
        return not found
    raise ValueError(f'It gave {found!r}. Have it give True or False, or "yes" or "no".')
