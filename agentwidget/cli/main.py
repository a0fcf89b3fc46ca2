"""The `agentwidget` command. It exits with 0 if all went well, 1 if not, 2 if misused."""

from __future__ import annotations

import argparse
import dataclasses
import io
import json
import logging
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from ..backends.options import Options, definitions
from ..conversation.errors import AgentError, UsageError
from .doctor import TIMEOUT_S, examine
from .report import Report
from .serve import command as serve
from .step import Step

_TEXT_OPTIONS = ("profile", "protocol", "mode", "model", "tracking_uri", "experiment")
_JSON_OPTIONS = ("headers", "custom_inputs", "parameters", "databricks_options")
_OPTIONS = {
    "doctor": (*_TEXT_OPTIONS, "actor", *_JSON_OPTIONS),
    "serve": (*_TEXT_OPTIONS, "system", *_JSON_OPTIONS),
}
_OTHER_FLAGS = {"doctor": ("ask", "timeout", "show_names"), "serve": ()}
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    given = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A server's words may not fit the console.
        sys.stdout.reconfigure(errors="replace")
    named = _OPTIONS[given.command]
    options = {name: value for name in named if (value := getattr(given, name)) is not None}
    try:
        if given.command == "doctor":
            return _doctor(given, options)
        serve.run(given, options)
    except UsageError as error:
        parser.error(_with_flags(str(error), given.command))
    except AgentError as error:
        print(f"agentwidget: {_with_flags(str(error), given.command)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _doctor(given: argparse.Namespace, options: dict[str, Any]) -> int:
    ask = given.prompt or given.ask
    steps = examine(given.target, ask, given.timeout, given.show_names, options)
    before = logging.root.manager.disable
    if not given.show_names:  # Libraries log hosts, and people paste the whole terminal.
        logging.disable()
    try:
        report = Report(_printed(steps), show_names=given.show_names)
    finally:
        logging.disable(before)
    print(f"\n{_with_flags(report.summary, 'doctor')}")
    return 0 if report else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="agentwidget")
    commands = parser.add_subparsers(dest="command", required=True)
    about = "Check each step between this machine and an agent."
    add = commands.add_parser("doctor", help=about, description=about).add_argument
    add("target", help='"apps/<name>", "endpoints/<name>", "genie/<id or title>", a name or a URL.')
    add("--ask", action="store_true", help="Also send a greeting. No call is approved.")
    add("--prompt", help="Send this in place of the greeting.")
    add("--timeout", type=float, default=TIMEOUT_S, help="Seconds to wait for the answer.")
    add("--show-names", action="store_true", help="Show hosts, users, agents and paths.")
    about = "Put the chat on a page of its own, with a conversation for each visitor."
    serve.add_arguments(commands.add_parser("serve", help=about, description=about))
    for command, names in _OPTIONS.items():
        for name in names:
            kind: dict[str, Any] = {"type": _json, "metavar": "JSON"}
            commands.choices[command].add_argument(
                _flag(name),
                help=definitions(Options)[name][1].meaning,
                **(kind if name in _JSON_OPTIONS else {}),
            )
    return parser


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:  # argparse would repeat the text, which may hold a credential.
        raise argparse.ArgumentTypeError(f"it is not JSON. {error}") from None


def _printed(steps: Iterator[Step]) -> Iterator[Step]:
    for step in steps:
        print(dataclasses.replace(step, detail=_with_flags(step.detail, "doctor")), flush=True)
        yield step


def _with_flags(text: str, command: str) -> str:
    """The text, with a flag such as `--profile` for each of Python's keywords, as `profile=`."""
    names = "|".join((*_OPTIONS[command], *_OTHER_FLAGS[command]))
    keyword = re.compile(rf"\b({names})=(True|(?=[\"{{]))?")
    return keyword.sub(lambda match: _flag(match[1]) + (" " if match[2] == "" else ""), text)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
