"""The simulation's outside record of what people were shown, what they allowed, and what ran."""

import contextlib
import itertools
import threading
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.standins.shop_script import GATED


class Grant(NamedTuple):
    """Leave for one proposal to run with these arguments. None declines it."""

    name: str
    arguments: dict | None
    turn: int
    is_by_policy: bool = False


def proposal_of(arguments):
    """The number that tells one proposed call from every other. No edit changes it."""
    return arguments.get("order_id") or int(arguments["name"].split()[0])


def errand_of(proposal):
    return proposal // 10**9


class Ledger:
    """It stands between the agent and its tools, and judges each run as it happens."""

    def __init__(self, shop):
        self.counts = Counter()
        self.faults = defaultdict(list)
        """What went wrong, by errand."""
        self._errands = itertools.count(1)
        self._asked, self._looked_up = Counter(), Counter()
        self._grants = defaultdict(lambda: defaultdict(list))
        """By proposal, and then by the copy of the conversation in which they were given."""
        self._ran = defaultdict(set)
        self._lock = threading.RLock()
        run = shop.run
        shop.run = lambda name, arguments: self._judge(name, arguments) or run(name, arguments)

    def new_errand(self):
        return next(self._errands)

    def count(self, what):
        with self._lock:
            self.counts[what] += 1

    def asked(self, errand, times=1):
        with self._lock:
            self._asked[errand] += times

    @contextlib.contextmanager
    def granting(self, copy, grants):
        """Grants by proposal. They replace the copy's earlier ones, unless the block raises."""
        with self._lock:
            for proposal, grant in grants.items():
                self._grants[proposal][copy].append(grant)
        is_taken = False
        try:
            yield
            is_taken = True
        finally:
            with self._lock:
                for proposal, grant in grants.items():
                    held = self._grants[proposal][copy]
                    held[:] = [each for each in held if (each is grant) == is_taken]

    def inherit(self, copy, original, journal=None):
        """A killed kernel does nothing more, so only what its `journal` has was decided."""
        decided = journal and [line for line in journal.splitlines() if '"decided"' in line]
        with self._lock:
            for proposal, by_copy in self._grants.items():
                if by_copy.get(original) and (not journal or str(proposal) in str(decided)):
                    by_copy[copy] += by_copy[original]

    def fork(self, copy, turns, original):
        """A fork has leave for nothing. It only knows what has run in its turns."""
        with self._lock:
            for call in (call for turn in turns for call in turn.tool_calls):
                if call.name in GATED and call.output is not None:
                    by_copy = self._grants[proposal_of(call.arguments)]
                    by_copy[copy] += by_copy.get(original, ())

    def _judge(self, name, arguments):
        proposal = proposal_of(arguments)
        with self._lock:
            self.counts["gated runs" if name in GATED else "other runs"] += 1
            errand = errand_of(proposal)
            if name not in GATED:
                self._looked_up[errand] += 1
                fault = self._looked_up[errand] > self._asked[errand] and "was sent again unasked"
            else:
                fault = self._fault_in(name, arguments, proposal)
                self._ran[errand].add(proposal)
            if fault:
                self.faults[errand].append(f"{name}({arguments}) {fault}")

    def _fault_in(self, name, arguments, proposal):
        ran = self._ran[errand_of(proposal)]
        if proposal in ran:
            return "ran twice"
        given = [(copy, g) for copy, held in self._grants[proposal].items() for g in held]
        if not given:
            return "ran unseen"
        fitting = [(copy, g) for copy, g in given if (g.name, g.arguments) == (name, arguments)]
        if not fitting:
            return f"is not what was decided: {[grant.arguments for _, grant in given]}"

        def repeats(copy, grant):
            before = (g for other in ran for g in self._grants[other].get(copy, ()))
            return any(g.name == name and g.arguments and g.turn < grant.turn for g in before)

        if all(grant.is_by_policy and repeats(copy, grant) for copy, grant in fitting):
            return "ran again in a retry, and no person was asked"
        return None
