"""Time and memory of `agentwidget serve` with twenty visitors: python -m benchmarks.serve"""

import os
import statistics
import time
from concurrent import futures

import httpx

import tests.conftest  # noqa: F401 - It keeps the SDK away from any real workspace.
from tests.browser.hosts import chromium
from tests.serve.running import APP, Visitor, forwarded, served
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import wait_until
from tests.standins.workspace import FakeWorkspace

VISITORS = 20


def report(name, values, unit):
    median, most = statistics.median(values), max(values)
    print(f"| {name} | {median:.1f} {unit} | {most:.1f} {unit} |", flush=True)


def megabytes(process):
    """PSS, in which a page that several processes share is split among them."""
    return process.memory_full_info().pss / 1e6


def one_after_another():
    """Each visitor has a new browser profile, asks the demo one question, and stays."""
    with chromium() as browser, served("demo") as server:
        waits, visitors = [], []
        for _ in range(VISITORS):
            context = browser.new_context()
            visitors.append(visitor := Visitor(context, server.url))
            shown = "document.querySelector('.agentwidget')?.shadowRoot.querySelector('textarea')"
            at = visitor.page.wait_for_function(f"{shown} && performance.now()")
            waits.append(at.json_value() / 1000)
            visitor.send("Where is order 1041?")
            visitor.root.locator(".turn[data-status=completed]").wait_for()
        assert len(server.kernels) == VISITORS
        report("Time to the prompt box", waits, "s")
        report("CPU time of a kernel", [sum(k.cpu_times()[:2]) for k in server.kernels], "s")
        report("Memory of a kernel, the demo", list(map(megabytes, server.kernels)), "MB")
        report("Memory of the server", [megabytes(server.process)], "MB")


def all_at_once():
    """With no browsers, as twenty would take the server's cores. The agent is a stand-in app."""
    with FakeWorkspace() as workspace, InvocationsServer("langgraph") as agent:
        app = workspace.add_app("shop", agent.app)
        with served("apps/shop", **workspace.env(), **APP) as server:

            def wait(number):
                headers = forwarded(f"visitor{number}@example.com", workspace.issue_token())
                page = httpx.get(server.url, headers=headers, timeout=300, trust_env=False)
                assert page.status_code == 200 and "openChat()" not in page.text
                return page.elapsed.total_seconds()

            with futures.ThreadPoolExecutor(VISITORS) as crowd:
                waits = list(crowd.map(wait, range(VISITORS)))
            report("Time to a ready kernel, all arriving at once", waits, "s")
            wait_until(lambda: len({seen.token for seen in app.requests} - {""}) == VISITORS, 300)
            time.sleep(1)
            report("Memory of a kernel, an app", list(map(megabytes, server.kernels)), "MB")


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    print("| | Median | Worst |\n|---|---|---|")
    one_after_another()
    all_at_once()
