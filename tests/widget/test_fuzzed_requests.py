"""Whatever a page asks, the kernel answers in time, in JSON, and never with an unexpected error.

AGENTWIDGET_FUZZ_SECONDS makes the search go on with new seeds for that long.
"""

import contextlib
import itertools
import json
import os
import random
import time
from collections import Counter
from typing import get_args

import pytest
from msgspec import inspect as mi

from agentwidget import AgentChat, Compare, Session
from agentwidget.widget.requests import Request

from .page import Page, Refused

STEPS = 250
QUICK_SEEDS = 6
KINDS = [mi.type_info(kind) for kind in get_args(Request)]
PROMPTS = ["Refund order 1042", "Refund order 1040 and 1044", "Where is order 1041?", "Hello"]
NUMBERS = [-1, -2, 3, 10, 100_000, 2**31, 2**63 - 1, 2**63, -(2**63), 10**400]
TEXTS = ["", " ", "5", "0.5", "1e999", "-1e999", "NaN", "[Infinity]", '{"a": [1e999]}', "null"]
TEXTS += ["true", "[]", "{}", '{"a": 1}', '"x"', "\0", "\ud83d", '"\\ud83d"', "é\u202e", "9" * 5000]
TEXTS += ["9" * 400, "[" * 200 + "]" * 200, "[" * 5000 + "]" * 5000, '{"":' * 100_000]
TEXTS += ['{"a":' * 900 + "1" + "}" * 900, "stream", "wait", "refund_order", "__proto__", "../core"]
TEXTS += ["x" * 100_000, "[" * 200_000]
JUNK = [None, True, 1.5, 1e308, [], {}, [[]], {"type": "stop"}, *NUMBERS, *TEXTS]


class Fuzzer:
    """Builds requests from their types. Most name things that exist, so that they get far."""

    def __init__(self, page, seed):
        self.page = page
        self.dice = random.Random(seed)

    def request(self):
        kind = self.dice.choice(KINDS)
        if self.dice.random() < 0.3:
            wanted = "decide" if self.page.cards else "send"
            kind = next(each for each in KINDS if each.tag == wanted)
        return self.value(kind, "")

    def value(self, kind, name):
        dice = self.dice
        if name == "target":  # Any other text would be looked for on the network.
            return dice.choice([None, "demo", 5])
        if name and dice.random() < 0.02:
            return dice.choice(JUNK)
        if (likely := self.likely(name)) and dice.random() < 0.8:
            return dice.choice(likely)
        match kind:
            case mi.StructType():
                fields = [f for f in kind.fields if dice.random() < (0.99 if f.required else 0.6)]
                tag = {"type": kind.tag} if kind.tag else {}
                return tag | {f.encode_name: self.value(f.type, f.name) for f in fields}
            case mi.UnionType():
                return self.value(dice.choice(kind.types), "")
            case mi.ListType():
                return [self.value(kind.item_type, "") for _ in range(dice.choice([0, 1, 1, 1, 2]))]
            case mi.DictType():
                names = dice.sample(["amount", "order_id", "reason", "x"], dice.randrange(3))
                return {each: dice.choice(TEXTS) for each in names}
            case mi.LiteralType():
                return dice.choice(kind.values)
        scalars = {mi.IntType: [0, 1, *NUMBERS], mi.StrType: TEXTS, mi.BoolType: [True, False]}
        return dice.choice(scalars.get(type(kind), [None]))

    def likely(self, name):
        page = self.page
        keys = page.shell["panes"] + [other["key"] for other in page.shell["others"]]
        calls = [p["key"] for turn in page.turns.values() for p in turn["parts"] if "key" in p]
        return {
            "pane": keys,
            "to": keys,
            "panes": [page.shell["panes"]],
            "turn": [*page.turns][-2:],
            "key": [card["key"] for card in page.cards] or calls,
            "revision": [card["revision"] for card in page.cards],
            "text": PROMPTS + TEXTS[:8],
            "mode": ["stream"],
            "run": [0, 1],
            "start": [0, 1],
            "round": [0],
            "replaces": [None],
        }.get(name)


@contextlib.contextmanager
def some_page(seed, folder):
    recording = folder / "recording.jsonl"
    if not recording.exists():
        with Session("demo") as session:
            session.ask(PROMPTS[0])
            session.approve()
            session.save(recording)
    makers = [
        lambda: AgentChat("demo"),
        lambda: AgentChat("demo", journal=folder / f"{seed}.jsonl"),
        lambda: AgentChat(lambda messages: messages[-1]["content"]),
        lambda: Compare("demo", "demo"),
        lambda: Compare.rerun(recording, "demo"),
        lambda: AgentChat.replay(recording, speed=1000),
    ]
    with Page(makers[seed % len(makers)]()) as page:
        yield page


def fuzz(page, seed, counts):
    fuzzer = Fuzzer(page, seed)
    for step in range(STEPS):
        request = fuzzer.request()
        context = f"seed {seed}, step {step}: {json.dumps(request)[:500]}"
        try:
            if request["type"] == "sync":
                page.deliver(request)
            else:
                reply = page.reply_to(request)
                assert "Unexpected" not in reply.get("error", ""), reply["error"][:500]
                json.dumps(reply, allow_nan=False)
                counts["refused" if "error" in reply else "answered"] += 1
            if fuzzer.dice.random() < 0.1:
                time.sleep(0.02)  # Lets a turn get somewhere.
            page.sync()
        except Exception as error:
            raise AssertionError(context) from error
    json.dumps(page.patches, allow_nan=False)


@pytest.mark.timeout(0 if "AGENTWIDGET_FUZZ_SECONDS" in os.environ else 120)
def test_every_request_gets_a_reply(tmp_path):
    deadline = time.monotonic() + float(os.environ.get("AGENTWIDGET_FUZZ_SECONDS", "0"))
    counts = Counter()
    for seed in itertools.count():
        if seed >= QUICK_SEEDS and time.monotonic() > deadline:
            break
        with some_page(seed, tmp_path) as page:
            fuzz(page, seed, counts)
    print(f"{seed} seeds: {dict(counts)}")
    assert min(counts["answered"], counts["refused"]) > STEPS


@pytest.mark.parametrize(
    ("type", "fields", "cause"),
    [
        ("earlier", {"pane": 0, "before": 1}, "conversation is closed"),
        ("retry", {"turn": 7}, "no such turn"),
        ("inspect", {"turn": 7}, "no such turn"),
        ("rejoin", {"turn": -1}, "does not understand"),
        ("timeline", {"turn": "\ud83d"}, "does not understand"),
        ("send", {"text": "Hello", "panes": []}, "does not understand"),
    ],
)
def test_a_request_for_what_does_not_exist_is_refused(type, fields, cause):
    with Page(AgentChat("demo")) as page, pytest.raises(Refused, match=cause):
        page.request(type, **fields)


@pytest.mark.parametrize("text", ["1e999", "NaN", "-Infinity"])
def test_an_amount_must_be_finite(text):
    with Page(AgentChat("demo")) as page:
        page.send(PROMPTS[0])
        page.wait_until(lambda: page.turns[0]["head"]["status"] == "interrupted")
        with pytest.raises(Refused, match=r"amount .* not a finite number"):
            page.decide(page.cards[0], "edit", edits={"amount": text})
