"""`agentwidget serve`, with the real Voilà."""

import json
import signal
import sys
import uuid
from concurrent import futures

import httpx
import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from agentwidget import Session
from tests.browser.test_look import AXE
from tests.serve.running import APP, Visitor, forwarded, served
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import wait_until
from tests.standins.workspace import FakeWorkspace

from . import pages
from .demo import approve_a_refund, draw_a_formula
from .test_hosts import photograph

TOKEN = "a-token-for-this-test"
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def visit(page):
    browser = page.context.browser
    return lambda url, **options: Visitor(browser.new_context(**options), url)


def client(server, **options):
    return httpx.Client(base_url=server.url, trust_env=False, timeout=90, **options)


def kernel_of(page_response):
    return page_response.text.split('<script>openChat("')[1].split('"')[0]


def socket(server, kernel, browser, **options):
    cookies = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
    url = f"{server.url.replace('http', 'ws')}api/kernels/{kernel}/channels?session_id=s"
    headers = {"Cookie": cookies} | options.pop("headers", {})
    return connect(url, additional_headers=headers, proxy=None, max_size=None, **options)


def exchange(kernel, kind, content, **fields):
    """Sends a message, and gives all that the kernel sends up to its answer to a later one."""
    for message in ((kind, content), ("comm_info_request", {})):
        header = {"msg_id": uuid.uuid4().hex, "msg_type": message[0], "version": "5.3"}
        envelope = {"channel": "shell", "parent_header": {}, "metadata": {}} | fields
        kernel.send(json.dumps(envelope | {"header": header, "content": message[1]}))
    received = [json.loads(kernel.recv(60))]
    while received[-1]["msg_type"] != "comm_info_reply":
        received.append(json.loads(kernel.recv(60)))
    return received


def is_accessible(page):
    page.add_script_tag(path=AXE)
    found = page.evaluate("axe.run().then(result => result.violations)")
    return [rule["id"] for rule in found if rule["id"] != "page-has-heading-one"] == []


def test_the_page_fills_the_window_in_both_themes(visit):
    with served("demo", "--title=<Shop>") as server:
        for name, options in {"wide": {}, "phone": PHONE}.items():
            visitor = visit(server.url, extra_http_headers=forwarded("forged"), **options)
            page, app = visitor.page, visitor.root.locator(".app")
            expect(app).to_have_attribute("data-theme", "light")
            expect(page).to_have_title("<Shop>")
            assert app.bounding_box() == {"x": 0, "y": 0, **page.viewport_size}
            if name == "wide":
                expect(visitor.box).to_be_focused()
                draw_a_formula(visitor)
            photograph(page, f"serve-{name}")
            page.emulate_media(color_scheme="dark")
            expect(app).to_have_attribute("data-theme", "dark")
            approve_a_refund(visitor)
            expect(visitor.root).to_contain_text("Approved by visitor-")
            photograph(page, f"serve-{name}-dark")
            assert is_accessible(page)
        assert server.log == ""


def test_a_slow_phone_gets_a_chat_that_works(page):
    context = page.context.browser.new_context()
    context.add_init_script("""{
      const create = URL.createObjectURL;
      URL.createObjectURL = (blob) => {
        for (const end = Date.now() + 2100; Date.now() < end; );
        return create(blob);
      };
    }""")
    with served("demo") as server:
        Visitor(context, server.url).ask("Where is order 1041?")


def test_a_saved_conversation_replays(visit, tmp_path):
    with Session("demo") as session:
        session.ask("Refund order 1042")
        session.approve()
        session.save(tmp_path / "refund.jsonl")
    with served(str(tmp_path / "refund.jsonl"), "--speed=4") as server:
        visitor = visit(server.url)
        expect(visitor.root).to_contain_text("no agent is contacted")
        approve_a_refund(visitor)


def test_a_visitor_reaches_only_the_chat_of_their_own_kernel(tmp_path):
    with served("demo") as server, client(server) as ada, client(server) as kim:
        kernel = kernel_of(ada.get("/"))
        kim.get("/")
        closed = ["api/kernels", "api/contents", "api/sessions", "api/kernelspecs", "chat.ipynb"]
        closed += ["voila/files/chat.ipynb", "voila/tree", "voila/render/chat.ipynb", "login"]
        assert {ada.get(path).status_code for path in closed} == {404}
        assert ada.post("api/kernels").status_code == 404
        assert ada.get("/", headers={"Host": "rebound.example.com"}).status_code == 403

        form = {"_xsrf": kim.cookies["_xsrf"]}
        assert kim.post(f"voila/api/shutdown/{kernel}", data=form).status_code == 403
        assert kim.delete(f"api/kernels/{kernel}", params=form).status_code == 403
        for browser, origin in ((kim, None), (ada, "http://other.example.com")):
            with (
                pytest.raises(InvalidStatus, match="403"),
                socket(server, kernel, browser, origin=origin),
            ):
                pass

        with socket(server, kernel, ada) as own:
            code = f"open({str(tmp_path / 'ran')!r}, 'w')"
            comms = exchange(own, "execute_request", {"code": code})[-1]["content"]["comms"]
            assert not (tmp_path / "ran").exists()

            model = {"_model_name": "OutputModel", "_view_name": "OutputView"}
            for part in ("_model", "_view"):
                model[f"{part}_module"] = "@jupyter-widgets/output"
                model[f"{part}_module_version"] = "1.0.0"
            new = {"comm_id": "mine", "target_name": "jupyter.widget", "data": {"state": model}}
            heard = exchange(own, "comm_open", new, metadata={"version": "2.1.0"})
            assert heard[-1]["content"]["comms"] == comms

            for comm in comms:  # A message with no method makes ipywidgets show a traceback.
                heard += exchange(own, "comm_msg", {"comm_id": comm, "data": {}})
            heard += exchange(own, "kernel_info_request", {})
            assert not {message["msg_type"] for message in heard} & {"error", "stream"}
        assert len(server.kernels) == 2


def test_a_token_guards_the_page(visit):
    with served("demo", AGENTWIDGET_TOKEN=TOKEN) as server:
        assert TOKEN not in server.url
        visitor = visit(f"{server.url}?token=wrong", **PHONE)
        expect(visitor.page.get_by_role("heading")).to_have_text("That token is not right")
        assert (visitor.response.status, server.kernels) == (403, [])
        photograph(visitor.page, "serve-token")
        assert is_accessible(visitor.page)
        visitor.page.get_by_label("Token").fill(TOKEN)
        visitor.page.keyboard.press("Enter")
        visitor.ask("Where is order 1041?")
        assert visitor.page.url == server.url
        visitor.page.reload()
        visitor.ask("Where is order 1041?")
        assert TOKEN not in server.log + visitor.received


def test_a_full_server_lets_the_next_visitor_in_when_one_leaves(visit):
    with served("demo", "--max-visitors=1") as server:
        ada = visit(server.url)
        ada.ask("Where is order 1041?")
        ada.page.reload()
        ada.box.wait_for()
        kim = visit(server.url, color_scheme="dark")
        expect(kim.page.get_by_role("heading")).to_have_text("Every seat is taken")
        assert kim.response.status == 503
        photograph(kim.page, "serve-full")
        ada.page.goto("about:blank")
        wait_until(lambda: server.kernels == [], timeout=60)
        kim.page.get_by_role("link", name="Try now").click()
        kim.ask("Where is order 1041?")


def test_a_crowd_gets_no_more_kernels_than_there_are_seats():
    with served("demo", "--max-visitors=2") as server, futures.ThreadPoolExecutor(6) as crowd:

        def status(_):
            with client(server) as browser:
                return browser.get("/").status_code

        assert sorted(crowd.map(status, range(6))) == [200, 200, 503, 503, 503, 503]
        assert len(server.kernels) == 2


def test_an_idle_kernel_is_ended_and_the_page_says_so(visit):
    with served("demo", "--idle-minutes=0.5") as server:
        visitor = visit(server.url, **PHONE)
        visitor.ask("Where is order 1041?")
        expect(visitor.page.get_by_role("alert")).to_contain_text("This conversation has ended")
        wait_until(lambda: server.kernels == [], timeout=60)
        expect(visitor.answer).to_be_visible()
        photograph(visitor.page, "serve-ended")
        visitor.page.get_by_role("link", name="Start again").click()
        expect(visitor.turns).to_have_count(0)
        visitor.ask("Where is order 1041?")

        server.kernels[0].kill()
        expect(visitor.page.get_by_role("alert")).to_contain_text("This conversation has ended")
        assert server.kernels == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_leaves_no_kernel(stop):
    with served("demo") as server, client(server) as browser:
        browser.get("/")
        with browser.stream("GET", "/"):  # This one is still starting.
            kernels = server.kernels
            server.process.send_signal(stop)
            status = server.process.wait(60)
        assert len(kernels) == 2
        if stop == signal.SIGKILL:  # A kernel notices by itself that its parent is gone.
            wait_until(lambda: not any(map(is_alive, kernels)), timeout=60)
        else:
            assert status == 0 and not any(map(is_alive, kernels))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def shop():
    with FakeWorkspace() as workspace, InvocationsServer("langgraph") as agent:
        workspace.add_app("shop", agent.app)
        yield workspace


def test_an_app_admits_only_whom_its_proxy_names(shop):
    with served("apps/shop", **shop.env(), **APP) as server, client(server) as browser:
        assert (browser.get("/").status_code, server.kernels) == (403, [])
        proxied = forwarded("ada@example.com") | {"X-Forwarded-Host": "chat.example.com"}
        kernel = kernel_of(browser.get("/", headers=proxied))
        assert "DATABRICKS_CLIENT_SECRET" not in server.kernels[0].environ()
        with socket(server, kernel, browser, headers=proxied, origin="https://chat.example.com"):
            assert shop.requests == []


def test_an_app_lends_its_identity_if_told_to(shop, visit):
    with served("apps/shop", "--app-identity", **shop.env(), **APP) as server:
        visitor = visit(server.url, extra_http_headers=forwarded("kim@example.com"))
        visitor.ask("refund", until="interrupted")
        visitor.button("Approve").click()
        expect(visitor.root).to_contain_text("Approved by kim@example.com")


def test_in_a_notebook_of_your_own_each_visitor_acts_as_themselves(page, visit, shop, tmp_path):
    headers = ("X-Forwarded-Email", "X-Forwarded-Access-Token")
    flags = [f"--VoilaConfiguration.http_header_envs={header}" for header in headers]
    cells = ['from agentwidget import AgentChat\nAgentChat("apps/shop")']
    with pages.voila(page, sys.executable, tmp_path, cells, *flags, **shop.env(), **APP):
        for name in ("ada@example.com", "kim@example.com"):
            token = shop.issue_token()
            visitor = visit(page.url, extra_http_headers=forwarded(name, token))
            visitor.ask("refund", until="interrupted")
            visitor.button("Approve").click()
            expect(visitor.root).to_contain_text(f"Approved by {name}")
            visitor.reaches("completed")
            posts = [seen for seen in shop.apps["shop"].requests if seen.method == "POST"]
            assert [seen.token for seen in posts[-2:]] == [token, token]
