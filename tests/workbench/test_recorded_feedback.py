"""Feedback requests, compared with recorded ones."""

import json
import os
from pathlib import Path

from fastapi.responses import Response

from .conftest import naming


def test_requests_agree_with_the_recorded_ones(connect, front):
    folder = Path(os.environ["AGENTWIDGET_RECORDINGS"], "mlflow-tracking")
    cases = {"GET": "trace-missing", "POST": "feedback-create"}
    cases |= {"PATCH": "feedback-update", "DELETE": "feedback-delete"}
    index = json.loads((folder / "index.json").read_text())
    asked = {m: json.loads((folder / f"{c}.request.json").read_text()) for m, c in cases.items()}
    front.answer = lambda request: Response(
        (folder / f"{cases[request.method]}.response.txt").read_bytes(),
        index[cases[request.method]]["status"],
    )
    created = asked["POST"]["body"]["assessment"]
    turn = connect(naming(created["trace_id"]), tracking_uri=front.url, actor="ada").ask("hello")
    turn.feedback(True, comment=created["rationale"])
    turn.feedback(False)
    turn.feedback(None, comment=None)
    sent = [request for request in front.requests if request[0] != "GET"]
    assert [request[:2] for request in sent] == [(m, asked[m]["path"]) for m in list(cases)[1:]]
    for method, _, body in sent[:2]:
        assert asked[method]["body"]["assessment"].items() <= body["assessment"].items()
