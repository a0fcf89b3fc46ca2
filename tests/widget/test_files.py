"""The kernel's side of attaching files in the page, and of drawing them."""

import base64
import json
import os
import time
from types import SimpleNamespace

import pandas
import pytest

from agentwidget import AgentChat, Compare
from agentwidget.conversation import limits
from agentwidget.errors import UsageError
from agentwidget.widget import uploads
from tests.files.samples import PDF, figure, picture
from tests.files.studio import Studio

from .page import Page, Refused, in_notebook

PNG = picture()


def finish(page, turn):
    page.wait_until(lambda: all(p.turns[turn]["head"]["status"] == "completed" for p in page.panes))


def names(turn):
    return [file.name for file in turn.attachments]


def is_held(page, file):
    return "error" not in page.reply_to(
        {"type": "read", "digest": file["digest"], "start": 0, "size": 1}
    )


@pytest.fixture
def studio():
    return Studio()


@pytest.fixture
def page(studio):
    with Page(AgentChat(studio.target)) as opened:
        yield opened


def test_a_large_file_goes_both_ways_in_small_messages(page):
    sizes, send = [], page.widget.comm.publish_msg

    def measure(kind, data=None, **rest):
        sizes.append(len(json.dumps(data)))
        send(kind, data, **rest)

    page.widget.comm.publish_msg = measure
    data = PDF + os.urandom(6_000_000)
    key, file = page.upload("report.pdf", data)
    page.send("", uploads=[key])
    finish(page, 0)
    assert page.widget.session.turns[0].attachments[0].data == data
    assert page.turns[0]["head"]["attachments"] == [file]
    assert page.download(file) == data
    assert max(sizes) < 1_000_000


def test_a_piece_counts_once_and_a_missing_one_is_noticed(page):
    def piece(start, data):
        fields = {"key": "k", "name": "a.txt", "size": 6, "start": start}
        return {"type": "upload", "data": base64.b64encode(data).decode(), **fields}

    for _ in range(2):
        page.deliver(piece(0, b"abc") | {"id": "resent"})
    assert page.download(page.reply_to(piece(3, b"def"))["value"]) == b"abcdef"
    assert "broke off" in page.reply_to(piece(3, b"def") | {"key": "other"})["error"]


def test_a_refusal_keeps_the_other_files(page):
    key, _ = page.upload("plot.png", PNG)
    with pytest.raises(Refused, match="not a PNG"):
        page.upload("page.png", b"<html>")
    with pytest.raises(Refused, match="is empty"):
        page.upload("nothing.txt", b"")
    with pytest.raises(Refused, match="25 MB a file"):
        page.request("offer", name="a.pdf", size=10**10, total=10**10)
    with pytest.raises(Refused, match="75 MB a prompt"):
        page.request("offer", name="a.pdf", size=1, total=limits.PROMPT_FILE_BYTES + 1)
    with pytest.raises(Refused, match="no longer has"):
        page.send("Look", uploads=[key, "unknown"])
    with pytest.raises(Refused, match="cannot be replaced"):
        page.send("Look", uploads=[key], replaces=3)
    page.send("Look", uploads=[key])
    assert names(page.widget.session.turns[0]) == ["plot.png"]


def test_abandoned_uploads_are_freed(page, monkeypatch):
    removed, old, crowded, newest = (page.upload("a.txt", b"%d" % n * 10) for n in range(4))
    page.request("discard", keys=[removed[0]])
    assert not is_held(page, removed[1]) and is_held(page, old[1])
    monkeypatch.setattr(uploads, "_MOST_BYTES", 25)
    page.upload("b.txt", b"12345")
    assert not is_held(page, old[1]) and is_held(page, crowded[1])
    monkeypatch.setattr(uploads, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 1e5))
    page.sync()
    assert not is_held(page, newest[1])


def test_a_revised_prompt_has_the_files_that_were_kept(page):
    page.widget.ask("Look", files={"a.png": PNG, "b.pdf": PDF})
    key, _ = page.upload("b.pdf", PDF + b"\n")
    page.send("Look again", replaces=0, kept=[1], uploads=[key])
    assert names(page.widget.session.turns[1]) == ["b.pdf", "b-2.pdf"]


def test_a_conversation_of_files_alone_is_listed_by_their_names(page):
    page.widget.ask(files={"a.png": PNG, "b.pdf": PDF})
    page.request("new")
    assert page.shell["others"][0]["prompt"] == "a.png, b.pdf"


def test_compare_sends_files_to_all_or_to_none(studio):
    with Page(Compare(studio.target, Studio().target)) as page:
        page.send("Look", uploads=[page.upload("a.png", PNG)[0]])
        finish(page, 0)
        page.widget.ask(files=PDF)
        for session in page.widget.sessions:
            assert list(map(names, session.turns)) == [["a.png"], ["file.pdf"]]
    with Page(Compare(studio.target, Studio("It takes text only.").target)) as page:
        page.wait_until(lambda: page.panes[1].agent["kind"])
        with pytest.raises(UsageError, match="text only"):
            page.widget.ask("Look", files=PNG)
        assert [session.turns for session in page.widget.sessions] == [[], []]


def test_a_picture_is_what_its_bytes_are_and_comes_unasked_once(page, studio):
    vast = PNG[:16] + (60_000).to_bytes(4, "big") * 2 + PNG[24:]
    studio.give(
        ("../plot\u202e.html", "text/html", PNG),
        ("page.png", "image/png", b"<html><script></script></html>"),
        ("vast.png", "image/png", vast),
    )
    page.widget.ask("Draw")
    page.widget.ask("Again", files=PNG)
    finish(page, 1)
    plot, *others = (part["file"] for part in page.turns[0]["parts"][1:])
    assert plot["name"] == "plot_.html"
    assert plot["picture"] == {"mimeType": "image/png", "width": 40, "height": 30}
    assert [file["picture"] for file in others] == [None, None]
    pushed = [base64.b64decode(patch["data"]) for patch in page.patches if patch["op"] == "bytes"]
    assert pushed == [PNG]


class Touchy:
    """Fails the test if anything of it is evaluated."""

    def fail(self, *_):
        raise AssertionError("A variable was evaluated")

    __getattribute__ = __repr__ = __len__ = __bool__ = __eq__ = fail


def notebook_page(monkeypatch, variables, allow_stdin=True):
    in_notebook(monkeypatch, variables, allow_stdin)
    return Page(AgentChat(Studio().target))


def test_variables_are_listed_unevaluated_and_attached_as_they_were(monkeypatch):
    orders = pandas.DataFrame({"id": range(50_000)})
    variables = {"orders": orders, "Fig": figure(), "_3": orders, "touchy": Touchy()}
    variables |= {"path": __file__, "kind": pandas.DataFrame}
    with notebook_page(monkeypatch, variables) as page:
        assert page.request("variables") == [
            {"name": "Fig", "kind": "figure"},
            {"name": "orders", "kind": "table"},
        ]
        for name in ("path", "touchy", "_3", "missing", "orders.head()"):
            with pytest.raises(Refused, match="no longer a table"):
                page.request("attach", key="k", name=name)
        file = page.request("attach", key="k", name="orders")
        assert file["name"] == "orders.csv" and "50,000" in file["note"]
        orders.loc[0, "id"] = -1
        page.send("Why?", uploads=["k"])
        assert page.widget.session.turns[0].attachments[0].data.split()[:2] == [b"id", b"0"]


@pytest.mark.parametrize("host", ["voila", "unattended", "no IPython"])
def test_no_variable_is_offered_where_others_may_see_the_page(monkeypatch, host):
    if host == "voila":
        monkeypatch.setenv("VOILA_KERNEL_ID", "1")
    variables = {"salaries": pandas.DataFrame({"eur": [1]})}
    with (
        Page(AgentChat("demo"))
        if host == "no IPython"
        else notebook_page(monkeypatch, variables, allow_stdin=host == "voila")
    ) as page:
        for type, fields in (("variables", {}), ("attach", {"key": "k", "name": "salaries"})):
            with pytest.raises(Refused, match="not offered"):
                page.request(type, **fields)
