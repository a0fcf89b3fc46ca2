"""Model streams that other projects recorded, from the archive that AGENTWIDGET_STREAMS names."""

import json
import os
import tarfile
from pathlib import Path

import pytest

with tarfile.open(os.environ["AGENTWIDGET_STREAMS"]) as archive:
    FILES = {Path(m.name).name: archive.extractfile(m).read() for m in archive if m.isfile()}
CASES = json.loads(FILES["expected.json"])


def letters(text):
    return "".join(text.split())


@pytest.mark.parametrize("key", CASES)
def test_it_reads_right(play, canned, key):
    canned.framing = "length"
    turn, expected = play(CASES[key]["protocol"], FILES[f"{key}.sse"]), CASES[key]["expected"]
    assert turn.status == expected["status"], turn.error
    assert letters(turn.text) == letters(expected["text"])
    assert letters(turn.reasoning) == letters(expected["reasoning"])
    calls = [[call.name, call.arguments] for call in turn.tool_calls]
    assert [call for call in calls if call in expected["calls"]] == expected["calls"]
    assert len(calls) == len(expected["calls"]) + len(expected["hosted"])
    assert sorted({cited.url or cited.title for cited in turn.citations}) == expected["cites"]
    assert (turn.tokens and [turn.tokens.input, turn.tokens.output]) == expected["tokens"]
