"""`check`: saved conversations as tests of an agent."""

from __future__ import annotations

import contextlib
import dataclasses
import numbers
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, get_args

from msgspec.structs import replace
from typing_extensions import Unpack

from ..backends.base import Address, Agent
from ..backends.options import Options, resolve, takes_options
from ..backends.registry import connect, locate
from ..conversation.errors import AgentError, FileError, UsageError
from ..jobs import require_timeout
from ..session.origin import inherited_options
from ..session.session import controller_of
from ..workbench.check_pool import CheckPool, Source
from ..workbench.check_report import CheckReport
from ..workbench.conversation_check import Rules
from ..workbench.recorded_decisions import Decisions
from ..workbench.wording import Wording, require_usable
from .ending import run_to_end
from .target import session_of

_FROM_THE_RECORDING = ("session_id", "history", "journal")
_OWN = ("decisions", "wording", "timeout", "concurrency", "progress")


@takes_options(Options, without=_FROM_THE_RECORDING)
def check(
    saved: object,
    agent: object,
    *,
    decisions: Decisions = "simulated",
    wording: Wording = None,
    timeout: float | None = None,
    concurrency: int = 8,
    progress: bool = True,
    **options: Unpack[Options],
) -> CheckReport:
    """Ask the saved prompts again, and compare statuses, tool calls and arguments.

    >>> assert check("refund.jsonl", "apps/my-agent")

    The report is true if every prompt passed. One that could not be checked is no pass. Tools
    that need no approval do run. Ctrl+C raises `BatchInterrupted`, whose `.rows` is the report.

    Prompts go with their attachments and raw inputs. Turns from a fork or a trace are checked, but
    a `history` is only context. Turns that a retry or a revised prompt replaced are left out, and
    so is a failed or stopped turn if the next has the same prompt and calls its tools again. A
    `thread_id` in `custom_inputs` is replaced by a new one. If the conversation went on without
    deciding a call, so does the check.

    Args:
        saved: A saved conversation, a folder of them, a `Session` or a chat, or a list of these.
            Subfolders count too, unless they are hidden.
        agent: Whatever `Session` takes, or a chat, which stands for its agent and options.
        decisions: "simulated" runs no tool that needs approval: a call that matches the recording
            gets its recorded result. "recorded" decides that very call as it was decided then, so
            an approved tool runs again.
        wording: "exact", a function (expected, answer) -> bool, or an MLflow scorer. By default,
            wording does not count. A function runs on a worker thread. A scorer gets `inputs`,
            `outputs`, `expectations["expected_response"]`, and `trace` if it requires one.
        timeout: The most seconds for one prompt.
        concurrency: The most conversations that run at once.
        progress: Whether to show a progress bar for several conversations.
    """
    address, given = _address_and_options(agent, options)
    settings = resolve(given, _OWN)
    if decisions not in get_args(Decisions):
        raise UsageError(f'decisions={decisions!r} is unknown. Use "simulated" or "recorded".')
    require_timeout(timeout)
    if not (isinstance(concurrency, numbers.Integral) and concurrency >= 1):
        raise UsageError(f"concurrency must be a whole number, 1 or more, not {concurrency!r}.")
    require_usable(wording)
    pool = CheckPool(list(_sources(saved)), Rules(decisions, wording, timeout))

    def ask() -> None:
        with _shared(address, settings) as shared:
            pool.run(shared, given, concurrency, progress=progress)

    report: CheckReport = run_to_end(ask, lambda _: pool.report())
    if not report and "PYTEST_CURRENT_TEST" in os.environ:
        print(report)
    return report


def _address_and_options(agent: object, options: Options) -> tuple[Address, dict[str, Any]]:
    if refused := [name for name in _FROM_THE_RECORDING if options.get(name) is not None]:
        raise UsageError(
            f"A check asks each conversation from its saved start, in a session of its own. Leave "
            f"{refused[0]}= out."
        )
    given = {name: value for name, value in options.items() if name not in _FROM_THE_RECORDING}
    if (session := session_of(agent)) is None:
        return locate(agent), given
    now = controller_of(session).snapshot()
    # A chat's policy would let gated tools run unasked.
    return controller_of(session).address, inherited_options(now, now) | {"policy": None} | given


def _sources(saved: Any) -> Iterator[Source]:
    is_many = isinstance(saved, Iterable) and not isinstance(saved, str | bytes | dict)
    for number, each in enumerate(saved if is_many else [saved], 1):
        if session := session_of(each):
            yield Source(f"Conversation {number}" if is_many else "The conversation", session)
        elif isinstance(each, str | os.PathLike):
            yield from (Source(str(file), file) for file in _files(Path(each).expanduser()))
        else:
            raise UsageError(
                f"A {type(each).__name__} is not a conversation. Pass the path of a saved one or "
                "of a folder, a Session, or a list of them."
            )


def _files(path: Path) -> list[Path]:
    """A folder with no conversation stands for itself, so that the report names it."""
    if not path.exists():
        raise FileError(f"{path} does not exist. Check the path.")
    found = sorted(path.rglob("*.jsonl")) if path.is_dir() else []
    # Jupyter keeps stale copies in .ipynb_checkpoints.
    shown = [f for f in found if not any(p.startswith(".") for p in f.relative_to(path).parts)]
    return shown or [path]


@contextlib.contextmanager
def _shared(address: Address, options: Options) -> Iterator[Address]:
    """The agent is looked up once. If that fails, each conversation's report says why."""
    found: Agent | AgentError
    with contextlib.ExitStack() as cleanup:
        try:
            found = connect(address, options)
            cleanup.callback(found.close)
        except AgentError as error:
            found = error

        def lend(_: Options) -> Agent:
            if isinstance(found, AgentError):
                raise AgentError(str(found), unsent=True)
            return replace(found, close=lambda: None)

        yield dataclasses.replace(address, connect=lend)
