"""shinychat with append_message_stream."""

import workload
from shiny import App, Inputs, ui
from shinychat import Chat, chat_ui


def server(input: Inputs) -> None:
    chat = Chat("chat", history=False)

    @chat.on_user_submit
    async def _(prompt: str) -> None:
        await chat.append_message_stream(workload.stream(prompt))


app = App(ui.page_fillable(chat_ui("chat", messages=workload.history())), server)
