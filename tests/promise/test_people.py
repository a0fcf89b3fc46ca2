"""People who ask, edit, undo, approve, stop, retry, reload and restart, and what then runs."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from agentwidget import Approve, events
from agentwidget.session import runner
from agentwidget.transport.sse import server_events
from tests.standins.shop_script import API_KEY

from .simulation import faults_in_schedule
from .worlds import KINDS, world


def findings(kind, schedules):
    with world(kind) as here, ThreadPoolExecutor(4) as pool:
        found = pool.map(partial(faults_in_schedule, here), range(schedules))
        return {seed: faults for seed, faults in enumerate(found) if faults}, here.ledger


@pytest.mark.parametrize("kind", KINDS)
def test_what_was_approved_runs_once(kind):
    found, ledger = findings(kind, 10)
    assert (found, ledger.faults) == ({}, {})
    assert (
        min(ledger.counts[what] for what in ("gated runs", "retries", "loaded copies", "forks")) > 0
    )


def approves_whatever_waits(monkeypatch):
    monkeypatch.setattr(
        "agentwidget.backends.durable.backend.require_still_waiting", lambda *_: False
    )


def forgets_unsent_decisions(monkeypatch):
    def closing(turn, ending):
        keys = turn.runs[-1].decided if ending.unsent and ending.status == "interrupted" else ()
        return [ending, *(events.Decided(k, d, "") for k in keys for d in (Approve(), None))]

    monkeypatch.setattr(runner, "closing", closing)


def hides_before_parsing(monkeypatch):
    def hiding(chunks):
        return server_events(chunk.replace(API_KEY.encode(), b"[hidden]") for chunk in chunks)

    monkeypatch.setattr("agentwidget.transport.reply.server_events", hiding)


@pytest.mark.parametrize(
    ("fault", "kind", "symptom"),
    [
        (approves_whatever_waits, "langgraph", "ran unseen"),
        (forgets_unsent_decisions, "long-running", "was dropped"),
        (hides_before_parsing, "long-running", "[hidden]'}) is not what was decided"),
    ],
)
def test_it_finds_a_fault_that_is_put_back(monkeypatch, fault, kind, symptom):
    fault(monkeypatch)
    with world(kind) as here:
        assert any(symptom in str(faults_in_schedule(here, seed)) for seed in range(300))
