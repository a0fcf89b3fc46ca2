"""Whatever the network does, the transcript is the fault-free one and each tool ran once."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from .schedules import EXPECTED_TOOLS, converse, random_fault

faults = st.randoms(use_true_random=False, note_method_calls=False).map(random_fault)
schedules = st.lists(st.lists(faults, min_size=1, max_size=3), min_size=3, max_size=3)


@pytest.mark.parametrize(
    ("kind", "mode", "examples"),
    [
        ("langgraph", "stream", 12),
        ("openai", "stream", 12),
        ("long-running", "stream", 12),
        ("openai", "wait", 3),
        ("openai", "background", 3),
    ],
)
def test_faults_change_nothing(start, kind, mode, examples):
    expected = converse(start(kind).url, [[], [], []], kind=kind, mode=mode)

    @settings(max_examples=examples, derandomize=True, deadline=None, database=None)
    @given(schedules)
    def check(schedule):
        server = start(kind)
        assert converse(server.url, schedule, kind=kind, mode=mode) == expected
        assert server.shop.ran == EXPECTED_TOOLS
        assert len(server.runs) == 3

    check()
