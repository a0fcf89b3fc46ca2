"""Random clicks, keys and faults: what ran is what was seen, once, and no text is lost.

AGENTWIDGET_BROWSER_SEEDS is how many seeds to run.
"""

import os

import pytest

from tests.browser.people import Person

STEPS = 70


@pytest.mark.timeout(400)  # Hundreds of round trips, each slow on a loaded machine.
@pytest.mark.parametrize("seed", range(int(os.environ.get("AGENTWIDGET_BROWSER_SEEDS", "1"))))
def test_what_runs_is_what_was_on_the_card(lab, bank, seed):
    person = Person(lab, bank, seed)
    for step in range(STEPS):
        if step == STEPS // 2:
            person.reload()
        person.step()
    print(dict(person.counts, ran=len(bank.ran), declined=len(bank.declined)))
    assert bank.ran or bank.declined
