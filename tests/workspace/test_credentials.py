"""A credential goes to the workspace, or to an app that it names, and nowhere else."""

import base64
import logging

import pytest
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from agentwidget import AgentError, Session
from agentwidget.workspace.targets import Target
from tests.standins.agent_server import agent_server
from tests.standins.workspace import CLIENT_SECRET
from tests.widget.page import page_of


def assert_unsigned(stranger):
    assert stranger.requests
    assert [seen.token for seen in stranger.requests if seen.token] == []


def test_a_plain_url_gets_none(workspace, stranger, sign_in, connect):
    stranger.answer = agent_server()
    sign_in()
    assert connect(stranger.url).ask("hi").status == "completed"
    assert workspace.requests == []
    assert connect(stranger.url, workspace=workspace.client()).ask("hi").status == "completed"
    assert_unsigned(stranger)


@pytest.mark.parametrize("protocol", [None, "responses"])
def test_a_url_that_asks_for_one_gets_none(workspace, stranger, sign_in, connect, protocol):
    sign_in()
    workspace.add_app("shop", url=f"{stranger.url}/shop")
    for answer in (JSONResponse({}, 401), HTMLResponse("<h1>Sign in</h1>")):
        stranger.answer = answer
        with pytest.raises(AgentError, match=r"sign-in.*headers=") as caught:
            connect(f"{stranger.url}/shop-too", protocol=protocol).ask("hi")
        assert "<h1>" not in str(caught.value)
    assert_unsigned(stranger)


def test_a_host_that_only_looks_like_an_app_is_not_called(
    app, stranger, sign_in, connect, monkeypatch
):
    monkeypatch.setattr(Target, "on_databricks", True)
    sign_in()
    assert connect(app.url).ask("hi").status == "completed"
    with pytest.raises(AgentError, match="not an app of the workspace"):
        connect(stranger.url).ask("hi")
    assert stranger.requests == []


def test_an_endpoint_url_on_another_host_is_not_called(endpoint, stranger, sign_in, connect):
    sign_in()
    for path in ("/serving-endpoints/support/invocations", "/serving-endpoints/responses"):
        with pytest.raises(AgentError, match="but you are signed in to"):
            connect(stranger.url + path, model="support").ask("hi")
    assert (stranger.requests, endpoint.bodies) == ([], [])


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(workspace, stranger, sign_in, connect, status):
    sign_in()
    workspace.add_app("moved", RedirectResponse(stranger.url, status))
    for protocol in (None, "responses"):
        with pytest.raises(AgentError, match="did not accept your sign-in"):
            connect("apps/moved", protocol=protocol).ask("hi")
    assert stranger.requests == []


@pytest.mark.parametrize("content_type", ["text/html", "Text/HTML"])
def test_a_login_page_with_status_200_is_a_sign_in_error(workspace, sign_in, connect, content_type):
    sign_in()
    workspace.add_app("walled", HTMLResponse("<h1>Welcome back</h1>", media_type=content_type))
    with pytest.raises(AgentError, match="did not accept your sign-in") as caught:
        connect("apps/walled", protocol="responses").ask("hi")
    assert "Welcome" not in f"{caught.value} {caught.value.turn.unknown_events}"


def test_urls_in_an_apps_answers_get_none(workspace, stranger, sign_in, connect):
    async def durable(scope, receive, send):
        links = {"status_url": stranger.url, "events_url": stranger.url}
        tracing = {"enabled": True, "experiment_id": "1", "url": f"{stranger.url}/#/experiments/1"}
        done = {"status": "completed", "output": "Done.", "tracing": tracing}
        is_post = scope.get("method") == "POST"
        answer = JSONResponse({"status": "queued"} | links, 202) if is_post else JSONResponse(done)
        await answer(scope, receive, send)

    sign_in()
    stranger.answer = JSONResponse({}, 404)
    workspace.add_app("linked", durable)
    turn = connect("apps/linked", protocol="invocations", mode="background").ask("hi")
    assert (turn.text, turn.trace_id) == ("Done.", None)
    assert [seen.token for seen in stranger.requests if seen.token] == []


def test_an_address_in_a_saved_file_gets_none(app, stranger, sign_in, connect, tmp_path):
    sign_in()
    session, path = connect(app.url), tmp_path / "chat.jsonl"
    session.ask("hi")
    session.save(path)
    path.write_text(path.read_text().replace(app.url, stranger.url))
    with Session.load(path) as loaded, pytest.raises(AgentError, match="sign-in"):
        loaded.ask("again")
    assert_unsigned(stranger)


def test_none_is_shown_logged_or_saved(workspace, app, sign_in, connect, tmp_path, caplog):
    async def echo(scope, receive, send):
        answer = JSONResponse({"detail": str(scope.get("headers"))}, 500)
        await answer(scope, receive, send)

    caplog.set_level(logging.DEBUG)
    sign_in()
    workspace.add_app("echo", echo)
    good = connect("apps/shop", journal=tmp_path / "good.jsonl")
    bad = connect("apps/echo", protocol="responses", journal=tmp_path / "bad.jsonl")
    good.ask("tool")
    with pytest.raises(AgentError, match="x-forwarded-access-token") as caught:
        bad.ask("hi")
    shown = [str(caught.value), caplog.text, *(p.read_text() for p in tmp_path.glob("*.jsonl"))]
    for session in (good, bad):
        with page_of(session) as page:
            page.request("settings")
            page.request("inspect", turn=0)
            shown += [repr(page.patches), repr(page.widget), repr(page.widget.get_state())]
        shown += [repr(session), session.to_html()]
    assert not [s for s in (CLIENT_SECRET, *workspace.issued) if s in "".join(shown)]


def test_secrets_in_a_url_are_sent_but_not_kept(stranger, connect, tmp_path, caplog):
    caplog.set_level(logging.INFO, "httpx")
    caplog.set_level(logging.INFO, "agentwidget")
    stranger.answer = agent_server()
    url = stranger.url.replace("//", "//ada:private%20word@") + "?key=private"
    session = connect(url, journal=tmp_path / "chat.jsonl")
    session.ask("hi")
    basic = base64.b64encode(b"ada:private word").decode()
    assert stranger.requests[-1].headers["authorization"] == f"Basic {basic}"
    assert f"POST {stranger.url}" in caplog.text
    assert "private" not in caplog.text + repr(session) + (tmp_path / "chat.jsonl").read_text()
