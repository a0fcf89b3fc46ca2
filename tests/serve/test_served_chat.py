"""What a served chat's kernel refuses, and what it leaves out."""

import json
from typing import get_args

import pytest

from agentwidget import Session, events
from agentwidget.cli.serve.page import Page as Served
from agentwidget.errors import AgentError
from agentwidget.widget import requests as rq
from agentwidget.widget.served_chat import ALLOWED, ServedChat
from tests.widget.page import Page, Refused

_ANY_FIELD = {"turn": 0, "run": 0, "start": 0, "round": 0, "to": 1, "span": "", "sessionId": "s"}
_ANY_FIELD |= {"format": "html", "mode": "wait", "model": "other", "customInputs": "{}"}
_ANY_FIELD |= {"search": "", "name": "n", "title": "t", "key": "k", "sort": None}
_ANY_FIELD |= {"source": {"in": "file", "digest": "d"}}


def ended(page, prompt):
    index = len(page.turns)
    page.send(prompt)
    page.wait_until(
        lambda: index in page.turns and page.turns[index]["head"]["status"] != "running"
    )
    return page.turns[index]["head"]


def broken(messages):
    raise KeyError("internal_table")


class Traced:
    def run(self, request):
        yield events.Traced("tr-1", url="https://mlflow.example.com/tr-1")
        yield events.TextDelta("m", "Hello")


def test_a_visitor_converses_and_decides():
    with Page(ServedChat("demo")) as page:
        ended(page, "Refund order 1042")
        with pytest.raises(Refused, match="amount must stay a number"):
            page.decide(page.cards[0], "edit", edits={"amount": "true"})
        page.decide(page.cards[0], "approve")
        page.wait_until(lambda: page.turns[0]["head"]["status"] == "completed")
        assert "Refunded" in page.turns[0]["parts"][-1]["text"]
        page.request("new")
        assert (page.turns, page.shell["others"], page.shell["keeps"]) == ({}, [], False)


def test_every_other_request_is_refused():
    others = {kind.__name__.lower() for kind in {*get_args(rq.Request)} - ALLOWED - {rq.Sync}}
    known = {"configure", "settings", "inspect", "events", "timeline", "span", "export", "agents"}
    known |= {"held", "reopen", "switch", "fork", "find", "open", "rename", "delete"}
    known |= {"variables", "attach", "tablevariable"}
    assert known <= others
    with Page(ServedChat("demo")) as page:
        ended(page, "Where is order 1041?")
        for kind in known:
            with pytest.raises(Refused, match="not available on this page"):
                page.request(kind, **_ANY_FIELD)
        with pytest.raises(Refused, match="not available on this page"):
            page.request("new", target="demo")
        assert len(page.widget.sessions) == 1


def test_the_page_sets_no_trait():
    with Page(chat := ServedChat("demo", title="Shop")):
        data = {"method": "update", "state": {"title": "Mine"}}
        chat.comm.handle_msg({"content": {"data": data}, "buffers": []})
        assert chat.title == "Shop"


def test_no_trace_or_timing_reaches_the_page():
    with Page(ServedChat(Traced())) as page:
        head = ended(page, "Hi")
        assert page.widget.session.turns[0].trace_id == "tr-1"
        assert (head["status"], head["seconds"]) == ("completed", None)
        with Page(page.widget) as reloaded:
            assert "tr-1" not in json.dumps([page.patches, reloaded.patches])


def test_an_error_goes_to_the_log_and_not_to_the_page(caplog):
    with Page(ServedChat(broken)) as page:
        assert ended(page, "Hi")["error"].startswith("Something went wrong.")
        assert "internal_table" not in json.dumps(page.patches)
    assert caplog.text.count("internal_table") == 1


def test_a_replay_guides_the_visitor_and_hides_what_the_agent_raised(path):
    with Session(lambda m: "Hello" if len(m) == 1 else broken(m)) as session:
        session.ask("Hi")
        with pytest.raises(AgentError):
            session.ask("Break")
        session.save(path)
    served = Served.of(str(path), {}, {}, 1000)
    served.check(may_connect=True)
    with Page(served.chat()) as page:
        assert "that prompt is not in it" in ended(page, "Other")["error"]
        assert ended(page, "Hi")["status"] == "completed"
        assert ended(page, "Break")["status"] == "failed"
        assert "internal_table" not in json.dumps(page.patches)


def test_visitors_share_no_thread_at_the_agent():
    def thread(messages, context):
        return context.custom_inputs["thread_id"]

    served = Served(thread, {"custom_inputs": {"thread_id": "all"}}, {}, None)
    with Page(served.chat()) as ada, Page(served.chat()) as kim:
        assert len({"all", ada.widget.ask("Hi").text, kim.widget.ask("Hi").text}) == 3
