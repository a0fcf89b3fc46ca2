"""The floor: raw text appended to a <pre>, at most 30 comm messages a second."""

import asyncio
import time

import anywidget
import traitlets
import workload

INTERVAL = 1 / 30


class Floor(anywidget.AnyWidget):
    _esm = """
    export default { render({ model, el }) {
      const log = document.createElement("div"), input = document.createElement("input");
      log.style.cssText = "height:450px;overflow:auto";
      input.placeholder = "bench-input";
      const add = (text) => {
        const pre = log.appendChild(document.createElement("pre"));
        pre.style.whiteSpace = "pre-wrap";
        pre.append(text);
        return pre;
      };
      const follow = () => requestAnimationFrame(() => (log.scrollTop = log.scrollHeight));
      let reply;
      model.get("history").forEach(add);
      input.onkeydown = (e) => {
        if (e.key !== "Enter") return;
        add(input.value); reply = add(""); model.send(input.value); input.value = "";
      };
      model.on("msg:custom", (text) => { reply?.append(text); follow(); });
      el.append(log, input);
      follow();
    } };
    """
    history = traitlets.List().tag(sync=True)

    def on_prompt(self, _widget: object, prompt: str, _buffers: object) -> None:
        self._task = asyncio.ensure_future(self._reply(prompt))

    async def _reply(self, prompt: str) -> None:
        loop = asyncio.get_running_loop()
        pending: list[str] = []
        last = 0.0

        def flush() -> None:
            nonlocal last
            last = time.monotonic()
            self.send("".join(pending))
            pending.clear()

        async for token in workload.stream(prompt):
            if not pending:
                loop.call_later(max(0.0, last + INTERVAL - time.monotonic()), flush)
            pending.append(token)


def make() -> Floor:
    widget = Floor(history=[m["content"] for m in workload.history()])
    widget.on_msg(widget.on_prompt)
    return widget
