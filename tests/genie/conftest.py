import pytest

from tests.standins.genie import FakeGenie


@pytest.fixture
def genie(workspace, monkeypatch):
    """The Genie Agent "Sales", with the sign-in in the environment."""
    for name, value in workspace.env("pat").items():
        monkeypatch.setenv(name, value)
    routes = list(workspace.api.router.routes)
    genie = FakeGenie(workspace)
    yield genie
    genie.hold_at = None
    workspace.genies.clear()
    workspace.api.router.routes[:] = routes


@pytest.fixture(params=["chat", "responses"])
def protocol(request):
    return request.param
