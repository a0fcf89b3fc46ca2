"""panel-material-ui's ChatInterface streaming into an explicit Markdown pane."""

from collections.abc import AsyncIterator

import panel as pn
import panel_material_ui as pmui
import workload

pn.extension(inline=True)


async def reply(contents: str, user: str, instance: object) -> AsyncIterator[object]:
    pane = pn.pane.Markdown("", enable_streaming=True)
    yield pane
    async for token in workload.stream(contents):
        pane.object += token


def make() -> pmui.ChatInterface:
    earlier = [pmui.ChatMessage(m["content"], user=m["role"]) for m in workload.history()]
    return pmui.ChatInterface(objects=earlier, callback=reply, height=550)
