"""Times each feature at its usual size and at ten times that: python -m benchmarks.wide"""

from __future__ import annotations

import functools
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tests.conftest  # noqa: F401  Turns telemetry off.
from agentwidget import Session, ask_many
from benchmarks import wide_cases
from benchmarks.wide_cases import CASES, END, agent, history
from tests.browser.hosts import chromium, jupyter, write_notebook
from tests.browser.notebook import Chat, Notebook
from tests.standins.tracking import tracking_server

SCALES = (1, 10)
RUNS = 3
AFTER_PAINT = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
UNTIL_END = f"""async (root) => {{
  const start = performance.now();
  root.shadowRoot.querySelector("[aria-label=Send]").click();
  const last = () => root.shadowRoot.querySelector(".reply > .prose:last-of-type > :last-child");
  while (!last()?.textContent.endsWith("{END}")) await new Promise((done) => setTimeout(done, 5));
  await {AFTER_PAINT};
  return (performance.now() - start) / 1000;
}}"""
KEY_DELAYS = f"""() => {{
  window.delays = [];
  const note = ({{ timeStamp }}) =>
    {AFTER_PAINT}.then(() => delays.push(performance.now() - timeStamp));
  addEventListener("keydown", note, true);
}}"""
BARE = """
import anywidget

class Bare(anywidget.AnyWidget):
    _esm = "export default { render({ el }) { el.innerHTML = '<p class=bare>Bare</p>' } }"
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def row(title: str, interface: str, measure: Callable[[int], float]) -> None:
    usual, large = (statistics.median(measure(scale) for _ in range(RUNS)) for scale in SCALES)
    print(f"| {title} | {interface} | {usual * 1000:,.0f} | {large * 1000:,.0f} |", flush=True)


def in_widget(lab: Notebook, case: str, scale: int) -> float:
    lab.clear()
    chat = lab.show(f"AgentChat(agent({case!r}, {scale}))")
    chat.box.fill("Go")
    return float(chat.root.evaluate(UNTIL_END))


def in_session(case: str, scale: int) -> float:
    return seconds(functools.partial(Session(agent(case, scale)).ask, "Go"))


def in_batch(case: str, scale: int) -> float:
    return seconds(functools.partial(ask_many, agent(case, scale), ["Go"], progress=False))


def opening(lab: Notebook, scale: int) -> float:
    lab.clear()
    lab.python(f"earlier = history({scale})")
    return seconds(lambda: lab.show("AgentChat('demo', history=earlier)").answer.wait_for())


def next_reply(lab: Notebook, scale: int) -> float:
    lab.clear()
    chat = lab.show(f"AgentChat(lambda _: {END!r}, history=history({scale}))")
    lab.page.wait_for_timeout(1500)
    chat.box.fill("Go")
    return float(chat.root.evaluate(UNTIL_END.replace(".reply >", ".turn:last-child .reply >")))


def widgets(lab: Notebook, scale: int) -> float:
    lab.clear()
    start = time.perf_counter()
    lab.show(f"for _ in range({scale}): display(AgentChat('demo'))")
    lab.chat(scale - 1).box.wait_for()
    return time.perf_counter() - start


def typing(lab: Notebook, scale: int) -> float:
    """The 95th percentile from a key to the next frame."""
    lab.clear()
    chat = lab.show(f"""
        def paced(messages, pieces=agent("Prose, 10,000 tokens", 1)(None)):
            for piece in pieces:
                time.sleep(1 / {200 * scale})
                yield piece

        AgentChat(paced)
    """)
    chat.ask("Go", until="running")
    lab.page.evaluate("delays.length = 0")
    lab.page.keyboard.type("typing goes on " * 3, delay=50)
    return statistics.quantiles(lab.page.evaluate("delays"), n=20)[-1] / 1000


@functools.cache
def stored_trace(scale: int) -> str:
    import mlflow

    with tracking_server().tracing(), mlflow.start_span("agent") as root:
        for number in range(200 * scale - 1):
            with mlflow.start_span(f"step {number}") as span:
                span.set_inputs({"order": number})
    return str(root.trace_id)


def traced_timeline(lab: Notebook, scale: int) -> float:
    lab.clear()
    events = [END, {"trace_id": stored_trace(scale)}]
    chat = lab.show(f"AgentChat(lambda _: {events!r}, tracking_uri={tracking_server().url!r})")
    chat.ask("Go")
    chat.root.get_by_role("link", name="Trace").wait_for()
    took = open_timeline(chat)
    assert "Spans from MLflow" in chat.log.inner_text()
    return took


def traced_turn(scale: int) -> float:
    events = [END, {"trace_id": stored_trace(scale)}]
    with Session(lambda _: events, tracking_uri=tracking_server().url) as session:
        return seconds(session.ask("Go").trace)


def timeline(lab: Notebook, scale: int) -> float:
    in_widget(lab, "500 tool calls", scale)
    return open_timeline(lab.chat())


def open_timeline(chat: Chat) -> float:
    opener = chat.root.locator("[aria-label=Timeline]")
    return seconds(lambda: (opener.click(), chat.root.locator(".span").first.wait_for()))


def files(folder: Path) -> None:
    path = folder / "long.jsonl"
    sessions = {scale: Session("demo", history=history(scale)) for scale in SCALES}

    def load(scale: int) -> float:
        sessions[scale].save(path)
        return seconds(lambda: Session.load(path))

    for title, measure in {
        "Save": lambda scale: seconds(lambda: sessions[scale].save(path)),
        "Load": load,
        "Markdown of": lambda scale: seconds(sessions[scale].to_markdown),
        "HTML of": lambda scale: seconds(sessions[scale].to_html),
        "Static copy of": lambda scale: seconds(sessions[scale]._repr_html_),
    }.items():
        row(f"{title} 1,000 messages", "`Session`", measure)


def bare_widget(lab: Notebook) -> None:
    lab.clear()
    lab.run("Bare()")
    lab.page.locator(".bare").wait_for()


def memory(lab: Notebook) -> None:
    devtools = lab.page.context.new_cdp_session(lab.page)
    chat = functools.partial(in_widget, lab, "Prose, 10,000 tokens", 1)
    lab.python(BARE)
    print("\n| Opened and closed | Kernel, MB | Page's heap, MB |\n|---|--:|--:|")
    for title, show in [
        *((f"{count} chats", chat) for count in (30, 60, 90, 120)),
        ("Then 30 empty anywidgets", functools.partial(bare_widget, lab)),
    ]:
        for _ in range(30):
            show()
        lab.clear()
        lab.python("import gc, psutil; get_ipython().displayhook.flush(); gc.collect()")
        devtools.send("HeapProfiler.collectGarbage")
        kernel = lab.value("psutil.Process().memory_info().rss")
        page = devtools.send("Runtime.getHeapUsage")["usedSize"]
        print(f"| {title} | {kernel / 1e6:.0f} | {page / 1e6:.0f} |", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name, chromium() as browser:
        root = Path(name)
        write_notebook(root / "wide.ipynb", "")
        shutil.copy(wide_cases.__file__, root)
        with jupyter(root) as url_of:
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            lab = Notebook(page, url_of("lab/tree/wide.ipynb"), root)
            lab.python("from wide_cases import agent, history")
            page.evaluate(KEY_DELAYS)
            print("| Work | Through | Usual size, ms | Ten times that, ms |\n|---|---|--:|--:|")
            for case in CASES:
                row(case, "widget", functools.partial(in_widget, lab, case))
                row(case, "`Session`", functools.partial(in_session, case))
                row(case, "batch", functools.partial(in_batch, case))
            for title, measure in {
                "Opening 1,000 messages": opening,
                "A reply after 1,000 messages": next_reply,
                "Opening one widget": widgets,
                "Key to frame at 200 tokens a second, p95": typing,
                "Opening a timeline of 500 calls": timeline,
                "Opening a trace of 200 spans": traced_timeline,
            }.items():
                row(title, "widget", functools.partial(measure, lab))
            row("Opening a trace of 200 spans", "`Session`", traced_turn)
            files(root)
            lab.kernel("restartKernel()")
            lab.open()
            lab.python("from wide_cases import agent")
            memory(lab)


if __name__ == "__main__":
    main()
