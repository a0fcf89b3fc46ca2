"""The notebooks that need MLflow."""

import shutil

import nbformat
import pytest

from tests.manual.running import WITH_SERVERS, executed

ASK_MLFLOW = """
import httpx, mlflow
httpx.get(f"{mlflow.get_tracking_uri()}/health", trust_env=False).raise_for_status()
"""


@pytest.mark.parametrize("notebook", WITH_SERVERS, ids=lambda path: path.name)
def test_the_notebook_runs_and_leaves_mlflow_for_its_links(notebook, tmp_path):
    copy = shutil.copytree(notebook.parent, tmp_path / "source") / notebook.name
    longer = nbformat.read(copy, 4)
    if notebook.stem != "evaluate":  # It keeps its results in a file, with no server.
        longer.cells.append(nbformat.v4.new_code_cell(ASK_MLFLOW))
    nbformat.write(longer, copy)
    assert "Conversation with" in executed(copy, tmp_path)
