"""A conversation as a test: its saved file, and a pytest file that checks the agent against it."""

from __future__ import annotations

import hashlib
import re
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..backends.base import Address
from ..backends.options import DEFAULTS, inherited
from ..backends.tools.tool import Tool
from ..conversation.errors import UsageError
from ..conversation.secrets import has_mark, is_credential
from ..conversation.state import TurnState
from ..session.controller import Controller
from ..session.session import Session, controller_of
from .call_rows import is_undecided
from .comparison import is_finished
from .recorded_decisions import Undecidable, decision_for
from .rerun import prompts_of
from .snippets import variable_for

_TEST = """\
{imports}

SAVED = Path(__file__).with_name({saved!r})
{helpers}

def test_{name}():
{notes}    assert check(
        SAVED,
{arguments}    )
"""
_MISSING = """

def missing(what):
    pytest.fail(f"{what} lived in the notebook. Move it to a module, and import it here.")
"""


class ExportedFile(Struct):
    """A file for the page to download."""

    name: str
    text: str


class ExportedTest(Struct):
    """A pytest file and its conversation. `notes` say what is left to do before it can pass."""

    test: ExportedFile
    conversation: ExportedFile
    notes: list[str]


def exported_test(session: Session) -> ExportedTest:
    if not (prompts := prompts_of(session)):
        raise UsageError("There is no prompt to test yet. Ask something first.")
    with tempfile.TemporaryDirectory() as folder:
        session.save(path := Path(folder, "saved.jsonl"))
        data = path.read_bytes()
    # With a digest, a browser never has to rename a second export, which the test could not find.
    words = re.findall(r"[a-z0-9]+", prompts[0].prompt.lower())[:4] or ["conversation"]
    name = f"{'_'.join(words)[:40]}_{hashlib.sha256(data).hexdigest()[:6]}"
    source = _Source(controller_of(session))
    arguments = source.arguments()
    notes = [*source.notes, *dict.fromkeys(_obstacles(prompts))]
    test = _TEST.format(
        imports=source.imports(),
        saved=f"{name}.jsonl",
        helpers=_MISSING * source.is_incomplete,
        name=name,
        notes="".join(f"{line}\n" for note in notes for line in _comment(note)),
        arguments="".join(f"        {argument},\n" for argument in arguments),
    )
    conversation = ExportedFile(f"{name}.jsonl", data.decode())
    return ExportedTest(ExportedFile(f"test_{name}.py", test), conversation, notes)


class _Source:
    """A session's agent and options as Python source. Secrets come from the environment."""

    def __init__(self, controller: Controller) -> None:
        self.notes: list[str] = []
        self.is_incomplete = False
        self._controller = controller
        self._standard = {"from pathlib import Path"}
        self._ours = {"check"}
        self._own: set[str] = set()

    def arguments(self) -> list[str]:
        address, options = self._controller.address, self._controller.snapshot().options
        arguments = [self._agent(address)]
        if getattr(address.target, "params", None) and not address.in_kernel:
            self.notes.append("The URL's query is left out, as it may be secret. Add it.")
        kept = inherited(options, "agent") | {name: options[name] for name in ("actor", "profile")}
        for name, value in kept.items():
            if value != DEFAULTS[name] and name != "experiment":
                arguments.append(
                    f"{name}={self._spelled(name, value, is_secret=name == 'headers')}"
                )
        return arguments

    def imports(self) -> str:
        ours = [f"from agentwidget import {', '.join(sorted(self._ours))}"]
        groups = (
            sorted(self._standard, reverse=True),
            ["import pytest"] * self.is_incomplete + ours,
            sorted(self._own),
        )
        return "\n\n".join("\n".join(group) for group in groups if group)

    def _agent(self, address: Address) -> str:
        if not address.in_kernel or isinstance(address.target, str):
            return repr(address.label)
        if address.target is None:  # As in a trace that was opened only to be read.
            self.notes.append("This conversation has no agent. Put in the one to check.")
            return repr("apps/<name>")
        return self._imported(address.target, "The agent")

    def _spelled(self, name: str, value: Any, *, is_secret: bool = False) -> str:
        if isinstance(value, dict):
            members = (
                f"{key!r}: {self._spelled(key, each, is_secret=is_secret or is_credential(key))}"
                for key, each in value.items()
            )
            return f"{{{', '.join(members)}}}"
        if isinstance(value, list | tuple):
            members = (self._spelled(name, each, is_secret=is_secret) for each in value)
            return f"[{', '.join(members)}]"
        if isinstance(value, Tool):
            return self._tool(value)
        if callable(value):
            return self._imported(value, f"The function for {name}=")
        if isinstance(value, str) and (is_secret or has_mark(self._controller.secrets.mark(value))):
            self._standard.add("import os")
            self.notes.append(f"Set {variable_for(name)}, whose value is not written here.")
            return f"os.environ[{variable_for(name)!r}]"
        return repr(value)

    def _tool(self, tool: Tool) -> str:
        self._ours.add("Tool")
        function = self._imported(tool.function, f"The tool {tool.name}")
        plain = Tool(tool.function, name=tool.name)
        arguments = [function, f"approval={tool.approval}"]
        arguments += [f"name={tool.name!r}"] * (tool.name != function)
        arguments += [f"description={tool.description!r}"] * (tool.description != plain.description)
        return f"Tool({', '.join(arguments)})"

    def _imported(self, value: object, what: str) -> str:
        if found := _home_of(value):
            self._own.add("from {} import {}".format(*found))
            return found[1]
        self.is_incomplete = True
        self.notes.append(f"{what} lives in this notebook. Move it to a module, and import it.")
        return f"missing({what!r})"


def _home_of(value: object) -> tuple[str, str] | None:
    """A module that holds the object, and its name there. The one that defines it comes first."""
    modules = dict(sys.modules)
    for module in (getattr(value, "__module__", None) or "", *modules):
        names = getattr(modules.get(module), "__dict__", {})
        if _is_public(*module.split(".")) and names.get("__file__"):
            for name, held in list(names.items()):
                if held is value and _is_public(name):
                    return module, name
    return None


def _is_public(*names: str) -> bool:
    return all(name.isidentifier() and not name.startswith("_") for name in names)


def _obstacles(prompts: list[TurnState]) -> Iterator[str]:
    """What would keep even the same agent from passing."""
    for number, turn in enumerate(prompts, 1):
        if not is_finished(turn):
            yield f"Prompt {number} did not finish, so it cannot pass. Fork before it."
        # What another agent allowed says nothing about this one.
        for call in () if turn.is_given else turn.calls.values():
            try:
                if call.approval and not is_undecided(call):
                    decision_for(call, call, "simulated")
            except Undecidable as error:
                yield str(error)


def _comment(note: str) -> list[str]:
    """A note as comment lines. The agent chooses a tool's name, which must not end them."""
    text = "".join(char if char.isprintable() else " " for char in note)
    return textwrap.wrap(text, 96, initial_indent="    # ", subsequent_indent="    # ")
