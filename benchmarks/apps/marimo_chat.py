"""mo.ui.chat with an async generator of deltas, for `marimo run`."""

import marimo

app = marimo.App()


@app.cell
def _():
    import marimo as mo
    import workload

    async def reply(messages, config):
        async for token in workload.stream(messages[-1].content):
            yield token

    class Chat(mo.ui.chat):
        # There is no public way to preload messages, so this sets the initial value privately.
        def _initialize(self, args):
            args.initial_value = {
                "messages": [
                    {"id": f"m{i}", "parts": [{"type": "text", "text": m["content"]}], **m}
                    for i, m in enumerate(workload.history())
                ]
            }
            super()._initialize(args)

    chat = Chat(reply, max_height=550)
    chat  # noqa: B018
