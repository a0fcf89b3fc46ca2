"""A widget's page with no browser: js/src/link.ts and js/src/store.ts, in Python.

with page_of(session) as page:
    page.request("timeline", turn=0)
"""

import base64
import json
import queue
import time
import uuid
from types import SimpleNamespace
from typing import get_args

from ipykernel.kernelbase import Kernel

from agentwidget import AgentChat
from agentwidget.widget import requests

_MOST_TURNS = 40
_PATIENCE_S = 60
_PIECE_BYTES = 500_000
_TO_A_PANE = {
    kind.__struct_config__.tag
    for kind in get_args(requests.Request)
    if issubclass(kind, requests.PaneCommand | requests.PaneQuery)
}


class Refused(Exception):
    """The kernel answered a request with an error."""


class Page:
    """It reads messages only inside its own methods, so its state holds still between calls.

    Attributes:
        patches: Every patch so far, replies included.
        longest_message: The most characters that one message has had.
    """

    def __init__(self, widget):
        self.widget = widget
        self.shell = None
        self.patches = []
        self.longest_message = 0
        self._panes = {}
        self._replies = {}
        self._position = None
        self._partial = ""
        self._comm = _Comm(widget)
        if snapshot := widget.get_state("_snapshot")["_snapshot"]:
            self._take(snapshot)
        self.sync()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.widget.close()

    @property
    def panes(self):
        return [self._panes[key] for key in self.shell["panes"]]

    @property
    def agent(self):
        return self.panes[0].agent

    @property
    def turns(self):
        """The first pane's turns by index, each with its "head" and "parts"."""
        return self.panes[0].turns

    @property
    def cards(self):
        """The approvals of the first pane that can still be decided or undone."""
        parts = (part for turn in self.turns.values() for part in turn["parts"])
        return [
            p["approval"] | {"key": p["key"]}
            for p in parts
            if (p.get("approval") or {}).get("isOpen")
        ]

    def request(self, type, **fields):
        """The reply's value. A request about a pane goes to the first, unless it names one."""
        if type in _TO_A_PANE:
            fields.setdefault("pane", self.panes[0].key)
        reply = self.reply_to({"type": type, **fields})
        if "error" in reply:
            assert not reply["error"].startswith("Unexpected "), reply["error"]
            raise Refused(reply["error"])
        return reply.get("value")

    def reply_to(self, request):
        """The whole reply to a request, which is sent as it is but for a new id."""
        id = uuid.uuid4().hex
        self.deliver(request | {"id": id})
        while id not in self._replies:
            self._read()
        return self._replies.pop(id)

    def deliver(self, content):
        self._comm.deliver(content)

    def send(self, text, **fields):
        self.request("send", text=text, panes=self.shell["panes"], **fields)

    def upload(self, name, data):
        """Attaches a file to the draft. Gives the key for `send(uploads=)`, and the file's view."""
        key, size = uuid.uuid4().hex, len(data)
        self.request("offer", name=name, size=size, total=size)
        for start in range(0, size or 1, _PIECE_BYTES):
            piece = base64.b64encode(data[start : start + _PIECE_BYTES]).decode()
            file = self.request("upload", key=key, name=name, size=size, start=start, data=piece)
        return key, file

    def download(self, file):
        """The bytes of a file's view."""
        data = b""
        while len(data) < file["size"]:
            piece = self.request("read", digest=file["digest"], start=len(data), size=file["size"])
            data += base64.b64decode(piece)
        return data

    def decide(self, card, decision, **fields):
        seen = {"key": card["key"], "revision": card.get("revision")}
        self.request("decide", choices=[{**seen, "decision": decision, **fields}])

    def undo(self, card):
        self.request("undo", key=card["key"])

    def rate(self, turn, value, comment=None, correction=None):
        self.request("rate", turn=turn, value=value, comment=comment, correction=correction)

    def connect(self):
        """The agent, once it has been found or has failed to be."""
        self.request("connect")
        self.wait_until(lambda: not self.agent["isConnecting"])
        return self.agent

    def sync(self):
        """Asks for whatever follows the last number seen."""
        self._comm.deliver({"type": "sync", "after": self._position})
        self._read()

    def wait_until(self, condition):
        """The condition's first true value."""
        deadline = time.monotonic() + _PATIENCE_S
        self.sync()
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still false after {_PATIENCE_S} s"
            time.sleep(0.005)
            self.sync()
        return value

    def hear_until(self, condition):
        """Like `wait_until`, but it asks the kernel for nothing."""
        while not condition():
            self._read()

    def _read(self):
        self._take(self._comm.sent.get(timeout=_PATIENCE_S))
        while not self._comm.sent.empty():
            self._take(self._comm.sent.get())

    def _take(self, message):
        after, to, text = message["after"], message["to"], message["text"]
        self.longest_message = max(self.longest_message, len(text))
        if self._position is not None and to <= self._position:
            return
        if after is not None and after != self._position:
            # This comm loses nothing, so only what was sent before the page came can be missing.
            self._comm.deliver({"type": "sync", "after": self._position})
            return
        self._position = to
        *lines, self._partial = (text if after is None else self._partial + text).split("\n")
        for line in lines:
            self.patches += json.loads(line)
            for patch in json.loads(line):  # A copy, since later patches change it.
                self._apply(patch)

    def _apply(self, patch):
        match patch["op"]:
            case "reply":
                self._replies[patch["id"]] = patch
            case "shell":
                self._panes = {k: pane for k, pane in self._panes.items() if k in patch["panes"]}
                self.shell = patch
            case "pane":
                self._panes[patch["pane"]] = _Pane(patch["pane"], patch["agent"], patch["turns"])
            case _ if patch.get("pane") in self._panes:
                self._panes[patch["pane"]].apply(patch)


def page_of(session):
    """The page of a new widget. Leaving its `with` block leaves the session open."""
    return Page(AgentChat(session))


def query(session, type, **fields):
    """One request, from a page that is opened for it."""
    with page_of(session) as page:
        return page.request(type, **fields)


def find_agent(session):
    """Makes the session find its agent without asking it anything, and gives the page's view."""
    with page_of(session) as page:
        agent = page.connect()
    assert agent["failure"] is None, agent["failure"]
    return agent


class _Pane:
    def __init__(self, key, agent, views):
        self.key = key
        self.agent = agent
        self._views = views

    @property
    def turns(self):
        """By position from the first, as the store finds them."""
        return dict(enumerate(self._views, self._views[0]["head"]["index"] if self._views else 0))

    def apply(self, patch):
        turn = self.turns.get(patch.get("turn"))
        match patch["op"]:
            case "agent":
                self.agent = patch["agent"]
            case "turn":
                view = {"head": patch["head"], "parts": patch["parts"]}
                self._views = [*self._views[1 - _MOST_TURNS :], view]
            case "earlier":
                first = min(self.turns, default=0)
                missing = [view for view in patch["turns"] if view["head"]["index"] < first]
                if missing and missing[-1]["head"]["index"] == first - 1:
                    self._views = missing + self._views
            case "head" if turn:
                turn["head"] = patch["head"]
                del turn["parts"][patch["head"]["partCount"] :]
            case "part" if turn:
                turn["parts"][patch["index"] : patch["index"] + 1] = [patch["part"]]
            case "append" if turn and patch["index"] < len(turn["parts"]):
                part = turn["parts"][patch["index"]]
                if part["kind"] != "call":
                    part.update(text=_joined(part["text"], patch["text"]), done=patch["done"])


def _joined(before, after):
    """In JavaScript, two halves of an emoji make a whole one."""
    units = (before + after).encode("utf-16-le", "surrogatepass")
    return units.decode("utf-16-le", "surrogatepass")


class _Comm:
    """The page's end of a widget's comm. Only JSON in UTF-8 crosses it."""

    def __init__(self, widget):
        self.sent = queue.SimpleQueue()
        self._own = widget.comm
        self._own.publish_msg = self.publish_msg
        if hasattr(self._own, "kernel"):  # ipywidgets 7 sends nothing unless there is one.
            self._own.kernel = Kernel()

    def publish_msg(self, msg_type, data=None, metadata=None, buffers=None, **keys):
        if msg_type == "comm_msg" and data["method"] == "custom":
            self.sent.put(json.loads(json.dumps(data["content"], ensure_ascii=False).encode()))

    def deliver(self, content):
        data = {"method": "custom", "content": json.loads(json.dumps(content))}
        self._own.handle_msg(
            {"content": {"comm_id": self._own.comm_id, "data": data}, "buffers": []}
        )


def in_notebook(monkeypatch, variables=None, allow_stdin=True):
    """New widgets take it that a cell made them. Without `allow_stdin`, nobody attends it."""
    shell = SimpleNamespace(
        user_ns=variables or {},
        parent_header={"content": {"allow_stdin": allow_stdin}},
        events=SimpleNamespace(register=lambda *_: None, unregister=lambda *_: None),
    )
    monkeypatch.setattr("agentwidget.widget.base_widget.get_ipython", lambda: shell)
