"""Files in saved conversations and journals."""

import base64
import json
import random

import pytest

from agentwidget import Session, errors, events

PICTURE = b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(3_000)
STANDARD, URL_SAFE = (
    encode(PICTURE).decode() for encode in (base64.b64encode, base64.urlsafe_b64encode)
)
SPELLINGS = [
    STANDARD,
    URL_SAFE,
    f"data:image/png;base64,{STANDARD}",
    json.dumps({"data": STANDARD, "again": STANDARD}),
]
LOOKALIKES = [
    f"\n{STANDARD}",
    STANDARD.replace("+", "-", 1),
    [STANDARD, f"<base64 {'0' * 64}>"],
    {"text": f"<base64 {'0' * 64}>", "repeats": True},
]


class Camera:
    def __init__(self, outputs):
        self.outputs = outputs

    def run(self, request):
        for output in self.outputs:
            yield events.ToolCalled("1", "snap", {})
            yield events.ToolReturned("1", output)


def outputs_of(session):
    return [call.output for turn in session.turns for call in turn.tool_calls]


@pytest.mark.parametrize("is_journal", [True, False])
def test_bytes_that_come_again_are_written_once(connect, path, is_journal):
    session = connect(Camera(SPELLINGS), journal=path if is_journal else None)
    session.ask("one")
    if is_journal:
        session = connect(Camera(SPELLINGS), journal=path)
    session.ask("two")
    session.save(path)
    assert path.stat().st_size < 2 * len(STANDARD) + 2_000
    assert outputs_of(Session.load(path)) == SPELLINGS * 2
    lines = [json.dumps(json.loads(line)) for line in path.read_text().splitlines()]
    path.write_text("\r\n\r\n".join(lines), "utf-8-sig")
    assert outputs_of(Session.load(path)) == SPELLINGS * 2


def test_what_only_looks_like_a_repeat_is_kept_as_it_is(connect, path):
    connect(Camera([STANDARD, *LOOKALIKES * 2]), journal=path).ask("one")
    assert outputs_of(Session.load(path)) == [STANDARD, *LOOKALIKES * 2]


def test_a_torn_line_is_not_referred_to(connect, path):
    connect(Camera([STANDARD]), journal=path).ask("one")
    text = path.read_text()
    path.write_text(text[: text.index(STANDARD) + len(STANDARD)])
    connect(Camera([STANDARD]), journal=path).ask("two")
    assert outputs_of(Session.load(path)) == [None, STANDARD]


def test_a_missing_first_copy_is_named(connect, path):
    connect(Camera([STANDARD] * 2), journal=path).ask("one")
    path.write_text(path.read_text().replace(STANDARD, ""))
    with pytest.raises(errors.FileError, match="refers to a file that no earlier line holds"):
        Session.load(path)
