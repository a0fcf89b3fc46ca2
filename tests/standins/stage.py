"""Fixtures that put one stand-in after another on a single port, which saves starting servers."""

import contextlib
from types import SimpleNamespace

import pytest

from agentwidget import Session
from tests.widget.page import page_of

from .fault_proxy import FaultProxy
from .invocations import InvocationsServer
from .long_running import LongRunningServer
from .loopback import serve

TEMPLATES = ("langgraph", "openai")
REJOINABLE = (*TEMPLATES, "long-running")
MODES = ("stream", "wait", "background")


@pytest.fixture(scope="package")
def stage():
    stage = SimpleNamespace(app=None)

    async def app(scope, receive, send):
        if scope["type"] == "http":
            await stage.app(scope, receive, send)

    with serve(app) as stage.url:
        yield stage


@pytest.fixture
def exits():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start(stage, exits):
    """Serves a template, "long-running" or a custom handler for the rest of the test."""

    def start(kind="langgraph", **options):
        is_long_running = kind == "long-running"
        server = (
            LongRunningServer(**options) if is_long_running else InvocationsServer(kind, **options)
        )
        stage.app, server.url = server.app, stage.url
        exits.callback(server.crash)
        return server

    return start


@pytest.fixture
def connect(exits):
    """A session that has found its server already, so the next request is the prompt."""

    def connect(server, **options):
        session = exits.enter_context(Session(server.url, **options))
        with page_of(session) as page:
            page.connect()
        return session

    return connect


@pytest.fixture
def behind_proxy(connect, exits):
    """A session whose coming requests meet these faults, and its proxy."""

    def behind_proxy(server, *faults, **options):
        proxy = exits.enter_context(FaultProxy(server.url))
        session = connect(proxy, **options)
        proxy.requests.clear()
        proxy.faults += faults
        return session, proxy

    return behind_proxy
