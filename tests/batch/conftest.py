import signal
import threading

import pytest

from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.loopback import wait_until
from tests.standins.workspace import FakeWorkspace


@pytest.fixture
def workspace():
    with FakeWorkspace() as workspace:
        yield workspace


@pytest.fixture
def agent(workspace, monkeypatch):
    """The agent behind "endpoints/support", in the workspace that the environment names."""
    for name, value in workspace.env().items():
        monkeypatch.setenv(name, value)
    agent = workspace.add_endpoint("support", ScriptedResponsesAgent()).model
    yield agent
    agent.release.set()


@pytest.fixture
def interrupt_when():
    """Sends this process's main thread a Ctrl+C, once a condition holds."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threads = []

    def arrange(condition):
        def press():
            wait_until(condition, timeout=60)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        threads.append(threading.Thread(target=press))
        threads[-1].start()

    yield arrange
    for thread in threads:
        thread.join()
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "batch.jsonl"
