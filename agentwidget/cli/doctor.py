"""`doctor`: checks, step by step, everything between this process and an agent."""

from __future__ import annotations

import contextlib
import numbers
import os
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

from typing_extensions import Unpack

from ..backends.base import Address, Agent
from ..backends.options import Options, inherited, resolve, takes_options
from ..conversation.errors import AgentError, RequestError, TurnTimeout, UsageError
from ..session.session import Session
from ..tracing.advice import WAREHOUSE_VARIABLE
from ..tracing.stores import open_store
from ..tracing.workspace_store import WorkspaceTraces
from ..transport.run_context import RunContext, giving_up_after
from .connection import NOT_REACHED, ConnectionCheck
from .redaction import Redactor
from .report import Report
from .step import Step
from .versions import check_versions

GREETING = "Say hello in one short sentence, without using a tool."
TIMEOUT_S = 120.0
_AGENTS_STATUSES = (400, 422, 500)
"""The statuses under which a server passes on an agent's own exception."""


@takes_options(Options)
def doctor(
    target: object,
    *,
    ask: bool | str = False,
    timeout: float = TIMEOUT_S,
    show_names: bool = False,
    **options: Unpack[Options],
) -> Report:
    """Check versions, sign-in, the agent, permission, its protocol and its trace store.

    >>> report = doctor("apps/my-agent")
    >>> if not report:
    ...     print(report)

    Shown in a notebook, the report also checks what the host allows the widget. It has no use
    for `policy`, `journal`, `session_id` and `history`, and ignores them.

    Args:
        target: Anything that `Session` takes.
        ask: True also sends a greeting, and a text sends that prompt. No call is approved.
        timeout: Seconds to wait for the answer, and for a SQL warehouse to start.
        show_names: True shows hosts, users, agents and paths, so the report is not for the public.
    """
    return Report(examine(target, ask, timeout, show_names, options), show_names=show_names)


def examine(
    target: object, ask: bool | str, timeout: float, show_names: bool, given: Mapping[str, Any]
) -> Iterator[Step]:
    """Each step as soon as it is done."""
    if not (isinstance(timeout, numbers.Real) and timeout > 0):
        raise UsageError("timeout must be a number of seconds above 0.")
    # A check must not add to a real conversation, or run a tool that needs approval.
    kept = inherited(resolve(given, ("ask", "timeout", "show_names")), "agent", "any")
    options, redactor = resolve(kept | {"policy": None}), Redactor(show_names=show_names)
    yield check_versions()
    with contextlib.ExitStack() as resources:
        connection = ConnectionCheck(options, redactor, resources)
        yield from connection.run(target)
        if connection.agent is None or connection.address is None:
            yield Step("trace store", "skipped", NOT_REACHED)
            yield Step("run", "skipped", NOT_REACHED)
            return
        yield _check_traces(connection.agent, bool(ask), timeout, options, redactor)
        if ask:
            prompt = ask if isinstance(ask, str) else GREETING
            yield _check_run(connection.address, prompt, timeout, options, redactor)
        else:
            yield Step("run", "skipped", "Nothing was sent. To try one prompt, pass ask=True.")


def _check_traces(
    agent: Agent, may_start: bool, timeout: float, options: Options, redactor: Redactor
) -> Step:
    if agent.traces is None:
        return Step("trace store", "skipped", "This kind of agent makes no traces.")
    redactor.learn("experiment", agent.traces.experiment)
    try:
        if (store := open_store(agent.traces, options)) is None:
            if options["tracking_uri"]:
                raise AgentError("There is no MLflow store there. Check tracking_uri=.")
            return Step("trace store", "skipped", "Nothing names one. Pass tracking_uri=.")
        with contextlib.closing(store):
            on_waiting = giving_up_after(timeout, "Try again later, or raise timeout=.")
            context = RunContext(on_waiting, redactor.secrets)
            experiment = store.default_experiment(context)
            if experiment is None and options["experiment"]:
                raise AgentError("The store has no experiment of that name. Check experiment=.")
            if not (places := [experiment] if experiment else store.recent_experiments(context)):
                unnamed = "The agent names no experiment. To check one, pass experiment=."
                return Step("trace store", "skipped", unnamed)
            has_warehouse = isinstance(store, WorkspaceTraces) and os.getenv(WAREHOUSE_VARIABLE)
            if has_warehouse and not may_start:
                costly = "A search may start the SQL warehouse. To allow that, pass ask=True."
                return Step("trace store", "skipped", costly)
            store.of_session(places, str(uuid.uuid4()), context)
    except Exception as error:
        works = "Chat works without it, but trace links and feedback do not."
        return Step("trace store", "failed", f"{redactor.error(error)} {works}")
    where = f"experiment {redactor.name('experiment', experiment)}" if experiment else "the store"
    return Step("trace store", "passed", f"You may search {where}.")


def _check_run(
    address: Address, prompt: str, timeout: float, options: Options, redactor: Redactor
) -> Step:
    """Send one prompt. Neither it nor the answer goes into the report."""
    with Session(address, **options) as session:
        try:
            turn = session.ask(prompt, timeout=timeout)
        except TurnTimeout:
            late = f"No whole answer in {timeout:g} s, so the turn was stopped. Raise timeout=."
            return Step("run", "failed", late)
        except Exception as error:
            return Step("run", "failed", _run_failure(error, redactor))
        if turn.status == "interrupted":
            return Step("run", "passed", "The agent asked for a decision, and was given none.")
        if not turn.parts:
            empty = "The agent answered with nothing. See its log, or try another protocol=."
            return Step("run", "failed", empty)
        trace = "Its trace was found." if turn.trace_id else "No trace of it was found."
        return Step(
            "run", "passed", f"The agent answered with {len(turn.text)} characters. {trace}"
        )


def _run_failure(error: Exception, redactor: Redactor) -> str:
    """Why a run failed. An agent's own message is left out, as it may hold any of its data."""
    status = getattr(error, "status", None)
    is_from_platform = isinstance(error, RequestError) and (error.unsent or status is None)
    if redactor.show_names or (is_from_platform and status not in _AGENTS_STATUSES):
        return redactor.error(error)
    return (
        f"The agent failed{f' (HTTP {status})' if status else ''}. Its message may hold your "
        "data, so it is left out: pass show_names=True to read it, and see the agent's own log."
    )
