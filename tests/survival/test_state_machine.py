"""Any order of ask, decide, stop, save and load: a tool runs as often as it was approved."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from agentwidget import AgentError, Approve, Reject, Session
from tests.standins.stage import REJOINABLE

from .snapshot import snapshot

WAITING_CALLS = {"hello": 0, "order": 0, "refund": 1, "both": 2}


class Conversation(RuleBasedStateMachine):
    def __init__(self, server, path):
        super().__init__()
        self.server, self.path = server, path
        path.unlink(missing_ok=True)
        self.session = Session(server.url, actor="ada")
        self.prompts, self.waiting, self.approved, self.to_run = [], 0, 0, 0
        self.stale = []

    @rule(prompt=st.sampled_from(list(WAITING_CALLS)), stop=st.booleans())
    def ask(self, prompt, stop):
        if self.waiting:
            with pytest.raises(AgentError, match="waiting for a decision"):
                self.session.ask(prompt)
            return
        for event in self.session.stream(prompt):
            if stop and event.type == "accepted":
                self.session.stop()
        if self.session.turns[-1].status == "stopped":
            self.reload()
            self.session.rejoin()
        self.prompts.append(prompt)
        self.waiting = WAITING_CALLS[prompt]

    @precondition(lambda self: self.waiting)
    @rule(approve=st.booleans(), position=st.sampled_from([0, -1]))
    def decide(self, approve, position):
        call = self.session.pending[position]
        self.session.decide(call, Approve() if approve else Reject())
        self.stale.append(call)
        self.waiting -= 1
        self.to_run += approve
        if not self.waiting:
            self.approved, self.to_run = self.approved + self.to_run, 0

    @precondition(lambda self: self.stale)
    @rule()
    def click_late(self):
        with pytest.raises(AgentError, match="not waiting"):
            self.session.decide(self.stale[-1], Approve())

    @rule()
    def stop_while_idle(self):
        self.session.stop()

    @rule()
    def reload(self):
        before = snapshot(self.session)
        self.session.save(self.path)
        self.session.close()
        self.session = Session.load(self.path)
        assert snapshot(self.session) == before

    @invariant()
    def matches_the_model(self):
        turns, ran = self.session.turns, self.server.shop.ran
        assert [turn.prompt for turn in turns] == self.prompts
        assert len(self.session.pending) == self.waiting
        assert sum(turn.status != "completed" for turn in turns) == bool(self.waiting)
        assert ran["refund_order"] == self.approved
        assert ran["lookup_order"] == self.prompts.count("order")

    def teardown(self):
        self.session.close()


@pytest.mark.parametrize("kind", REJOINABLE)
def test_any_order_of_steps(start, tmp_path, kind):
    run_state_machine_as_test(
        lambda: Conversation(start(kind), tmp_path / "chat.jsonl"),
        settings=settings(
            max_examples=10, stateful_step_count=15, derandomize=True, deadline=None, database=None
        ),
    )
