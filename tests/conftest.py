"""Keeps every test away from the developer's own workspace, and from telemetry."""

import contextlib
import gc
import os
import signal
from pathlib import Path

import pytest

from agentwidget import Session
from tests.survival.canned import CannedServer

if not os.environ.get("AGENTWIDGET_LIVE_TARGET"):
    for name in list(os.environ):
        if name.startswith(("DATABRICKS_", "MLFLOW_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    # With no auth type, the SDK would try each cloud's metadata address in turn.
    os.environ |= {"DATABRICKS_CONFIG_FILE": os.devnull, "DATABRICKS_AUTH_TYPE": "pat"}

os.environ |= {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Or MLflow fetches model prices from the internet.
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


@pytest.fixture(autouse=True, scope="session")
def ctrl_c():
    """A background job ignores it, and so would each test that sends one."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def state_folder(tmp_path_factory, monkeypatch):
    """Decisions and conversations are kept in the user's folders, so each test has its own."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))
    return folder


@pytest.fixture
def connect():
    """Makes sessions, and closes them after the test."""
    with contextlib.ExitStack() as sessions:
        yield lambda target, **options: sessions.enter_context(Session(target, **options))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chat.jsonl"


@pytest.fixture(scope="module")
def workspace():
    """An empty workspace, which a file's tests share."""
    from tests.standins.workspace import FakeWorkspace  # Its web framework is slow to import.

    with FakeWorkspace() as workspace:
        yield workspace


@pytest.fixture
def canned():
    with CannedServer() as server:
        yield server


_TESTS = Path(__file__).parent
_SLOWEST_FIRST = ("browser", "promise", "survival", "frameworks", "batch", "workbench", "manual")
_LEFT_OUT = {
    path: variable
    for path, variable in [
        ("contract", "AGENTWIDGET_RECORDINGS"),
        ("workbench/test_recorded_feedback.py", "AGENTWIDGET_RECORDINGS"),
        ("streams/test_recorded.py", "AGENTWIDGET_STREAMS"),
    ]
    if not os.environ.get(variable)
}
"""The suites that replay recordings, which are not in this repository."""


def pytest_terminal_summary(terminalreporter):
    if _LEFT_OUT:
        suites = ", ".join(f"tests/{path} ({name})" for path, name in _LEFT_OUT.items())
        terminalreporter.line(f"Not collected, as no recordings are named: {suites}.")


def pytest_ignore_collect(collection_path, config):
    if any(collection_path.is_relative_to(_TESTS / path) for path in _LEFT_OUT):
        return True
    if collection_path.parent != _TESTS:
        return None
    # With real credentials in reach, only the live suite may run.
    if os.environ.get("AGENTWIDGET_LIVE_TARGET"):
        return collection_path.name != "live" or None
    # The other hosts are slow, and run only when named, as scripts/test-hosts does.
    is_named = any("hosts" in argument for argument in config.args)
    return (collection_path.name == "hosts" and not is_named) or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder shares its servers, so it stays on one worker. Quick ones fill the gaps last."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))
    rank = {folder: number for number, folder in enumerate(_SLOWEST_FIRST)}
    items.sort(key=lambda item: rank.get(item.path.parent.name, len(rank)))


def pytest_collection_finish():
    """The frameworks' million objects would slow every pass of the collector."""
    gc.freeze()
