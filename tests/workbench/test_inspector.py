"""The inspector's data. The curl and httpx snippets are tested by running them."""

import ast
import base64
import json
import os
import shlex
import subprocess
import sys
import types

import pytest

from agentwidget import Session
from agentwidget.session.session import controller_of
from tests.standins.agent_server import agent_server
from tests.standins.agents import ScriptedChatAgent, ScriptedResponsesAgent
from tests.standins.fault_proxy import FaultProxy
from tests.standins.invocations import InvocationsServer
from tests.standins.samples import picture
from tests.standins.workspace import CLIENT_SECRET, FakeWorkspace
from tests.streams import wire
from tests.survival.canned import DONE, CannedServer
from tests.widget.page import query

HALF = "half \ud83d"
AWKWARD = "it's \"$(touch ran)\" `touch ran` $HOME !! \\n \n\x1b[2J\u202e\u2028 żółć 😀 '''\nJSON"


@pytest.fixture(scope="module")
def durable():
    with InvocationsServer("openai") as server:
        yield server


@pytest.fixture(scope="module")
def workspace(durable):
    """`.received` has the bodies that each target was sent."""
    with FakeWorkspace() as workspace:
        workspace.add_app("durable", durable.app)
        workspace.add_app("shop", noting(shop := [], agent_server()))
        support = workspace.add_endpoint("support", ScriptedResponsesAgent())
        chatty = workspace.add_endpoint("chatty", ScriptedChatAgent())
        workspace.received = {
            "apps/shop": shop,
            "endpoints/support": support.bodies,
            "endpoints/chatty": chatty.bodies,
        }
        yield workspace


def noting(bodies, app):
    async def noted(scope, receive, send):
        pieces = []

        async def read():
            message = await receive()
            if scope.get("method") == "POST" and message["type"] == "http.request":
                pieces.append(message.get("body", b""))
                if not message.get("more_body"):
                    bodies.append(json.loads(b"".join(pieces)))
            return message

        await app(scope, read, send)

    return noted


@pytest.fixture
def proxy(agent_url):
    with FaultProxy(agent_url) as proxy:
        yield proxy


@pytest.fixture
def shell(tmp_path):
    def run(code, **variables):
        env = os.environ | {"NO_PROXY": "127.0.0.1"} | variables
        options = {"capture_output": True, "check": True, "cwd": tmp_path, "env": env}
        output = subprocess.run(["bash"], input=code.encode(), **options).stdout.decode()
        assert not list(tmp_path.iterdir())
        return output

    return run


def inspected(session, turn):
    return query(session, "inspect", turn=turn.index)


def code_of(session, turn, run=0):
    return {s["label"]: s["code"] for s in inspected(session, turn)["runs"][run]["snippets"]}


@pytest.mark.parametrize("mode", ["stream", "wait"])
def test_snippets_send_the_same_request_again(connect, proxy, shell, capsys, mode):
    session = connect(proxy.url, mode=mode, custom_inputs={"on": True, "none": None})
    turn = session.ask(AWKWARD)
    received = json.loads(proxy.posts[-1])
    code = code_of(session, turn)
    assert list(code) == ["curl", "Python"]
    assert all(line.isprintable() for text in code.values() for line in text.split("\n"))
    assert json.dumps(turn.text) in json.dumps(answer_in(shell(code["curl"])))
    exec(code["Python"], {})
    assert "You said: it" in capsys.readouterr().out
    (sent,) = (
        n.value for n in ast.walk(ast.parse(code["Python"])) if getattr(n, "arg", 0) == "json"
    )
    assert ast.literal_eval(sent) == received


def test_snippets_send_half_an_emoji_again(connect, shell):
    with CannedServer() as canned:
        said = [wire.call(arguments=json.dumps({"q": HALF})), wire.result(HALF), wire.message(HALF)]
        canned.chunks = [wire.body(*map(wire.done, said)), DONE]
        session = connect(canned.url, protocol="responses")
        session.ask(HALF)
        code = code_of(session, session.ask(HALF))
        shell(code["curl"])
        exec(code["Python"], {})
    _, sent, *again = canned.posts
    assert sent["input"][-1]["content"] == HALF and again == [sent, sent]


def test_a_signed_in_snippet_sends_half_an_emoji_again(connect, workspace, monkeypatch):
    history = [{"role": "user", "content": HALF}]
    session = connect("endpoints/support", workspace=workspace.client(), history=history)
    turn = session.ask("Hello")
    for name, value in workspace.env().items():
        monkeypatch.setenv(name, value)
    exec(code_of(session, turn)["Python"], {})
    *_, sent, again = workspace.received["endpoints/support"]
    assert sent["input"][0]["content"] == HALF and again == sent


def answer_in(output):
    lines = (line.removeprefix("data: ") for line in output.split("\n"))
    return [json.loads(line) for line in lines if line.startswith("{")]


def test_curl_takes_a_body_too_long_for_an_argument(connect, agent_url, shell):
    session = connect(agent_url, mode="wait")
    turn = session.ask(AWKWARD + "x" * 150_000)
    assert json.dumps(turn.text) in json.dumps(answer_in(shell(code_of(session, turn)["curl"])))


def test_app_snippets_sign_in_hold_no_token_and_repeat_no_tool(
    connect, workspace, durable, shell, capsys, monkeypatch
):
    session = connect("apps/durable", workspace=workspace.client())
    session.ask("Refund it, Ada's")
    received = durable.posts[-1]
    turn = session.approve()
    ran = list(durable.shop.calls)
    everything = json.dumps(inspected(session, turn))
    assert not any(secret in everything for secret in [*workspace.issued, CLIENT_SECRET])
    code = code_of(session, turn, run=1)
    assert "run.completed" in shell(code["curl"], DATABRICKS_TOKEN=workspace.issue_token())
    for name, value in workspace.env().items():
        monkeypatch.setenv(name, value)
    exec(code["Python"], {})
    assert "run.completed" in capsys.readouterr().out
    assert durable.shop.calls == ran and ran
    *words, body, flag = shlex.split(code_of(session, turn)["agentbricks"].replace("\\\n", ""))
    assert " ".join(words) == "agentbricks endpoint invoke durable --path /api/invocations --json"
    assert (json.loads(body), flag) == (received, "--sse")


@pytest.mark.parametrize(
    ("target", "route", "model"),
    [
        ("apps/shop", "responses", "apps/shop"),
        ("endpoints/support", "responses", "support"),
        ("endpoints/chatty", "chat", "chatty"),
    ],
)
def test_databricks_openai_form(connect, workspace, shell, monkeypatch, target, route, model):
    session = connect(target, workspace=workspace.client(), custom_inputs={"id": 5})
    turn = session.ask(AWKWARD)
    received = workspace.received[target][-1]
    code, calls = code_of(session, turn), []
    assert "You" in shell(code["curl"], DATABRICKS_TOKEN=workspace.issue_token())
    creator = types.SimpleNamespace(create=lambda **given: calls.append(given) or [])
    routes = {"responses": creator, "chat": types.SimpleNamespace(completions=creator)}
    client = types.SimpleNamespace(**{route: routes[route]})
    module = types.SimpleNamespace(DatabricksOpenAI=lambda workspace_client: client)
    monkeypatch.setitem(sys.modules, "databricks_openai", module)
    for name, value in workspace.env().items():
        monkeypatch.setenv(name, value)
    exec(code["Python"], {})
    (given,) = calls
    assert given.pop("model") == model
    assert given.pop("extra_headers") == {"x-mlflow-return-trace-id": "true"}
    assert given.pop("extra_body") | given == received


def test_own_headers_and_secret_inputs_are_not_shown(connect, agent_url, shell):
    url = agent_url.replace("//", "//ada:hunter2hunter2@") + "?code=query-secret"
    inputs = {"crm": {"api_key": "input-secret"}, "max_tokens": 5}
    session = connect(url, headers={"X-Team-Key": "header-secret"}, custom_inputs=inputs)
    turn = session.ask("custom")
    shown = json.dumps(inspected(session, turn))
    assert "-secret" not in shown and "hunter2" not in shown
    assert '"max_tokens": 5' in inspected(session, turn)["custom_outputs"]["text"]
    curl = code_of(session, turn)["curl"]
    echoed = shell(f"curl() {{ printf '%s\\n' \"$@\"; }}\n{curl}", AGENT_X_TEAM_KEY="a b")
    assert "X-Team-Key: a b" in echoed.splitlines()


def test_raw_events_come_with_times_in_pages(connect, agent_url):
    session = connect(agent_url)
    turn = session.ask("burst 2500")
    (run,) = inspected(session, turn)["runs"]
    assert json.loads(run["request"]["body"]["text"])["input"][0]["content"] == "burst 2500"
    events = run["events"]
    assert run["source"] == "wire" and len(events) < run["total"]
    while len(events) < run["total"]:
        events += query(session, "events", turn=0, run=0, start=len(events))
    assert events[0]["text"] == f"POST {agent_url}/responses -> 200"
    assert events[-1]["text"] == "[DONE]"
    assert "".join(json.loads(e["text"])["delta"] for e in events[1:2501]) == turn.text
    times = [event["at"] for event in events]
    assert times == sorted(times) and times[0] >= 0


def test_huge_turn_stays_small(connect, agent_url):
    session = connect(agent_url, mode="wait")
    data = inspected(session, session.ask("x" * 2_000_000))
    (run,) = data["runs"]
    assert len(json.dumps(data)) < 1_500_000
    assert run["events"][1]["cut"] > 1_900_000 and run["request"]["body"]["cut"] > 1_700_000
    assert run["snippets"] == [] and "too large" in run["note"]


def test_in_kernel_and_loaded_turns_show_typed_events(connect, tmp_path):
    session = connect(lambda messages: iter(["Hel", "lo \ud83d"]))
    session.ask("hello")
    session.save(tmp_path / "chat.jsonl")
    for source in (session, Session.load(tmp_path / "chat.jsonl")):
        (run,) = inspected(source, source.turns[0])["runs"]
        json.dumps(run, ensure_ascii=False).encode()
        assert (run["source"], run["request"], run["snippets"]) == ("log", None, [])
        kinds = [json.loads(event["text"])["type"] for event in run["events"]]
        assert kinds[:3] == ["started", "sending", "text_delta"] and kinds[-1] == "ended"


def test_a_large_file_is_shortened_and_kept_once(connect):
    with CannedServer() as canned:
        canned.chunks = [wire.body(wire.delta("Noise")), DONE]
        session = connect(canned.url, protocol="responses")
        session.ask("Why?", files=[picture(600)])
        data = inspected(session, session.ask("And then?"))
    (run,) = data["runs"]
    assert len(json.dumps(data)) < 10_000 and "whole base64 back" in run["note"]
    for text in (run["request"]["body"]["text"], *(each["code"] for each in run["snippets"])):
        assert "And then?" in text and "[1,44" in text
    first, second = (controller_of(session).exchanges.of(turn, 0)[0].body for turn in (0, 1))
    assert (
        first["input"][0]["content"][1]["image_url"]
        is second["input"][0]["content"][1]["image_url"]
    )


def test_a_small_file_stays_whole_in_the_snippets(connect, agent_url):
    session, file = connect(agent_url), picture(40)
    (run,) = inspected(session, session.ask("Why?", files=[file]))["runs"]
    assert all(base64.b64encode(file).decode() in each["code"] for each in run["snippets"])
    assert run["snippets"] and len(run["request"]["body"]["text"]) < 1_000
