"""One schedule: people who share a conversation and act at random, while the network fails."""

import contextlib
import itertools
import random
import tempfile
from pathlib import Path

from agentwidget import Session
from tests.standins.fault_proxy import FaultProxy
from tests.standins.shop_script import API_KEY
from tests.widget.page import page_of

from .person import Person

STEPS = 16
_WHILE_A_CALL_WAITS = {
    "decide": 10,
    "decide what was seen": 4,
    "approve_all": 2,
    "undo": 3,
    "look": 2,
    "fault": 5,
    "copy": 4,
    "fork": 2,
    "restart": 2,
    "reload": 1,
    "retry": 1,
    "ask": 1,
}
_OTHERWISE = {
    "ask": 5,
    "retry": 5,
    "stop": 2,
    "fault": 2,
    "decide what was seen": 2,
    "copy": 1,
    "fork": 1,
    "restart": 1,
}


def faults_in_schedule(world, seed):
    """Every broken promise that the schedule met. Threads make a few steps differ between runs."""
    with contextlib.ExitStack() as exits:
        return _Schedule(world, random.Random(seed), exits).run()


class _Schedule:
    def __init__(self, world, random, exits):
        self.world, self.random, self.ledger = world, random, world.ledger
        self.folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        self.files = (self.folder / f"{number}.jsonl" for number in itertools.count())
        self.proxy = world.url and exits.enter_context(FaultProxy(world.url))
        self.target = self.proxy.url + world.path if self.proxy else world.target
        self.options = {"headers": world.headers} if self.proxy else dict(world.options)
        self.options |= {"custom_inputs": {} if self.proxy else {"api_key": API_KEY}}
        self.options |= {"reconnect_timeout": 1, "actor": "ada"}
        self.options["mode"] = random.choice(["stream", "stream", "wait", "background"])
        self.has_policy = random.random() < 0.3
        self.present, self.everyone, self.errands = [], [], set()

    def run(self):
        first = self._join(
            Session, journal=next(self.files) if self.random.random() < 0.6 else None
        )
        self.errands.add(first.ask())
        first.wait()
        for _ in range(STEPS):
            person = self.random.choice(self.present)
            weights = _WHILE_A_CALL_WAITS if person.session.pending else _OTHERWISE
            self._step(person, self.random.choices([*weights], [*weights.values()])[0])
            for waiter in self.present if self.random.random() < 0.75 else ():
                waiter.wait()
        for person in self.present:
            person.wait()
            person.close()
        return self._findings()

    def _step(self, person, step):
        match step:
            case "ask":
                self.errands.add(person.ask())
            case "decide":
                person.look()
                person.decide()
            case "decide what was seen":
                person.decide()
            case "fault" if self.proxy:
                self.proxy.faults += self.world.faults(self.random)
                self.ledger.count("faults")
            case "copy" if len(self.present) < 3:
                self._copy(person)
            case "restart" if person.journal:
                self._restart(person)
            case "fork" if len(self.present) < 3:
                self._fork(person)
            case "fault" | "copy" | "fork" | "restart":
                pass
            case _:
                getattr(person, step)()

    def _copy(self, person):
        if self.world.keeps_sessions and self.random.random() < 0.6:
            self._join(Session, session_id=person.session.session_id).look()
            self.ledger.count("reopened copies")
        else:
            person.session.save(path := next(self.files))
            self._join(lambda *a, **k: Session.load(path, *a, **k), heir_of=person).look()
            self.ledger.count("loaded copies")

    def _fork(self, person):
        count = len(person.session.turns)
        at = self.random.choice([count, self.random.randint(0, count)])
        journal = next(self.files) if self.random.random() < 0.3 else None

        def fork(_target, journal, policy, **_options):
            return person.session.fork(at, journal=journal, policy=policy)

        self.ledger.fork(self._join(fork, journal=journal), person.session.turns[:at], person)
        self.ledger.count("forks")

    def _restart(self, person):
        """A killed kernel leaves its journal as it was at that moment."""
        (path := next(self.files)).write_bytes(person.journal.read_bytes())
        self.present.remove(person)
        person.close()
        self._join(Session, heir_of=person, journal=path)
        self.ledger.count("restarts")

    def _join(self, open_session, heir_of=None, **options):
        person = Person(self.ledger, self.random)
        if heir_of:
            person.typed = dict(heir_of.typed)
            journal = options.get("journal")
            self.ledger.inherit(person, heir_of, journal and journal.read_text())
        policy = person.policy if self.has_policy else None
        person.session = open_session(self.target, **self.options, **options, policy=policy)
        person.journal = options.get("journal")
        if not heir_of:
            with page_of(person.session) as page:
                page.connect()
        self.present.append(person)
        self.everyone.append(person)
        return person

    def _findings(self):
        found = [fault for errand in self.errands for fault in self.ledger.faults.pop(errand, ())]
        found += [error for person in self.everyone for error in person.errors]
        kept = [file.read_text() for file in self.folder.glob("*.jsonl")]
        kept += [text for person in self.everyone for text in person.shown]
        return found + ["the secret was shown or stored"] * any(API_KEY[5:] in t for t in kept)
