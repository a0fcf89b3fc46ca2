"""Panel's ChatInterface with the documented async generator callback."""

from collections.abc import AsyncIterator

import panel as pn
import workload

pn.extension(inline=True)


async def reply(contents: str, user: str, instance: object) -> AsyncIterator[str]:
    text = ""
    async for token in workload.stream(contents):
        text += token
        yield text


def make() -> pn.chat.ChatInterface:
    earlier = [pn.chat.ChatMessage(m["content"], user=m["role"]) for m in workload.history()]
    box = pn.chat.ChatAreaInput(placeholder="bench-input")
    return pn.chat.ChatInterface(*earlier, callback=reply, widgets=[box], height=550)
