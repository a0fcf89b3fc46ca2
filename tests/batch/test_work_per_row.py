"""What a row costs, counted in work and not in time."""

import gc
import os
import threading

import pytest

from agentwidget import ask_many
from agentwidget.conversation.conversation import Conversation
from agentwidget.session.mask import Mask
from tests.standins.loopback import wait_until
from tests.survival.canned import DONE, CannedServer, frames

from .reading import column


@pytest.fixture
def server():
    with CannedServer() as server:
        server.chunks = [*frames({"type": "response.output_text.delta", "delta": "Hi"}), DONE]
        yield server


@pytest.fixture
def conversations(monkeypatch):
    """The ids of those that are alive, while the collector is off."""
    alive, begin = set(), Conversation.__init__
    monkeypatch.setattr(Conversation, "__init__", lambda self: alive.add(id(self)) or begin(self))
    monkeypatch.setattr(Conversation, "__del__", lambda self: alive.discard(id(self)), False)
    gc.disable()
    yield alive
    gc.enable()


@pytest.mark.parametrize(("status", "outcome"), [(200, "completed"), (500, "failed")])
@pytest.mark.parametrize("protocol", ["responses", "invocations"])
def test_a_row_is_freed_when_it_ends(server, conversations, journal, protocol, status, outcome):
    server.status = status
    if protocol == "invocations":
        server.chunks, server.state = frames({"type": "run.completed"}), {"status": outcome}
    rows = ask_many(server.url, ["a", ["b", "c"]], protocol=protocol, journal=journal)
    assert column(rows, "status") == [outcome] * 2 and not conversations


@pytest.mark.parametrize("agent", ["demo", lambda messages: "Hi", lambda messages: 1 / 0])
def test_a_row_of_an_agent_in_the_kernel_is_freed_too(conversations, agent):
    assert len(ask_many(agent, ["Refund order 1042", "b"])) == 2
    wait_until(lambda: not conversations)


def test_a_checkpoint_reads_only_what_is_new(server, journal, monkeypatch):
    read, log = [], Mask.log
    monkeypatch.setattr(Mask, "log", lambda *given: read.append(log(*given)) or read[-1])
    [row] = ask_many(server.url, [["a"] * 10], protocol="responses", journal=journal)
    entries = [id(entry) for piece in read for entry in piece]
    assert row["status"] == "completed" and len(entries) == len(set(entries)) > 10


def test_rows_share_a_sync_and_none_leaves_before_its_own(server, journal, monkeypatch):
    synced, early = [], []

    def sync(_):
        on_disk = journal.read_text()
        if threading.current_thread().name == "agentwidget-batch":
            wait_until(lambda: journal.read_text().count("checkpoint") == 8)
            sent = (post["input"][0]["content"] for post in server.posts)
            early.extend(prompt for prompt in sent if prompt not in "".join(synced))
            synced.append(on_disk)

    monkeypatch.setattr(os, "fsync", sync)
    rows = ask_many(
        server.url, [f"row {n}" for n in range(8)], protocol="responses", journal=journal
    )
    assert column(rows, "answer") == ["Hi"] * 8
    assert synced[-1].count("checkpoint") == 8 and not early
    assert sum('"answer"' not in each for each in synced) <= 2  # A slow row may sync a result.
