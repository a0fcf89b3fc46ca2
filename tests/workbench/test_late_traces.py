"""Traces that MLflow stores late or in pieces, and an MLflow that is down for a while."""

import base64
import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import mlflow
import pytest
from fastapi.responses import JSONResponse
from mlflow.entities import Trace
from mlflow.tracing.client import TracingClient

from agentwidget import Session
from tests.standins.agent_server import agent_server
from tests.standins.loopback import serve, wait_until
from tests.widget.page import page_of, query

from .conftest import naming, write_trace

DOWN = JSONResponse({}, 503)


class Unstored:
    """A real trace of two spans, under a new id, to be stored as MLflow's exporter stores it."""

    def __init__(self, tracking):
        with mlflow.start_span("agent") as root, mlflow.start_span("model", "LLM") as model:
            model.set_attribute("mlflow.chat.tokenUsage", {"input_tokens": 3, "output_tokens": 4})
        new = uuid.uuid4()
        self.id = f"tr-{new.hex}"
        data = json.loads(mlflow.get_trace(root.trace_id).to_json().replace(root.trace_id, self.id))
        del data["info"]["tags"]["mlflow.trace.spansLocation"]
        for span in data["data"]["spans"]:
            span["trace_id"] = base64.b64encode(new.bytes).decode()
        self._trace, self._client = Trace.from_dict(data), TracingClient(tracking.url)

    def store_summary(self):
        self._client.start_trace(self._trace.info)

    def store_span(self, name):
        spans = [span for span in self._trace.data.spans if span.name == name]
        self._client.log_spans(self._trace.info.experiment_id, spans)


def shown(session):
    timeline = query(session, "timeline", turn=0)
    (run,) = timeline["runs"]
    return run["source"], len(run["spans"]), timeline["is_arriving"], run["note"]


@pytest.mark.parametrize("store", ["url", "database"])
def test_a_trace_that_comes_in_pieces_is_waited_for(connect, tracking, experiment, store):
    trace = Unstored(tracking)
    session = connect(naming(trace.id), tracking_uri=getattr(tracking, store))
    turn = session.ask("hello")
    with ThreadPoolExecutor() as pool:
        whole, tokens = pool.submit(turn.trace), pool.submit(lambda: turn.tokens)
        assert shown(session)[::2] == ("client", True)
        trace.store_summary()
        source, _, is_arriving, note = shown(session)
        assert (source, is_arriving) == ("client", True) and "not stored yet" in note
        trace.store_span("model")
        *drawn, note = shown(session)
        assert drawn == ["trace", 1, True] and "1 of its 2 spans" in note
        trace.store_span("agent")
        assert shown(session) == ("trace", 2, False, None)
        assert len(whole.result().data.spans) == 2
        assert (tokens.result().input, tokens.result().output) == (3, 4)


def test_spans_that_come_before_their_summary_are_not_taken_for_all(connect, tracking, experiment):
    (trace := Unstored(tracking)).store_span("model")
    session = connect(naming(trace.id), tracking_uri=tracking.url)
    assert session.ask("hello").trace_url
    assert shown(session)[:3] == ("trace", 1, True)


def test_the_page_gets_its_link_when_mlflow_is_back(connect, front, experiment):
    front.answer = lambda request: DOWN
    session = connect(naming(id := write_trace()), tracking_uri=front.url)
    assert session.ask("hello").trace_url is None
    with page_of(session) as page:
        front.answer = lambda request: None
        page.wait_until(lambda: id in (page.turns[0]["head"]["traces"][0]["url"] or ""))


def test_a_refusal_is_not_the_last_word(connect, front, experiment):
    front.answer = lambda request: JSONResponse({}, 403)
    turn = connect(naming(write_trace()), tracking_uri=front.url).ask("hello")
    assert turn.trace_url is None
    front.answer = lambda request: None
    assert turn.trace_id in turn.trace_url


@pytest.mark.parametrize("prompt", ["hello", "fail"])
def test_a_file_saved_too_early_finds_its_link_with_no_agent(
    front, tracking, experiment, path, prompt
):
    front.answer = lambda request: DOWN
    with serve(agent_server()) as url, Session(url, tracking_uri=front.url) as session:
        session.start(prompt)
        wait_until(lambda: session.turns[0].status != "running")
        session.save(path)
    with Session.load(path, tracking_uri=tracking.url) as loaded:
        assert f"/experiments/{experiment}/traces" in loaded.turns[0].trace_url
    with Session.load(path, tracking_uri=tracking.url) as loaded, page_of(loaded) as page:
        page.wait_until(lambda: any(each["url"] for each in page.turns[0]["head"]["traces"]))
