"""Whatever the agent and the person do, the patches add up to what a fresh page is told."""

import json
import queue
import random
import time

import pytest

from agentwidget import Session

from .page import page_of

STEPS = 120
WORDS = ["Hello", " there", "Done.", " ", "\n\n", "żółć", "\ud83d", "\ude00", "<think>", "</think>"]
WORDS += ["<name>billing</name>", "<name>", "search</name>"]


class Puppet:
    """A function agent that yields one piece at a time, when it is handed one."""

    def __init__(self):
        self._pieces = None
        """The inbox of the run that waits for a piece, if one does."""

    def __call__(self, messages):
        self._pieces = pieces = queue.SimpleQueue()
        while (piece := pieces.get()) is not None:
            if isinstance(piece, Exception):
                raise piece
            yield piece
            self._pieces = pieces

    @property
    def is_waiting(self):
        return self._pieces is not None

    def hand(self, piece):
        """None ends the run, and an exception fails it."""
        pieces, self._pieces = self._pieces, None
        if pieces:
            pieces.put(piece)


class Script:
    """Random pieces of a Responses stream."""

    def __init__(self, dice):
        self._dice = dice
        self._count = 0
        self._calls = []
        self._said = {"output_text": [], "reasoning_text": []}
        self._ids = "stable"

    def piece(self):
        self._count += 1
        if self._dice.random() < 0.15:
            self._ids = self._dice.choice(["stable", "missing", "changing"])
        makers = {
            lambda: self._delta("output_text"): 12,
            lambda: self._delta("reasoning_text"): 4,
            self._message: 4,
            self._reasoning: 1,
            self._call: 1,
            self._result: 1,
            self._approvals: 1.5,
            lambda: {"type": "error", "message": "Overloaded"}: 0.2,
            lambda: RuntimeError("Broken"): 0.5,
            lambda: None: 3,
        }
        return self._dice.choices(list(makers), list(makers.values()))[0]()

    def _id(self):
        ids = {"stable": self._dice.choice("aab"), "missing": None, "changing": f"m{self._count}"}
        return ids[self._ids]

    def _delta(self, kind):
        self._said[kind].append(word := self._dice.choice(WORDS))
        return {"type": f"response.{kind}.delta", "delta": word, "item_id": self._id()}

    def _restated(self, kind):
        """The deltas so far, the latest of them, a little more, or something else."""
        words, self._said[kind] = self._said[kind], []
        other = self._dice.choices(WORDS, k=2)
        return "".join(self._dice.choice([words, words[-2:], [*words, "[1]"], other]))

    def _message(self):
        content = [{"type": "output_text", "text": self._restated("output_text")}]
        return done(type="message", role="assistant", id=self._id(), content=content)

    def _reasoning(self):
        summary = [{"type": "summary_text", "text": self._restated("reasoning_text")}]
        return done(type="reasoning", id=self._id(), summary=summary)

    def _tool(self, id):
        self._calls.append(id)
        arguments = json.dumps({"amount": self._dice.randint(1, 3)})
        return {"name": self._dice.choice(["lookup", "refund", "delete"]), "arguments": arguments}

    def _call(self):
        id = f"c{self._count}"
        return done(type="function_call", call_id=id, **self._tool(id))

    def _result(self):
        id = self._dice.choice(self._calls[-3:] or ["unknown"])
        output = self._dice.choice(["ok", "Error: no", '[{"id": 1}, {"id": 2}]'])
        return done(type="function_call_output", call_id=id, output=output)

    def _approvals(self):
        ids = [f"r{self._count}-{number}" for number in range(self._dice.randint(1, 3))]
        return {"output": [{"type": "mcp_approval_request", "id": i, **self._tool(i)} for i in ids]}


def done(**item):
    return {"type": "response.output_item.done", "item": item}


def act(dice, page, puppet, script, settle):
    """One thing that the page offers, or that the agent does."""
    head = page.turns[max(page.turns)]["head"] if page.turns else None
    if head and head["status"] == "running":
        if dice.random() < 0.05:
            page.request("stop", turn=head["index"])
            puppet.hand(None)
            return
        for _ in range(dice.choice([1, 1, 2, 5])):  # Several pieces may share one message.
            puppet.hand(script.piece())
            settle()
    elif head and head["status"] == "interrupted":
        card = dice.choice(page.cards)
        if card["decision"]:
            page.undo(card)
        else:
            decision = dice.choice(card["allowed"])
            page.decide(card, decision, text=dice.choice(["", "No"]), always=dice.random() < 0.1)
    else:
        revisable = [index for index in page.turns if index >= page.agent["revisableFrom"]]
        choice = dice.choice(["send", "retry", "revise"])
        if choice == "retry" and head:
            page.request("retry", turn=head["index"])
        elif choice == "revise" and revisable:
            page.send("Or rather", replaces=dice.choice(revisable))
        else:
            page.send("Hello")


@pytest.mark.parametrize("seed", range(8))
def test_patches_add_up_to_a_fresh_page(seed):
    dice, puppet = random.Random(seed), Puppet()
    script = Script(dice)
    with Session(puppet) as session, page_of(session) as page:

        def settle():
            deadline = time.monotonic() + 10
            while session.turns[-1].status == "running" and not puppet.is_waiting:
                assert time.monotonic() < deadline
                time.sleep(0.0002)

        page.connect()
        try:
            for step in range(STEPS):
                act(dice, page, puppet, script, settle)
                settle()
                page.sync()
                with page_of(session) as fresh:
                    assert max(page.turns) == max(fresh.turns) == len(session.turns) - 1
                    assert page.agent == fresh.agent, f"step {step}"
                    for index in page.turns.keys() & fresh.turns.keys():
                        assert page.turns[index] == fresh.turns[index], f"step {step}"
        finally:
            session.stop()
            puppet.hand(None)
