"""The notebook's file is current, whatever has become of the page and the cell."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser import puppet
from tests.browser.hosts import jupyter, write_notebook
from tests.browser.notebook import Notebook, photograph_in_both_themes
from tests.browser.saving import DIRTY, MODEL, copies_on_disk, go_on_after_a_reload, saved_copies

from . import pages
from .demo import DEMO
from .environments import cached
from .test_hosts import ENVIRONMENTS

HOSTS = {
    "notebook7": ("notebook", "notebook", "notebooks"),
    "lab4": ("ipykernel6", "jupyterlab", "lab/tree"),
}
OUT_OF_DATE = "saved with this notebook is out of date"


def python_of(key):
    return cached(key, *ENVIRONMENTS[key]).python


@pytest.fixture(params=HOSTS)
def lab(request, page, tmp_path):
    """A notebook that is saved with its widgets' state."""
    key, app, path = HOSTS[request.param]
    write_notebook(tmp_path / "chat.ipynb", "")
    shutil.copy(puppet.__file__, tmp_path)
    settings = tmp_path / ".config/lab/user-settings/@jupyter-widgets/jupyterlab-manager"
    settings.mkdir(parents=True)
    (settings / "plugin.jupyterlab-settings").write_text('{"saveState": true}')
    with jupyter(tmp_path, python_of(key), app) as url_of:
        url = url_of(f"{path}/chat.ipynb")
        lab = Notebook(page, url, tmp_path)
        lab.python("from puppet import *; puppet = Puppet()")
        lab.another_tab = lambda: Notebook(page.context.browser.new_page(), url, tmp_path)
        yield lab


def saved_state(lab):
    return json.dumps(json.loads((lab.root / "chat.ipynb").read_text())["metadata"]["widgets"])


def test_after_a_reload_and_in_a_second_tab(lab):
    chat = lab.show("AgentChat('demo', height=400)")
    private = lab.show("AgentChat(lambda m: 'terceS'[::-1], static_copy=False, height=200)")
    go_on_after_a_reload(lab, chat)
    assert "$129.00" in saved_state(lab)

    private.ask("Hello")
    chat.ask("Where is order 1042?")
    chat.box.press("Control+s")
    lab.page.wait_for_function(f"!{DIRTY}")
    assert "Where is order 1042?" in copies_on_disk(lab)[0]
    assert "Secret" not in (lab.root / "chat.ipynb").read_text()

    other = lab.another_tab()
    chat.ask("Where is order 1043?")
    lab.page.close()
    expect(other.chat().turns).to_have_count(4)
    assert "Where is order 1043?" in saved_copies(other)[0]


def test_during_a_turn_and_when_cells_change(lab):
    chat = lab.show("chat = AgentChat(puppet, height=300); chat")
    lab.python("puppet.end('First')")
    chat.ask("One")
    expect(lab.page.locator("[data-version]")).to_contain_text("First")
    lab.reload()
    lab.save()
    lab.python("puppet.say('So far')")
    chat.ask("Two", until="running")
    expect(chat.answer).to_have_text("So far")
    assert lab.page.evaluate(DIRTY)
    assert "So far" in saved_copies(lab)[0]
    lab.python("puppet.end(', and the rest')")
    # Nothing but autosave's flag is needed for the end of the turn.
    expect(lab.page.locator("[data-version]")).to_contain_text("and the rest")
    assert lab.page.evaluate(DIRTY)
    lab.save()
    assert not lab.page.evaluate(DIRTY)

    def holding(word):
        lab.python(f"puppet.end({word!r})")
        chat.ask("More")
        return [word in copy for copy in saved_copies(lab)]

    lab.show("chat")
    chat.box.fill("Draft")
    lab.page.evaluate(f"{MODEL}.sharedModel.moveCell(1, 0)")
    expect(chat.box).to_have_value("Draft")
    assert holding("Moved") == [True, True]
    lab.page.evaluate(f"{MODEL}.cells.get(2).clearExecution()")
    assert holding("Cleared") == [True]

    lab.page.evaluate("void (jupyterapp.shell.currentWidget.content.activeCellIndex = 0)")
    lab.command("notebook:run-cell")
    expect(chat.turns).to_have_count(0)
    assert holding("Again") == [True]
    assert "Cleared" not in copies_on_disk(lab)[0]


@pytest.mark.parametrize("lab", ["lab4"], indirect=True)
def test_in_a_reopened_tab_with_a_busy_kernel(lab):
    chat = lab.show("chat = AgentChat(echo, height=360); chat")
    chat.ask("One")
    lab.save()
    lab.command("application:close")
    expect(chat.root).to_have_count(0)
    lab.command("docmanager:open", path="chat.ipynb")
    chat.ask("Two")
    assert "Two" in saved_copies(lab)[0]

    busy = """
        import os
        chat.ask("Three")
        while not os.path.exists("free"):
            time.sleep(0.02)
    """
    lab.run(busy, wait=False)
    expect(chat.root).to_contain_text(f"{OUT_OF_DATE} until the running cell ends")
    expect(chat.root).not_to_contain_text("Queued")
    photograph_in_both_themes(chat, "copy-behind")
    assert "Three" not in saved_copies(lab)[0]
    (lab.root / "free").touch()
    expect(chat.root).not_to_contain_text(OUT_OF_DATE)
    assert "Three" in saved_copies(lab)[0]


def test_notebook_6_says_that_its_copy_is_out_of_date(page, tmp_path):
    with pages.classic(page, python_of("floor"), tmp_path, [DEMO]) as host:
        chat, copy = host.chat(), page.locator("[data-version]")
        chat.ask("Refund order 1044", until="interrupted")
        expect(copy).to_contain_text("waiting for a decision")
        host.reload()
        chat.button("Approve").click()
        expect(chat.root).to_contain_text(f"{OUT_OF_DATE}. Display the widget again")
        expect(copy).to_contain_text("As of 20")
        page.set_viewport_size({"width": 460, "height": 1000})
        photograph_in_both_themes(chat, "copy-out-of-date")
