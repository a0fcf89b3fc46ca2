"""Files that earlier code wrote. They must keep opening, so they are never written again."""

import gc
import json
import os
import shutil
from pathlib import Path

import pytest

from agentwidget import AgentError, Approve, Edit, Reject, Respond, Session, ask_many
from tests.survival.snapshot import snapshot

FIXTURES = Path(__file__).with_name("fixtures")
CHANGING_IDS = "version_1_changing_ids.jsonl"
DECIDED = {
    "look": None,
    "p1": Approve(),
    "p2": Reject("A duplicate"),
    "p3": Reject("Too old"),
    "p4": None,
    "p5": Approve(),
    "p6": None,
}


@pytest.fixture
def copy_of(tmp_path):
    return lambda name: Path(shutil.copy(FIXTURES / name, tmp_path))


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def decisions(session):
    return {call.id: call.decision for call in session.turns[0].tool_calls}


@pytest.mark.parametrize("name", ["version_1.jsonl", "version_2.jsonl"])
def test_it_loads(name):
    session = Session.load(FIXTURES / name)
    first, second = session.turns[:2]
    assert (first.prompt, first.status) == ("Where is order 1042?", "completed")
    assert (first.text, first.reasoning) == ("In Łódź 😀", "Look it up.")
    assert (first.tool_calls[0].output, first.agents) == ({"city": "Łódź"}, ["orders"])
    assert (first.trace_id, first.custom_outputs) == ("tr-1", {"carrier": "post"})
    assert [call.decision for call in second.tool_calls] == [
        Approve(),
        Edit({"amount": 10}),
        Reject("Too late"),
        Respond("Done by hand"),
    ]
    assert second.tool_calls[1].arguments == {"order_id": 9007199254740994, "amount": 10}
    assert [call.description for call in session.pending] == ["Which region?"]


def test_the_migration_keeps_every_line_and_field(tmp_path):
    Session.load(FIXTURES / "version_1.jsonl").save(path := tmp_path / "again.jsonl")
    for old, new in zip(lines(FIXTURES / "version_1.jsonl"), lines(path), strict=True):
        if "prompt" in old:
            old["content"] = [{"type": "text", "text": old.pop("prompt")}]
        assert {name for name in old if old[name] != new.get(name)} <= {"version", "part"}


def test_version_2_is_saved_again_as_it_was(tmp_path):
    """It has files, a backend's state, a parent, and a kind of event that no release knows."""
    Session.load(FIXTURES / "version_2.jsonl").save(tmp_path / "again.jsonl")
    assert lines(tmp_path / "again.jsonl") == lines(FIXTURES / "version_2.jsonl")


def test_each_decision_stays_on_its_call_though_the_text_is_now_joined():
    session = Session.load(FIXTURES / CHANGING_IDS)
    assert decisions(session) == DECIDED
    assert session.turns[0].text == "Item 2\n\nItem 27 is late.\n\nOne is done."


def test_an_old_journal_is_continued(copy_of):
    path, answers = copy_of(CHANGING_IDS), {}

    def shop(messages):
        answers.update({m["approval_request_id"]: m["approve"] for m in messages if "approve" in m})
        return "Done."

    with Session(shop, journal=path) as session:
        assert decisions(session) == DECIDED
        session.resume([Reject(), Reject()])
    assert answers == {"p4": False, "p5": True, "p6": False}
    assert lines(path)[0]["version"] == 2
    assert snapshot(Session.load(path)) == snapshot(session)
    audit = [
        (line["by"], line["arguments"])
        for line in lines(path)
        if "arguments" in line and "by" in line
    ]
    assert audit[:3] == [("ada (Python)", {"order": number}) for number in (1, 3, 1)]


def rows_of(path):
    questions = ["Where is order 1041?", "Refund order 1042", "Refund order 1040", "Hello"]
    rows = ask_many("demo", questions, journal=path, actor="ada", progress=False)
    return [row["status"] for row in rows], rows[0]["duration"]


def test_an_old_batch_journal_is_continued(copy_of):
    path = copy_of("version_1_batch.jsonl")
    duration = lines(path)[2]["result"]["duration"]
    expected = (["completed", "interrupted", "failed", "completed"], duration)
    assert rows_of(path) == rows_of(path) == expected
    assert lines(path)[0]["version"] == 2


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize(
    ("name", "open_it"),
    [(CHANGING_IDS, lambda path: Session(print, journal=path)), ("version_1_batch.jsonl", rows_of)],
)
def test_a_migration_that_breaks_off_loses_nothing(copy_of, monkeypatch, step, name, open_it):
    def fail(*_):
        raise OSError(28, "No space left on device")

    path = copy_of(name)
    with monkeypatch.context() as patched:
        patched.setattr(*((os, step) if step == "fsync" else (Path, step)), fail)
        with pytest.raises(AgentError, match="The file is intact"):
            open_it(path)
    assert path.read_bytes() == (FIXTURES / name).read_bytes()
    open_it(path)
    assert lines(path)[0]["version"] == 2 and list(path.parent.iterdir()) == [path]


def test_a_journal_that_is_refused_is_not_migrated(copy_of):
    path = copy_of(CHANGING_IDS)
    with pytest.raises(AgentError, match="holds a conversation with"):
        Session("demo", journal=path)
    assert path.read_bytes() == (FIXTURES / CHANGING_IDS).read_bytes()


def test_a_loaded_conversation_gives_the_garbage_collector_little_to_do(path):
    """Or thousands of turns would set off full passes, which walk the whole kernel."""
    turn = [{"role": "user", "content": "Again"}, {"role": "assistant", "content": "Done"}]
    Session("demo", history=turn * 300).save(path)
    Session.load(path)
    gc.collect()
    before = len(gc.get_objects())
    loaded = Session.load(path)
    gc.collect()
    assert len(gc.get_objects()) - before < 4 * 300
    assert len(loaded.turns) == 300
