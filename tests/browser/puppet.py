"""Function agents for the notebook's kernel, which imports a copy of this file."""

import json
import queue


class Puppet:
    """Says what the test tells it to, when it does."""

    def __init__(self):
        self.prompts = []
        self._pieces = queue.SimpleQueue()

    def __call__(self, messages):
        self.prompts.append([message.get("content") for message in messages])
        while (piece := self._pieces.get()) is not None:
            if isinstance(piece, Exception):
                raise piece
            yield piece

    def say(self, *pieces):
        for piece in pieces:
            self._pieces.put(piece)

    def end(self, *pieces):
        self.say(*pieces, None)


def echo(messages):
    return messages[-1]["content"]


def used(name, arguments, output):
    call = {
        "type": "function_call",
        "call_id": name,
        "name": name,
        "arguments": json.dumps(arguments),
    }
    result = {"type": "function_call_output", "call_id": name, "output": output}
    return [{"type": "response.output_item.done", "item": item} for item in (call, result)]


def earlier(turns):
    """A `history` of numbered questions and answers."""
    roles = (("user", "Question"), ("assistant", "Answer"))
    return [{"role": r, "content": f"{word} {n}"} for n in range(turns) for r, word in roles]


def tap(widget, passes=lambda message: True):
    """The messages that the widget sends. Those that do not pass never reach the page."""
    sent, send = [], widget.comm.send

    def tapped(data=None, **rest):
        sent.append(data)
        if passes(data):
            send(data=data, **rest)

    widget.comm.send = tapped
    return sent
