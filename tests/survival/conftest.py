import pytest

from tests.standins.stage import behind_proxy, connect, exits, stage, start  # noqa: F401

from .canned import CannedServer


@pytest.fixture
def canned():
    with CannedServer() as server:
        yield server
