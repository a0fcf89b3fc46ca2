"""Export's "As a test", run by a real pytest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from agentwidget import Tool
from tests.standins.model import ModelServer
from tests.widget.page import Refused, query

SECRET = "s3cret-of-the-shop"
AGENTS = """
from pathlib import Path

def refund_order(order_id: int, amount: float) -> str:
    Path(__file__).with_name("refunded").touch()
    return "Refunded"

def greeter(messages):
    return "Hello"
"""


def test_exported_tests_pass_or_say_why_not(connect, tmp_path, monkeypatch):
    def export(session, *prompts):
        for prompt in prompts:
            session.ask(prompt)
            if session.pending:
                session.approve()
        made = query(session, "export", format="test")
        for file in (made["test"], made["conversation"]):
            assert SECRET not in file["text"]
            (tmp_path / file["name"]).write_text(file["text"])
        return made

    (tmp_path / "shop_agents.py").write_text(AGENTS)
    monkeypatch.syspath_prepend(tmp_path)
    from shop_agents import greeter, refund_order

    with ModelServer() as model:
        options = {"headers": {"X-Key": SECRET}, "model": "shop", "system": 'Say """ \\ it.'}
        made = export(connect(model.url, tools=[Tool(refund_order)], **options), "refund")
        assert made["notes"] == ["Set AGENT_X_KEY, whose value is not written here."]
        (tmp_path / "refunded").unlink()
        export(connect(greeter), '你好 """\nimport os')
        export(connect(lambda messages: "Hi"), "In the notebook")
        test = tmp_path / export(connect("demo"), "Refund order 1042")["test"]["name"]
        changed = test.read_text().replace("'demo'", "lambda messages: 'No.'")
        (tmp_path / "test_changed.py").write_text(changed)
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q"],
            cwd=tmp_path,
            env=os.environ | {"AGENT_X_KEY": SECRET, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
        )
    assert "2 failed, 3 passed" in done.stdout, done.stdout
    assert (
        'assert <check: 1 failed. "Refund order 1042": No longer calls lookup_order(' in done.stdout
    )
    assert "No longer calls refund_order(order_id=1042, amount=89.0" in done.stdout
    assert "The agent lived in the notebook" in done.stdout
    assert not Path(tmp_path, "refunded").exists()


def test_an_empty_conversation_is_no_test(connect):
    with pytest.raises(Refused, match="no prompt"):
        query(connect("demo"), "export", format="test")


def test_a_tool_that_belongs_to_no_module_is_left_to_import(connect):
    with ModelServer() as model:
        session = connect(model.url, model="shop", tools=[{1042: "Shipped"}.get])
        session.ask("hello")
    [note] = query(session, "export", format="test")["notes"]
    assert note.startswith("The tool get lives in this notebook")
