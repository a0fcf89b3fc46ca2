"""Whom a kernel acts as, when Voilà has handed it a visitor's headers."""

import json

import pytest

from agentwidget import errors
from agentwidget.widget.served_chat import ServedChat
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import serve
from tests.standins.workspace import FakeWorkspace
from tests.widget.page import Page

from .running import APP
from .test_served_chat import ended

KIM = "kim@example.com"
TARGETS = ["apps/shop", "endpoints/support"]


@pytest.fixture(scope="module")
def shop():
    with InvocationsServer("langgraph") as server:
        yield server


@pytest.fixture(scope="module")
def workspace(shop):
    with FakeWorkspace() as workspace:
        workspace.add_app("shop", shop.app)
        workspace.add_endpoint("support", ScriptedResponsesAgent())
        yield workspace


@pytest.fixture
def token(workspace, monkeypatch):
    """Kim's, in the kernel of an app that has a sign-in of its own too."""
    token = workspace.issue_token()
    visitor = {"HTTP_X_FORWARDED_EMAIL": KIM, "HTTP_X_FORWARDED_ACCESS_TOKEN": token}
    for name, value in (workspace.env() | APP | visitor).items():
        monkeypatch.setenv(name, value)
    workspace.requests.clear()
    workspace.apps["shop"].requests.clear()
    return token


def tokens_seen(workspace):
    requests = [*workspace.requests, *workspace.apps["shop"].requests]
    return {request.token for request in requests} - {""}


def test_a_visitor_asks_and_approves_as_themselves(workspace, shop, token, connect, path):
    session = connect("apps/shop")
    session.ask("refund")
    assert session.approve().status == "completed"
    assert shop.posts[-1]["input"]["actor"] == KIM
    assert tokens_seen(workspace) == {token}
    session.save(path)
    assert f"{KIM} (" in path.read_text() and token not in path.read_text()


def test_a_decision_is_the_visitors_whoever_the_actor_is(token, connect):
    session = connect("demo", actor="team")
    session.ask("Refund order 1042")
    assert session.approve().tool_calls[-1].decided_by.startswith(KIM)


def test_outside_an_app_the_headers_are_ignored(workspace, shop, token, connect, monkeypatch):
    monkeypatch.delenv("DATABRICKS_APP_NAME")
    connect("apps/shop").ask("Hi")
    assert shop.posts[-1]["input"]["actor"] != KIM
    assert token not in tokens_seen(workspace)


def test_a_server_that_the_workspace_does_not_list_gets_no_token(shop, token, connect):
    seen = []

    async def unlisted(scope, receive, send):
        seen.append(repr(scope.get("headers")))
        await shop.app(scope, receive, send)

    with serve(unlisted) as url:
        connect(url).ask("Hi")
    assert seen and token not in "".join(seen)


def test_with_no_token_the_app_acts_only_if_told_to(workspace, shop, token, connect, monkeypatch):
    monkeypatch.delenv("HTTP_X_FORWARDED_ACCESS_TOKEN")
    with pytest.raises(errors.SignInError, match="AGENTWIDGET_APP_IDENTITY=1"):
        connect("apps/shop").ask("Hi")
    with Page(ServedChat("apps/shop")) as page:
        assert page.connect()["failure"].endswith("turn on user authorization.")
    assert workspace.requests == []

    monkeypatch.setenv("AGENTWIDGET_APP_IDENTITY", "1")
    connect("apps/shop").ask("Hi")
    assert shop.posts[-1]["input"]["actor"] == KIM


@pytest.mark.parametrize("target", TARGETS)
def test_an_expired_token_says_to_reload(workspace, token, target, caplog):
    with Page(ServedChat(target)) as page:
        assert ended(page, "Hi")["status"] == "completed"
        workspace.expire_tokens()
        error = ended(page, "Again")["error"]
        assert "sign-in has expired. Reload the page" in error
        assert token not in json.dumps(page.patches) + caplog.text
    assert tokens_seen(workspace) == {token}
