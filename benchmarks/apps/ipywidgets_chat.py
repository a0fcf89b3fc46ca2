"""The hand-rolled chat: one HTML widget per message, re-rendered for every token."""

import asyncio

import ipywidgets as w
import workload
from markdown_it import MarkdownIt

render = MarkdownIt("commonmark").enable("table").render
tasks: list[asyncio.Future[None]] = []


def make() -> w.VBox:
    log = w.VBox([w.HTML(render(m["content"])) for m in workload.history()])
    # column-reverse keeps the view at the bottom without any JavaScript.
    log.layout.flex = "none"
    scroller = w.Box([log], layout={"height": "450px", "flex_flow": "column-reverse"})
    box = w.Text(placeholder="bench-input", continuous_update=False)

    async def reply(prompt: str) -> None:
        out, text = w.HTML(), ""
        log.children += (w.HTML(render(prompt)), out)
        async for token in workload.stream(prompt):
            text += token
            out.value = render(text)

    def submit(change: dict[str, str]) -> None:
        if change["new"]:
            box.value = ""
            tasks.append(asyncio.ensure_future(reply(change["new"])))

    box.observe(submit, "value")
    return w.VBox([scroller, box])
