"""Plain URLs: what is found there, and what is said when nothing is."""

import pytest
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse

from agentwidget import AgentError
from tests.standins.agent_server import agent_server
from tests.standins.fault_proxy import FaultProxy, refusal
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import free_port, serve
from tests.widget.page import find_agent

KEY = {"Authorization": "Bearer test-key-0123456789"}


def chat_api(bodies):
    """As strict as OpenAI's: it wants its key, and refuses fields that it does not know."""
    app = FastAPI()

    @app.post("/v1/chat/completions")
    async def complete(request: Request):
        bodies.append((body := await request.json(), dict(request.query_params)))
        if request.headers.get("authorization") != KEY["Authorization"]:
            return JSONResponse({"error": {"message": "Bad key", "code": "invalid_api_key"}}, 401)
        if body.keys() - {"model", "messages", "stream"}:
            return JSONResponse({"error": {"message": "Unrecognized argument"}}, 400)
        return {"choices": [{"message": {"role": "assistant", "content": body["model"]}}]}

    return app


@pytest.mark.parametrize("form", ["{}", " {}/ ", "{}/responses", "{}/invocations/", "{}/#chat"])
def test_an_agent_server_however_it_is_pasted(server, connect, form):
    for url in (server.url, server.url.removeprefix("http://")):
        assert connect(form.format(url)).ask("hi").text == "You said: hi"


def test_detection_starts_no_run(server, connect):
    with FaultProxy(server.url) as proxy:
        assert find_agent(connect(proxy.url))["kind"] == "MLflow AgentServer"
    assert {method for method, _ in proxy.requests} == {"GET"}


@pytest.mark.parametrize(
    "page",
    [
        HTMLResponse("<h1>Chat</h1>"),
        PlainTextResponse("Service unavailable", 503),
        JSONResponse({}, 401),
        RedirectResponse("/chat", 302),
    ],
    ids=lambda page: page.status_code,
)
def test_a_chat_page_in_front_does_not_hide_the_agent(server, connect, page):
    async def proxied(scope, receive, send):
        await (page if scope.get("path", "").startswith("/api/") else server)(scope, receive, send)

    with serve(proxied) as url:
        assert connect(url).ask("hi").text == "You said: hi"


@pytest.mark.parametrize("path", ["/v1", "/v1/chat/completions"])
def test_an_openai_compatible_url(connect, path):
    with serve(chat_api(bodies := [])) as url:
        session = connect(f"{url}{path}?api-version=1", model="org/small", headers=KEY)
        assert session.ask("hi").text == "org/small"
        assert bodies[0][1] == {"api-version": "1"}
        with pytest.raises(AgentError, match="Bad key"):
            connect(url + path, model="org/small").ask("hi")


def test_an_unreachable_url_can_be_retried_once_it_is_up(server, connect):
    port = free_port()
    session = connect(f"http://127.0.0.1:{port}")
    with pytest.raises(AgentError, match=rf"Cannot reach .*{port}.*server is running"):
        session.ask("count")
    with serve(server, port):
        assert session.retry().text == "count"


def test_a_server_that_is_restarting_is_not_mistaken_for_another(connect):
    with InvocationsServer("openai") as durable, FaultProxy(durable.url) as proxy:
        proxy.faults += [refusal(502)] * 10
        session = connect(proxy.url)
        with pytest.raises(AgentError, match="not available"):
            session.ask("hi")
        proxy.faults.clear()
        assert session.retry().text == "You said: hi"


@pytest.mark.parametrize(
    ("app", "message"),
    [
        (FastAPI(), "No agent found.*protocol="),
        (HTMLResponse("<h1>Private words</h1>"), "web page"),
        (agent_server(agent_type=None), r'AgentServer\("ResponsesAgent"\)'),
    ],
)
def test_a_url_that_is_no_agent(connect, app, message):
    with serve(app) as url, pytest.raises(AgentError, match=message) as caught:
        connect(url).ask("hi")
    assert "Private words" not in str(caught.value)
