"""A file that format version 1 wrote. It must keep loading, so it is never written again."""

import json
from pathlib import Path
from typing import get_args

from agentwidget import Approve, Edit, Reject, Respond, Session
from agentwidget.conversation.events import Event

FILE = Path(__file__).with_name("version_1.jsonl")


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_it_has_every_type_of_event():
    types = {event.__struct_config__.tag for event in get_args(Event)}
    assert {line["type"] for line in lines(FILE)[1:]} == types


def test_it_loads():
    session = Session.load(FILE)
    first, second = session.turns
    assert (first.status, first.text, first.reasoning) == ("completed", "In Łódź 😀", "Look it up.")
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


def test_it_is_saved_again_as_it_was(tmp_path):
    Session.load(FILE).save(tmp_path / "again.jsonl")
    assert lines(tmp_path / "again.jsonl") == lines(FILE)
