"""The wide benchmark's measures in JupyterLab. Each takes a scale, and gives seconds."""

from __future__ import annotations

import contextlib
import functools
import shutil
import statistics
from collections.abc import Iterator

from benchmarks import wide_cases
from benchmarks.wide_cases import END, PROSE
from benchmarks.wide_fixtures import ROOT, data_folder, long_trace, traced_conversation
from benchmarks.wide_python import seconds
from tests.browser.hosts import chromium, jupyter, write_notebook
from tests.browser.notebook import Chat, Notebook
from tests.standins.tracking import tracking_server

_AFTER_PAINT = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_ANSWERED = f"""all("[role=log]")
  .map((log) => [...log.querySelectorAll(".reply > .prose > :not(:empty)")].at(-1))
  .filter((last) => last?.textContent.endsWith("{END}")).length"""
"""How many columns have drawn the end of an answer."""
_KEY_DELAYS = f"""() => {{
  window.delays = [];
  const note = ({{ timeStamp }}) =>
    {_AFTER_PAINT}.then(() => delays.push(performance.now() - timeStamp));
  addEventListener("keydown", note, true);
}}"""
_BARE = """
import anywidget

class Bare(anywidget.AnyWidget):
    _esm = "export default { render({ el }) { el.innerHTML = '<p class=bare>Bare</p>' } }"
"""


@contextlib.contextmanager
def notebook() -> Iterator[Notebook]:
    write_notebook(ROOT / "wide.ipynb", "")
    shutil.copy(wide_cases.__file__, ROOT)
    with chromium() as browser, jupyter(ROOT) as url_of:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        lab = Notebook(page, url_of("lab/tree/wide.ipynb"), ROOT)
        lab.python("from wide_cases import *")
        yield lab


def until(chat: Chat, condition: str, action: str = "") -> float:
    """From an action to the frame that meets a condition. Both are JavaScript, run in the page."""
    script = f"""async ({{ shadowRoot }}) => {{
      const all = (selector) => [...shadowRoot.querySelectorAll(selector)];
      const click = (label) => all(`button[aria-label="${{label}}"]`).at(-1).click();
      const start = performance.now();
      {action};
      while (!({condition})) {{
        const isLate = performance.now() - start > 60000;
        if (isLate) throw new Error(all(".app")[0].innerText.slice(-500));
        await new Promise((done) => setTimeout(done, 5));
      }}
      await {_AFTER_PAINT};
      return (performance.now() - start) / 1000;
    }}"""
    return float(chat.root.evaluate(script))


def show(lab: Notebook, source: str) -> Chat:
    lab.clear()
    return lab.show(source)


def send(chat: Chat, prompt: str = "Go", columns: int = 1) -> float:
    chat.box.fill(prompt)
    return until(chat, f"{_ANSWERED} === {columns}", "click('Send')")


def reply(lab: Notebook, name: str, scale: int, **options: object) -> float:
    """Files are attached from Python."""
    lab.python(f"case = CASES[{name!r}]({scale})")
    chat = show(lab, f"chat = AgentChat(case.target, **case.options, **{options}); chat")
    if lab.value("case.files is None"):
        return send(chat, lab.value("case.prompt"))
    start = "chat.session.start(case.prompt, files=case.files)"
    return seconds(lambda: (lab.python(start), until(chat, _ANSWERED)))


def upload(lab: Notebook, scale: int) -> float:
    (path := ROOT / "server.log").write_bytes(wide_cases.log_file(scale))
    chat = show(lab, "AgentChat(lambda _: END)")
    with lab.page.expect_file_chooser() as chooser:
        chat.button("Attach files").click()
    is_ready = "all('button[aria-label=Send]:enabled:not([aria-disabled=true])').length"
    return seconds(lambda: (chooser.value.set_files(path), until(chat, is_ready), send(chat)))


def compare(lab: Notebook, scale: int) -> float:
    return send(show(lab, f"Compare(*[CASES[CODE]({scale}).target] * 2)"), columns=2)


def opening(lab: Notebook, scale: int) -> float:
    lab.python(f"earlier = history({scale})")
    lab.clear()
    return seconds(lambda: until(lab.show("AgentChat('demo', history=earlier)"), "true"))


def next_reply(lab: Notebook, scale: int) -> float:
    """With it, autosave writes the whole conversation."""
    chat = show(lab, f"AgentChat(lambda _: END, history=history({scale}))")
    lab.page.wait_for_timeout(700)
    return send(chat)


def widgets(lab: Notebook, scale: int) -> float:
    lab.clear()
    source = f"for _ in range({scale}): display(AgentChat('demo'))"
    return seconds(lambda: (lab.show(source), lab.chat(scale - 1).box.wait_for()))


def typing(lab: Notebook, scale: int) -> float:
    """The 95th percentile from a key to the next frame."""
    lab.python(f"""
        def paced(messages, pieces=CASES[PROSE](1).target(None)):
            for piece in pieces:
                time.sleep(1 / {200 * scale})
                yield piece
    """)
    show(lab, "AgentChat(paced)").ask("Go", until="running")
    lab.page.evaluate(f"window.delays ? (delays.length = 0) : ({_KEY_DELAYS})()")
    lab.page.keyboard.type("typing goes on " * 3, delay=30)
    return statistics.quantiles(lab.page.evaluate("delays"), n=20)[-1] / 1000


def timeline(lab: Notebook, scale: int) -> float:
    chat = show(lab, f"AgentChat(with_calls({scale}))")
    return until(chat, "all('.span').length", "click('Timeline')")


def traced_timeline(lab: Notebook, scale: int) -> float:
    events = [END, {"trace_id": long_trace(scale)}]
    chat = show(lab, f"AgentChat(lambda _: {events!r}, tracking_uri={tracking_server().url!r})")
    chat.ask("Go")
    chat.root.get_by_role("link", name="Trace").wait_for()
    took = until(chat, "all('.span').length", "click('Timeline')")
    assert "Spans from MLflow" in chat.log.inner_text()
    return took


def from_trace(lab: Notebook, scale: int) -> float:
    id, url = traced_conversation(scale), tracking_server().url
    lab.clear()
    source = f"AgentChat.from_trace({id!r}, tracking_uri={url!r})"
    return seconds(lambda: until(lab.show(source), _ANSWERED))


def fork(lab: Notebook, scale: int) -> float:
    chat = show(lab, f"AgentChat(conversation({scale}))")
    return until(chat, "all('textarea')[0]?.value", "click('Fork')")


def export(lab: Notebook, kind: str, scale: int) -> float:
    chat = show(lab, f"AgentChat(conversation({scale}))")
    chat.button("Export").click()
    (option := chat.root.get_by_role("button", name=kind)).wait_for()

    def download() -> None:
        with lab.page.expect_download():
            option.dispatch_event("click")

    return seconds(download)


def _table(lab: Notebook, scale: int) -> Chat:
    """The one on screen serves, if it has the size."""
    if not lab.chat().root.get_by_text(f"of {10_000 * scale:,}").count():
        show(lab, f"AgentChat(with_table({scale}))")
    return lab.chat()


def _other_rows(chat: Chat, button: str) -> float:
    chat.button(button).wait_for()
    first_row = "all('tbody tr')[0].textContent"
    return until(chat, f"{first_row} !== before", f"const before = {first_row}; click({button!r})")


def sort(lab: Notebook, column: str, scale: int) -> float:
    """The third click, which would go back to no order, is not timed."""
    chat, button = _table(lab, scale), f"Sort by {column}"
    if chat.root.locator("th[aria-sort=descending]").get_by_label(button).count():
        _other_rows(chat, button)
    return _other_rows(chat, button)


def next_page(lab: Notebook, scale: int) -> float:
    return _other_rows(_table(lab, scale), "Next page")


@contextlib.contextmanager
def _library(lab: Notebook, scale: int) -> Iterator[Chat]:
    lab.python(f"import os; os.environ['XDG_DATA_HOME'] = {str(data_folder(scale))!r}")
    chat = show(lab, "AgentChat('demo')")
    chat.button("Conversations").wait_for()
    yield chat
    lab.python(f"os.environ['XDG_DATA_HOME'] = {str(ROOT / '.share')!r}")


def _list(chat: Chat) -> float:
    return until(chat, "all('.kept').length", "click('Conversations')")


def listing(lab: Notebook, scale: int) -> float:
    with _library(lab, scale) as chat:
        return _list(chat)


def search(lab: Notebook, word: str, scale: int) -> float:
    typed = f"""const [box] = all("[type=search]");
      box.value = {word!r}; box.dispatchEvent(new Event("input"))"""
    with _library(lab, scale) as chat:
        _list(chat)
        return until(chat, "all('.kept .about').length", typed)


def open_kept(lab: Notebook, scale: int) -> float:
    with _library(lab, scale) as chat:
        _list(chat)
        return until(chat, "all('.turn').length", "all('.kept .option')[0].click()")


def _bare_widget(lab: Notebook) -> None:
    lab.clear()
    lab.run("Bare()")
    lab.page.locator(".bare").wait_for()


def memory(lab: Notebook) -> None:
    """Prints a table of its own."""
    lab.kernel("restartKernel()")
    lab.open()
    lab.python(f"from wide_cases import *\n{_BARE}")
    devtools = lab.page.context.new_cdp_session(lab.page)
    chat = functools.partial(reply, lab, PROSE, 1)
    print("\n| Opened and closed | Kernel, MB | Page's heap, MB |\n|---|--:|--:|")
    for title, open_one in [
        *((f"{count} chats", chat) for count in (10, 20, 30)),
        ("Then 10 empty anywidgets", functools.partial(_bare_widget, lab)),
    ]:
        for _ in range(10):
            open_one()
        lab.clear()
        lab.python("import gc, psutil; get_ipython().displayhook.flush(); gc.collect()")
        devtools.send("HeapProfiler.collectGarbage")
        kernel = lab.value("psutil.Process().memory_info().rss")
        page = devtools.send("Runtime.getHeapUsage")["usedSize"]
        print(f"| {title} | {kernel / 1e6:.0f} | {page / 1e6:.0f} |", flush=True)
