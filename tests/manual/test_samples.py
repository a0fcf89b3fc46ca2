"""The manual's code runs, and its links lead somewhere."""

import re

import pytest

import agentwidget
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.foundation import add_foundation_model
from tests.standins.genie import FakeGenie
from tests.standins.invocations import InvocationsServer
from tests.standins.model import ModelServer
from tests.standins.workspace import FakeWorkspace

from .links import leads_somewhere, local_links
from .running import NOTEBOOKS, ROOT, WITH_SERVERS, executed, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
LINKED = sorted({*PAGES, *ROOT.glob("*.md"), *NOTEBOOKS})


def samples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def workspace():
    with (
        FakeWorkspace() as workspace,
        InvocationsServer("langgraph") as server,
        ModelServer() as model,
    ):
        add_foundation_model(workspace, "databricks-claude-sonnet-4-5", model)
        workspace.add_model_service("system.ai.claude-sonnet-4-5", model)
        for name in ("my-agent", "new"):
            workspace.add_app(name, server.app)
        for name in ("support", "old"):
            workspace.add_endpoint(name, ScriptedResponsesAgent())
        FakeGenie(workspace, "Sales")
        yield workspace


@pytest.mark.parametrize("page", list(filter(samples, PAGES)), ids=lambda page: page.name)
def test_the_samples_run(page, workspace, tmp_path):
    script = tmp_path / "samples.py"
    script.write_text("\n".join(samples(page)))
    run([script], tmp_path, workspace.env())


@pytest.mark.timeout(300)
@pytest.mark.parametrize("notebook", sorted({*NOTEBOOKS} - {*WITH_SERVERS}), ids=lambda p: p.name)
def test_the_notebook_runs(notebook, tmp_path):
    assert "Conversation with" in executed(notebook, tmp_path)


@pytest.mark.parametrize("page", LINKED, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [link for link in local_links(page) if not leads_somewhere(link, page)] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    names = [*agentwidget.__all__, *(n for n in vars(agentwidget.Session) if n[0] != "_")]
    assert [name for name in names if not re.search(rf"`[\w.]*\b{name}\b", reference)] == []
    assert all(getattr(agentwidget, name).__doc__ for name in agentwidget.__all__)


def test_troubleshooting_quotes_real_messages():
    quoted = re.findall(r"^\| `(.+?)` \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    files = [*ROOT.glob("agentwidget/**/*.py"), ROOT / "agentwidget/static/core.js"]
    source = re.sub(r'"\s*\n\s*f?"', "", "".join(file.read_text() for file in files))
    assert quoted and [message for message in quoted if message not in source] == []
