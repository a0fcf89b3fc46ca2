"""Gradio's ChatInterface with an async generator (Gradio diffs the yields itself)."""

import sys
from collections.abc import AsyncIterator

import gradio as gr
import workload


async def reply(message: str, history: object) -> AsyncIterator[str]:
    text = ""
    async for token in workload.stream(message):
        text += token
        yield text


chatbot = gr.Chatbot(workload.history(), height=550)
demo = gr.ChatInterface(reply, chatbot=chatbot, analytics_enabled=False)
demo.launch(server_name="127.0.0.1", server_port=int(sys.argv[1]), ssr_mode=False)
