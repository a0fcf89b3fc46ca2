"""Each option completes, is documented and is type-checked, wherever it is taken."""

import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell

import agentwidget

ROOT = Path(__file__).parents[2]
TABLE = (ROOT / "docs/reference.md").read_text().split("## Options")[1].split("\n## ")[0]
DOCUMENTED = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", TABLE, re.M))))
LOOK = {
    "title",
    "height",
    "theme",
    "suggestions",
    "placeholder",
    "layout",
    "static_copy",
    "autosave",
}
TAKERS = {
    "Session": DOCUMENTED,
    "AgentChat": DOCUMENTED | LOOK,
    "Compare": (DOCUMENTED | LOOK) - {"journal", "session_id", "headers"},
    "ask_many": DOCUMENTED - {"session_id"}
    | {"column", "per_row", "repeat", "warehouse", "progress", "version", "into"},
    "check": DOCUMENTED - {"session_id", "history", "journal"}
    | {"decisions", "wording", "timeout", "concurrency", "progress"},
    "predict_fn": DOCUMENTED - {"session_id", "journal"},
    "doctor": DOCUMENTED | {"ask", "timeout", "show_names"},
}


@pytest.mark.parametrize("name", TAKERS)
def test_the_signature_and_the_help_have_every_option(name):
    taker = getattr(agentwidget, name)
    parameters = inspect.signature(taker).parameters.values()
    assert {p.name for p in parameters if p.kind is p.KEYWORD_ONLY} == TAKERS[name]
    shown = pydoc.render_doc(taker, renderer=pydoc.plaintext)
    assert [option for option in TAKERS[name] if not re.search(rf" {option}: [\w\"]", shown)] == []


@pytest.mark.parametrize("name", TAKERS)
def test_a_notebook_completes_an_option(name, tmp_path):
    shell = InteractiveShell(ipython_dir=str(tmp_path), user_ns={name: getattr(agentwidget, name)})
    line = f'{name}("demo", reconn'
    with provisionalcompleter():
        offered = [each.text for each in shell.Completer.completions(line, len(line))]
    assert "reconnect_timeout=" in offered


PROGRAM = """
from agentwidget import AgentChat, Approve, Compare, Request, Session, Tool
from agentwidget import ask_many, doctor, errors, events, predict_fn

async def main(session: Session) -> str:
    session.configure(mode="wait", policy=lambda call: Approve() if call.name else None)
    for event in session.stream(decisions=[Approve()]):
        if isinstance(event, events.TextDelta):
            print(event.text.upper())
    try:
        return (await session.start("Hello")).text
    except errors.TurnTimeout as error:
        return error.turn.text if error.turn else ""

def prompt_of(request: Request) -> str:
    return request.prompt

from agentwidget import Sesion  # wrong
AgentChat("demo", height=300, custom_inputs={"id": 5})
Session("m", system="Be brief.", parameters={"seed": 1}, tools=[main, Tool(len, approval=False)])
Session("m", tools=[5])  # wrong
Tool(len, approval="never")  # wrong
Session("demo", mode="streaming")  # wrong
Session("demo", custom_input={})  # wrong
Session.load("a.jsonl", actor=5)  # wrong
AgentChat("demo", theme="blue")  # wrong
Compare("demo", "demo", send_history="no")  # wrong
ask_many("demo", [], workspace="dev")  # wrong
print(doctor("demo", ask=True, profile="dev").steps[0].detail)
doctor("demo", profil="dev")  # wrong
predict_fn("demo", policy=lambda: None)  # wrong
"""


def test_mypy_checks_a_users_program(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run(
        [sys.executable, "-m", "mypy", program], cwd=ROOT, capture_output=True, text=True
    )
    wrong = {n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r":(\d+): error", done.stdout))) == wrong, done.stdout
