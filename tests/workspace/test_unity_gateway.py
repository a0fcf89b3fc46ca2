import pytest

from agentwidget import AgentError, Session
from tests.standins.agents import ScriptedChatModel
from tests.standins.gateway import api_error
from tests.standins.model import ModelServer
from tests.standins.unity_gateway import replaced
from tests.standins.workspace import PERSONAL_TOKEN
from tests.widget.page import find_agent, page_of

NAME = "system.ai.claude-sonnet-4-5"
CHAT, RESPONSES = "mlflow/v1/chat/completions", "mlflow/v1/responses"


@pytest.fixture(scope="module")
def model():
    with ModelServer() as model:
        yield model


@pytest.fixture
def service(workspace, model, sign_in):
    sign_in()
    return workspace.add_model_service(NAME, model, comment="Writes.")


def test_each_name_of_a_model_service(workspace, service, connect):
    page = f"{workspace.url}/explore/model-services/system/ai/claude-sonnet-4-5?o=1234"
    names = [NAME, f"endpoints:/{NAME}", f"model-services/{NAME}", NAME.title(), page]
    for target in names:
        session = connect(target)
        assert session.ask("hi").text == "You said: hi", target
    assert {(api, body["model"]) for api, body in service.calls} == {(CHAT, NAME)}
    assert service.calls[0][1].keys() == {"model", "messages", "stream"}
    agent = find_agent(session)
    assert (agent["name"], agent["intro"]) == (NAME, "Writes.")
    assert agent["links"] == {"Model service": page}


def test_each_route_takes_the_name_as_the_model(workspace, service, connect):
    service.apis += ("openai/v1/responses",)
    for path, api in (
        ("/ai-gateway", CHAT),
        ("/ai-gateway/mlflow/v1/", CHAT),
        (f"/ai-gateway/{RESPONSES}", RESPONSES),
        ("/ai-gateway/openai/v1", "openai/v1/responses"),
        ("/serving-endpoints", CHAT),
    ):
        assert connect(workspace.url + path, model=NAME).ask("hi").text == "You said: hi", path
        assert service.calls[-1][0] == api


def test_with_headers_the_route_is_a_plain_url(workspace, service, connect):
    headers = {"Authorization": f"Bearer {PERSONAL_TOKEN}"}
    session = connect(f"{workspace.url}/ai-gateway/{CHAT}", model=NAME, headers=headers)
    assert session.ask("hi").text == "You said: hi"
    assert [seen.path for seen in workspace.requests] == [f"/ai-gateway/{CHAT}"]


@pytest.mark.parametrize("api", [CHAT, RESPONSES])
def test_system_parameters_and_tools_also_after_loading(service, connect, tmp_path, api):
    def refund_order(order_id: int, amount: float) -> str:
        return f"Refunded {amount}"

    service.apis = (api,)
    session = connect(NAME, system="Be brief.", parameters={"temperature": 0}, tools=[refund_order])
    assert session.ask("refund").status == "interrupted"
    session.save(tmp_path / "chat.jsonl")
    with Session.load(tmp_path / "chat.jsonl", tools=[refund_order]) as loaded:
        assert loaded.approve().text == "Result: Refunded 89.0"
    body = service.calls[-1][1]
    assert (body.get("messages") or body["input"])[0] == {"role": "system", "content": "Be brief."}
    assert (body["temperature"], len(body["tools"]), len(service.calls)) == (0, 1, 2)


def test_a_saved_model_does_not_answer_for_another(workspace, service, model, connect, tmp_path):
    other = workspace.add_model_service("system.ai.other", model)
    session = connect(f"{workspace.url}/ai-gateway/mlflow/v1", model=NAME)
    session.ask("hi")
    session.save(tmp_path / "chat.jsonl")
    with Session.load(tmp_path / "chat.jsonl", "system.ai.other") as loaded:
        loaded.ask("hi")
    assert (len(service.calls), len(other.calls)) == (1, 1)


def test_what_cannot_be_asked_says_why(workspace, service, connect):
    workspace.add_model_service("system.ai.vectors", apis=["mlflow/v1/embeddings"])
    workspace.add_model_service("main.hr.private", can_execute=False)
    for target, message in (
        ("system.ai.claude-sonet-4-5", f'no model service .* Did you mean "{NAME}"'),
        ("databricks-claude-sonnet-4-5", f'Did you mean "{NAME}"'),
        ("system.ai.vectors", "serves only mlflow/v1/embeddings"),
        ("main.hr.private", "does not have EXECUTE on 'main.hr.private'.*USE SCHEMA"),
        (f"{workspace.url}/ai-gateway/mlflow/v1", 'pass model="<name>"'),
    ):
        with pytest.raises(AgentError, match=message):
            connect(target).ask("hi")


def test_a_token_that_may_only_query_still_chats(workspace, service, connect):
    words = "Provided OAuth token does not have required scopes: unity-catalog"
    path = "/api/2.1/unity-catalog/model-services/{name}"
    workspace.answer_with(path, lambda: api_error(403, "PERMISSION_DENIED", words))
    assert connect(NAME).ask("hi").text == "You said: hi"


def test_where_none_are_listed_the_gateway_is_asked(workspace, service, connect):
    path = "/api/2.1/unity-catalog/{rest:path}"
    workspace.answer_with(path, lambda: api_error(404, "NOT_FOUND", "No such route."))
    assert connect(NAME).ask("hi").text == "You said: hi"


def test_an_old_name_says_what_to_use(workspace, service, connect):
    old = "databricks-claude-sonnet-4-5"
    endpoint = workspace.add_endpoint(old, ScriptedChatModel(), foundation=True)
    route = f"{workspace.url}/ai-gateway/mlflow/v1"
    for status, session in (
        (501, connect(old)),
        (403, connect(old)),
        (501, connect(route, model=old)),
    ):
        endpoint.refusal = replaced(old, status)
        with pytest.raises(
            AgentError, match=f'HTTP {status}.*Use the model service "{NAME}"'
        ) as caught:
            session.ask("hi")
        assert caught.value.unsent and not caught.value.transient


def test_the_inspectors_code_asks_the_gateway_again(service, connect, capsys):
    (session := connect(NAME, mode="wait")).ask("hi")
    with page_of(session) as page:
        [run] = page.request("inspect", turn=0)["runs"]
    exec(run["snippets"][1]["code"], {})
    assert "You said: hi" in capsys.readouterr().out
    assert service.calls[0] == service.calls[1]


def test_a_saved_protocol_does_not_outrank_another_targets_route(model, connect, path):
    session = connect(f"{model.url}/chat/completions", protocol="chat", model="m")
    session.ask("hi")
    session.save(path)
    with Session.load(path, f"{model.url}/responses") as loaded:
        assert loaded.ask("hi").status == "completed"
    assert (model.requests[-1]["model"], "input" in model.requests[-1]) == ("m", True)
