"""The private members of dependencies that agentwidget/private_api.py reads are still there."""

import inspect
import threading

import mlflow
import pytest
from databricks.sdk import WorkspaceClient
from databricks.sdk.config import Config
from mlflow.genai.utils import data_validation

from agentwidget import private_api
from tests.standins.workspace import FakeWorkspace


@pytest.mark.skipif(
    "custom_headers" not in inspect.signature(Config).parameters, reason="Older SDKs have none."
)
def test_the_sdk_keeps_custom_headers():
    with FakeWorkspace() as workspace:
        client = WorkspaceClient(**workspace.settings("pat"), custom_headers={"X-Team": "shop"})
    assert private_api.custom_headers(client.config) == {"X-Team": "shop"}


def test_a_loaded_model_keeps_its_context(tmp_path):
    class Model(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input: list[str], params=None):
            return model_input

    settings = {"model_config": {"greeting": "Hi"}, "pip_requirements": []}
    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Model(), **settings)
    loaded = mlflow.pyfunc.load_model(tmp_path / "model")
    assert private_api.model_context(loaded).model_config == {"greeting": "Hi"}


def test_mlflows_trial_call_is_recognized():
    seen = []
    data_validation.check_model_prediction(
        lambda a: seen.append(private_api.is_mlflow_probe()), {"a": 1}
    )
    assert seen == [True] and not private_api.is_mlflow_probe()


def test_another_threads_module_can_be_seen():
    (thread := threading.Thread(target=(release := threading.Event()).wait)).start()
    assert private_api.running_module(thread) == "threading"
    release.set()


def test_a_tool_nodes_copy_runs_other_tools():
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.prebuilt import ToolNode

    from tests.frameworks.langgraph_shop import chain

    old, new = (tool("say", description="Say.")(lambda w=w: w) for w in ("old", "new"))
    node = ToolNode([old])
    asked = {"messages": [AIMessage("", tool_calls=[{"name": "say", "args": {}, "id": "c"}])]}
    nodes = node, private_api.node_with_tools(node, {"say": new})
    assert [chain(tools=n).invoke(asked)["messages"][-1].content for n in nodes] == ["old", "new"]
