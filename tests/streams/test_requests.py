"""What is sent: history that models accept, and MLflow's fields only to MLflow."""

import contextlib
import json

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage

from agentwidget import AgentError, Respond, Session
from tests.standins.invocations import InvocationsServer
from tests.survival.canned import DONE, frames

from .wire import (
    AGENT_SERVER,
    ARGUMENTS,
    body,
    call,
    calls_of,
    chunk,
    done,
    message,
    piece,
    pieces,
    result,
)


def two_turns(canned, session, *events):
    canned.chunks = [*frames(*events), DONE]
    session.ask("one")
    session.ask("two")
    return canned.posts[-1]


def test_chat_history_has_no_empty_content(canned, connect):
    said = [
        chunk(tool_calls=[piece(0, "{}", "", "lookup"), piece(1, "{}", "", "lookup")]),
        chunk(role="tool", content=""),
    ]
    sent = two_turns(canned, connect(canned.url, protocol="chat"), *said)["messages"]
    assert [message["role"] for message in sent] == ["user", "assistant", "tool", "tool", "user"]
    assert all(message.get("content", "absent") for message in sent)
    ids = [call["id"] for call in sent[1]["tool_calls"]]
    assert all(ids) and [message["tool_call_id"] for message in sent[2:4]] == sorted(set(ids))


@pytest.mark.parametrize("path", ["", "/v1", "/v1/responses"])
def test_a_models_server_gets_none_of_mlflows_fields(canned, connect, path):
    session = connect(canned.url + path, protocol="responses", model="small", actor="ada")
    search = {"type": "web_search_call", "id": "w", "status": "completed"}
    items = [search, call(), result("late"), message("Late.")]
    assert two_turns(canned, session, *map(done, items)) == {
        "model": "small",
        "stream": True,
        "input": [
            {"role": "user", "content": "one"},
            call(),
            result("late"),
            {"type": "message", "role": "assistant", "content": "Late."},
            {"role": "user", "content": "two"},
        ],
    }


def test_an_agent_server_gets_them(canned, connect):
    canned.info = AGENT_SERVER
    sent = two_turns(canned, connect(canned.url, actor="ada"), done(message("Late.")))
    assert (sent["context"]["user_id"], sent["input"][1]) == ("ada", message("Late."))


@pytest.mark.parametrize("protocol", ["responses", "chat"])
def test_raw_input_is_refused_where_it_has_no_use(canned, connect, protocol):
    with pytest.raises(AgentError, match=r"input= .* nothing was sent"):
        connect(canned.url, protocol=protocol).ask("hi", input={"id": 5})
    with pytest.raises(AgentError, match=r"input= .* nothing was sent"):
        connect(canned.url, protocol=protocol, input=lambda prompt: [prompt]).ask("hi")
    assert canned.posts == []


def test_two_questions_under_one_interrupt_id_are_both_answered(connect):
    def handler(run):
        if "resume" in run.input:
            return str(run.input["resume"])
        asked = [{"type": "interrupt", "id": "i", "value": text} for text in ("Where?", "When?")]
        return {"output": asked, "status": "interrupted"}

    with InvocationsServer(handler) as server:
        session = connect(server.url)
        session.ask("go")
        assert session.resume([Respond("EU"), Respond("May")]).text == "['EU', 'May']"


def test_a_function_may_return_langchain_messages(connect):
    usage = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}
    said = [
        AIMessage("", tool_calls=[{"id": "c", "name": "lookup", "args": {"n": 1}}]),
        ToolMessage("late", tool_call_id="c"),
        *map(AIMessageChunk, ["It is ", "late."]),
    ]
    turn = connect(lambda _messages: said).ask("hi")
    assert (turn.text, calls_of(turn)) == ("It is late.", [("lookup", {"n": 1})])
    assert turn.tool_calls[0].output == "late"
    turn = connect(lambda _messages: AIMessage("Late.", usage_metadata=usage)).ask("hi")
    assert (turn.text, turn.tokens.output, turn.unknown_events) == ("Late.", 4, [])


def test_a_record_is_not_read_as_its_keys(connect):
    class Prediction:
        def keys(self):
            return ["answer"]

        def __iter__(self):
            return iter(self.keys())

    with pytest.raises(AgentError, match="not an answer") as caught:
        connect(lambda _messages: Prediction()).ask("hi")
    assert caught.value.turn.text == ""


def second_request(canned, protocol, *events):
    canned.chunks = [body(*events), DONE]
    with Session(canned.url, protocol=protocol) as session:
        for prompt in ("one", "two"):
            with contextlib.suppress(AgentError):
                session.ask(prompt)
    return canned.posts[-1]


@pytest.mark.parametrize("finish", ["tool_calls", "length"])
def test_chat_history_has_json_arguments(canned, finish):
    events = pieces(piece(0, '{"q": "a', "c", "lookup")), chunk(finish)
    for sent in second_request(canned, "chat", *events)["messages"]:
        for made in sent.get("tool_calls", []):
            assert isinstance(json.loads(made["function"]["arguments"]), dict)


def test_responses_history_has_json_arguments(canned):
    for item in second_request(canned, "responses", done(call(arguments='{"q": "a')))["input"]:
        assert isinstance(json.loads(item.get("arguments", "{}")), dict)


def test_history_has_no_call_id_twice(canned):
    made = pieces(piece(0, ARGUMENTS, "call_0", "f"), piece(1, '{"q": 2}', "call_0", "f"))
    sent = second_request(canned, "chat", made, chunk("tool_calls"))["messages"]
    assert len({call["id"] for call in sent[1]["tool_calls"]}) == 2


@pytest.mark.parametrize("name", ["Authentication", "X-Auth-Code", "X-Api-Key-V2", "X-Token-Value"])
def test_an_echoed_header_is_hidden_wherever_its_name_says_secret(canned, connect, name):
    canned.status, canned.content_type = 400, "application/json"
    canned.chunks = [b'{"error": "Bad key sk-live-0123456789"}']
    with pytest.raises(AgentError, match=r"Bad key \[hidden\]"):
        connect(canned.url, protocol="chat", headers={name: "sk-live-0123456789"}).ask("hi")
