import importlib
import json
from fnmatch import fnmatchcase
from pathlib import Path

from .tape import REPLAYED, root

NEVER_MET = {
    "mlflow-tracking/*": "no agent; the tests of traces use a real tracking server",
    "durable-*/cancel-*": "shows that there is no cancel route, so none is called",
    "long-running/cancel": "shows that there is no cancel route, so none is called",
    "*/*health": "detection does not ask",
    "durable-*/probe-get": "detection does not ask",
    "durable-*/probe-agent-info": "detection is over before it would ask",
    "durable-*/ui-sessions": "the client does not list sessions",
    "durable-*/events-last-event-id": "the client rejoins with `after`",
    "durable-*/turn-2-full-history": "the client sends the new message alone",
    "durable-*/message-while-pending*": "the client refuses a message while a call waits",
    "durable-*/resume-other-actor*": "the actor cannot change",
    "durable-*/resume-keyed-by-id*": "the test of a reopened session checks that form",
    "durable-*/resume-call-id-*": "a decision has a call id just when its request had one",
    "durable-openai/resume-edit*": "the client does not offer Edit there",
    "durable-openai/resume-respond*": "the client does not offer Respond there",
    "long-running/retrieve-after-negative": "the client's cursor is never negative",
    "long-running/retrieve-after-without-stream": "the client sends a cursor only to stream",
    "mlflow-agent-server/empty-content": "the client refuses an empty prompt",
    "mlflow-template-*/history-string": "the client sends history as parts with an id",
    "mlflow-template-*/history-parts-no-id": "the client sends history as parts with an id",
}


def test_every_recording_is_replayed_or_has_a_reason():
    for module in Path(__file__).parent.glob("test_*.py"):
        importlib.import_module(f"{__package__}.{module.stem}")
    recorded = {
        f"{index.parent.name}/{name}"
        for index in root().glob("*/index.json")
        for name in json.loads(index.read_bytes())
    }
    excused = {pattern: {n for n in recorded if fnmatchcase(n, pattern)} for pattern in NEVER_MET}
    assert all(excused.values())
    assert recorded - set().union(*excused.values()) == REPLAYED
