"""A secret is hidden where it is shown or stored, and reaches the agent as it was."""

import json
import pickle
import traceback
from contextlib import closing
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentwidget import (
    AgentChat,
    AgentError,
    Compare,
    Session,
    ask_many,
    errors,
    evaluation_rows,
    predict_fn,
)
from tests.standins.agents import done
from tests.standins.shop_agent import ShopAgent
from tests.standins.shop_script import API_KEY
from tests.survival.canned import DONE, frames
from tests.widget.page import page_of

SECRET = "p@ss w/rd+1"


def delta(text, id="m"):
    return {"type": "response.output_text.delta", "delta": text, "item_id": id}


def everything_shown(session, folder):
    session.save(folder / "saved.jsonl")
    shown = [session.to_markdown(), session.to_html(), repr(session.turns)]
    shown += [repr(turn.tool_calls) + repr(pickle.dumps(turn)) for turn in session.turns]
    with page_of(session) as page:
        for turn in page.turns:
            page.request("inspect", turn=turn)
        shown += [json.dumps(page.patches), repr(page.widget.get_state("_snapshot"))]
    return "".join([*shown, *(file.read_text() for file in folder.glob("*.jsonl"))])


def sources(url):
    """Each way in which a user gives a secret, as a target and options."""
    return {
        "header": (url, {"headers": {"X-Api-Key": SECRET}}),
        "cookie": (url, {"headers": {"Cookie": f"theme=dark; sid={SECRET}"}}),
        "input": (url, {"custom_inputs": {"crm": [{"api_key": SECRET}]}}),
        "password": (url.replace("//", f"//ada:{quote(SECRET, safe='')}@"), {}),
        "query": (f"{url}?code={quote_plus(SECRET)}", {}),
    }


@pytest.mark.parametrize("source", sources(""))
@pytest.mark.parametrize("status", [200, 500])
def test_an_echo_is_hidden_in_each_spelling(canned, exits, path, source, status):
    spellings = [SECRET, quote(SECRET), quote(SECRET, safe=""), quote_plus(SECRET)]
    echo = " and ".join(spellings)
    result = done({"type": "function_call_output", "call_id": "c", "output": echo})
    canned.status = status
    canned.chunks = frames(delta(echo), result, {"type": "odd", "of": echo}, {"error": echo})
    target, options = sources(canned.url)[source]
    session = exits.enter_context(Session(target, protocol="responses", journal=path, **options))
    with pytest.raises(AgentError, match=r"\[hidden\] and \[hidden\]") as caught:
        session.ask("Hello")
    shown = str(caught.value) + everything_shown(session, path.parent)
    assert [spelling for spelling in spellings if spelling in shown] == []


def test_a_secret_that_is_split_over_deltas_is_hidden_everywhere(canned, exits, path):
    token = "dapi0123456789abcdef"
    pieces = ["Use dap", "i01234", "56789ab", "cdef", " today, d", "ear."]
    canned.chunks = [*frames(*map(delta, pieces)), DONE]
    headers = {"Authorization": f"Bearer {token}"}
    session = Session(canned.url, protocol="responses", headers=headers, journal=path)
    events = list(exits.enter_context(session).stream("Hello"))
    streamed = "".join(event.text for event in events if event.type == "text_delta")
    assert streamed == session.turns[0].text == "Use [hidden] today, dear."
    shown = everything_shown(session, path.parent)
    assert "i01234" not in shown and "56789ab" not in shown
    session.ask("Again")
    assert canned.posts[-1]["input"][1]["content"] == "".join(pieces)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["abababXY", "ab", "a", "XY", " ", "abab"]), min_size=1), st.data())
def test_any_split_hides_the_secret_and_changes_nothing_for_the_agent(words, data):
    def agent(messages):
        seen.append(messages)
        yield from (text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))

    text, seen = "".join(["Say what follows, and no more: ", *words]), []
    cuts = sorted(data.draw(st.sets(st.integers(1, len(text) - 1))))
    with Session(agent, custom_inputs={"token": "abababXY"}) as session:
        streamed = "".join(e.text for e in session.stream("One") if e.type == "text_delta")
        assert streamed == session.ask("Two").text == text.replace("abababXY", "[hidden]")
    assert seen[1][1]["content"] == text


def test_stop_keeps_a_word_that_looked_like_the_beginning_of_a_secret(exits):
    def agent(messages):
        yield "Almost d"
        session.stop()

    session = exits.enter_context(Session(agent, custom_inputs={"token": "dapi01234567"}))
    assert session.ask("Hello").text == "Almost d"


def test_joined_text_does_not_wait_with_what_looks_like_the_beginning_of_a_secret(exits):
    def agent(messages):
        yield from ("One ", "word " * 100 + "and")
        shown.append(session.turns[0].text)

    shown, session = [], exits.enter_context(Session(agent, custom_inputs={"key": "dapi01234567"}))
    assert session.ask("Hello").text == shown[0] + "d"


def test_a_secret_that_an_error_cuts_short_is_hidden(canned, exits):
    token = "dapi" + "0123456789" * 10
    canned.chunks = frames({"error": "x" * 1950 + token})
    session = Session(canned.url, protocol="responses", headers={"X-Token": token})
    with pytest.raises(AgentError, match=r"x\[hidden\]") as caught:
        exits.enter_context(session).ask("Hello")
    assert "01234" not in str(caught.value) + session.turns[0].error


@pytest.mark.parametrize(
    "name",
    ["X-Auth-User", "sort_key", "issue_key", "primaryKey", "author_id", "keyspace", "tokenizer"],
)
def test_a_name_that_only_sounds_secret_hides_nothing(name):
    predict = predict_fn(lambda messages: "About SHOP-1042.", custom_inputs={name: "SHOP-1042"})
    assert predict(question="Hi") == "About SHOP-1042."


@pytest.mark.parametrize("name", ["apiKey", "APIKEY", "openai_key", "db_password", "accesstoken"])
def test_a_name_that_is_secret_in_any_style(name):
    predict = predict_fn(lambda messages: "About SHOP-1042.", custom_inputs={name: "SHOP-1042"})
    assert predict(question="Hi") == "About [hidden]."


def test_plain_words_in_a_query_are_no_secret(canned):
    canned.chunks = [*frames(delta("In production, for acme-corp.")), DONE]
    predict = predict_fn(f"{canned.url}/responses?env=production&tenant=acme-corp")
    assert predict(question="Hi") == "In production, for acme-corp."


def test_a_word_that_a_secret_begins_with_stays_a_word(exits):
    inputs = {"password": "Databricks#2026x"}
    session = exits.enter_context(Session(lambda m: iter(["On Databricks"]), custom_inputs=inputs))
    assert [session.ask("Databricks?").text for _ in range(2)] == ["On Databricks"] * 2


def test_a_traceback_holds_none(exits):
    def agent(messages):
        try:
            raise OSError(2, "Not found", SECRET)
        except OSError as error:
            raise RuntimeError(f"The CRM refused {SECRET}") from error

    with pytest.raises(AgentError) as caught:
        exits.enter_context(Session(agent, custom_inputs={"api_key": SECRET})).ask("Hi")
    printed = "".join(traceback.format_exception(caught.value))
    assert SECRET not in printed and "RuntimeError: The CRM refused [hidden]" in printed


def test_settings_show_none_and_lose_none(exits):
    inputs = {"api_key": SECRET, "region": "EU"}
    session = exits.enter_context(Session(agent := ShopAgent(), custom_inputs=inputs))
    agent.predict_stream = agent.predict = lambda request: seen.append(request) or "OK"
    seen = []
    with page_of(session) as page:
        shown = page.request("settings")["customInputs"]
        page.request("configure", mode="stream", model="", customInputs=shown.replace("EU", "US"))
    session.ask("Hi")
    assert SECRET not in shown and seen[0]["custom_inputs"] == inputs | {"region": "US"}


def test_rows_reruns_and_batches_keep_none_and_send_it_whole(exits, path):
    def agent(messages):
        seen.append([message["content"] for message in messages])
        return f"It is {SECRET}"

    seen, inputs = [], {"custom_inputs": {"api_key": SECRET}}
    history = [{"role": "user", "content": "Key?"}, {"role": "assistant", "content": SECRET}]
    session = exits.enter_context(Session(agent, history=history, **inputs))
    for prompt in ("One", f"Two {SECRET}"):
        session.ask(prompt)
    session.save(path)
    row = evaluation_rows(session)[-1]
    predict_fn(agent, **inputs)(**row["inputs"])
    exits.enter_context(closing(Compare.rerun(path, agent, **inputs))).differences()
    assert seen[1] == seen[2] == seen[4] and SECRET not in str(row)

    batch = {"journal": path.with_name("batch.jsonl"), "version": "1", "progress": False}
    for _ in range(2):
        ask_many(agent, [f"Check {SECRET}"], **inputs, **batch)
    assert seen[5:] == [[f"Check {SECRET}"]] and SECRET not in batch["journal"].read_text()


def test_a_recording_that_holds_one_plays(exits, path):
    session = exits.enter_context(Session(ShopAgent().events, custom_inputs={"key": API_KEY}))
    session.ask("errand 1")
    session.approve()
    session.approve()
    session.save(path)
    replay = exits.enter_context(closing(AgentChat.replay(path, speed=1000))).session
    replay.ask("errand 1")
    replay.approve()
    assert replay.approve().text == session.turns[0].text


@pytest.mark.parametrize("kind", ["langgraph", "openai"])
def test_a_server_takes_the_rejection_of_a_call_whose_secret_is_gone(start, connect, path, kind):
    session = connect(start(kind), headers={"X-Api-Key": API_KEY})
    session.ask("errand 1")
    session.approve()
    session.save(path)
    with Session.load(path) as loaded:
        assert loaded.reject().status == "completed"


@pytest.mark.parametrize("kind", ["long-running", "langgraph"])
def test_a_tool_gets_the_secret_that_the_page_and_the_file_do_not(
    start, connect, exits, path, kind
):
    server, headers = start(kind), {"X-Api-Key": API_KEY}
    session = connect(server, headers=headers, journal=path)
    session.ask("errand 1")
    session.approve()
    name = session.pending[0].arguments["name"]
    assert API_KEY in name and API_KEY not in everything_shown(session, path.parent)

    unknowing = exits.enter_context(Session.load(path))
    with pytest.raises(errors.UsageError, match="hidden when it was saved"):
        unknowing.approve()
    knowing = exits.enter_context(Session.load(path, server.url, headers=headers))
    assert knowing.approve().text.endswith("Done with [hidden].")
    assert server.shop.calls[-1] == ("delete_account", {"name": name})


def test_a_call_whose_secret_is_gone_can_be_rejected(exits, path):
    agent = ShopAgent()
    session = exits.enter_context(Session(agent.events, custom_inputs={"key": API_KEY}))
    session.ask("errand 1")
    session.approve()
    session.save(path)
    assert exits.enter_context(Session.load(path, agent.events)).reject().status == "completed"
    assert "delete_account" not in agent.shop.ran


def test_a_prompt_with_a_secret_is_revised_on_the_page_unharmed(exits):
    seen = []
    inputs = {"api_key": SECRET}
    session = exits.enter_context(Session(lambda m: seen.append(m) or "OK", custom_inputs=inputs))
    session.ask(f"Try {SECRET}")
    with page_of(session) as page:
        shown = page.turns[0]["head"]["prompt"]
        page.send(f"{shown} again", replaces=0)
    session.wait()
    session.ask("And?")
    assert SECRET not in shown
    assert seen[1][0] == seen[2][0] == {"role": "user", "content": f"Try {SECRET} again"}
