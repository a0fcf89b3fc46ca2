"""Steps that check the notebook's file, in JupyterLab and in Notebook 7."""

import re

import nbformat
from playwright.sync_api import expect

MODEL = "jupyterapp.shell.currentWidget.context.model"
DIRTY = f"{MODEL}.dirty"


def copies_on_disk(lab):
    notebook = nbformat.read(lab.root / "chat.ipynb", as_version=4)
    nbformat.validate(notebook)
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    return [page for page in pages if "agentwidget-copy" in page]


def saved_copies(lab):
    lab.save()
    return copies_on_disk(lab)


def go_on_after_a_reload(lab, chat):
    chat.ask("Refund order 1044", until="interrupted")
    expect(lab.page.locator("[data-version]")).to_contain_text("waiting for a decision")
    lab.reload()
    assert "waiting for a decision" in copies_on_disk(lab)[0]
    chat.button("Approve").click()
    chat.reaches("completed")
    lab.page.wait_for_function(DIRTY)
    chat.ask("Where is order 1041?")
    [copy] = saved_copies(lab)
    assert "waiting for a decision" not in copy
    assert "Refunded <strong>$74.00" in copy
    assert "$129.00" in copy
    assert re.search(r"As of \d{4}-\d\d-\d\d \d\d:\d\d UTC", copy)
    expect(lab.page.get_by_text("Conversation with").filter(visible=True)).to_have_count(0)
