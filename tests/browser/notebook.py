"""Drives a notebook, and the chat in it, the way a person does."""

import ast
import os
import shutil
import textwrap
from pathlib import Path

from playwright.sync_api import expect

_PANEL = "window.jupyterapp.shell.currentWidget"
_RUN = f"""async ([source, wait]) => {{
  const {{ content, context }} = {_PANEL};
  const cells = context.model.sharedModel;
  const cell = {{ cell_type: "code", source, metadata: {{ trusted: true }} }};
  cells.insertCell(cells.cells.length, cell);
  content.activeCellIndex = cells.cells.length - 1;
  await content.activeCell.ready;
  const done = jupyterapp.commands.execute("notebook:run-cell");
  if (!wait) return [];
  await done;
  return cells.cells.at(-1).getOutputs().filter((output) => output.output_type === "error");
}}"""
_EVALUATE = f"""async ([code, value]) => {{
  const request = {{ code, silent: true, user_expressions: {{ value }} }};
  return (await {_PANEL}.sessionContext.session.kernel.requestExecute(request).done).content;
}}"""


class Chat:
    def __init__(self, root):
        self.root = root
        self.box = root.get_by_role("textbox", name="Message")
        self.log = root.get_by_role("log")
        self.turns = root.locator(".turn")
        self.cards = root.locator(".card")
        self.decided = root.locator(".decided")
        self.question = root.get_by_role("alertdialog")
        self.answer = self.turns.last.locator(".prose").last

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def send(self, prompt):
        self.box.fill(prompt)
        self.box.press("Enter")

    def ask(self, prompt, until="completed"):
        """Send a prompt, and wait until its turn has the status."""
        self.box.wait_for()
        before = self.turns.count()
        self.send(prompt)
        expect(self.turns).to_have_count(before + 1)
        self.reaches(until)

    def reaches(self, status):
        expect(self.turns.last).to_have_attribute("data-status", status)


class Notebook:
    def __init__(self, page, url, root):
        self.page = page
        self.root = root
        self.errors = []
        self._url = url
        page.on("pageerror", lambda error: "blob:" in error.stack and self.errors.append(error))
        self.open()

    def open(self):
        self.page.goto(self._url)
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.status === 'idle'", polling=50, timeout=60_000)
        self.page.evaluate("jupyterapp.restored.then(() => {})")
        self.python("import agentwidget, json, threading, time")

    def command(self, name, **arguments):
        run = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})"
        self.page.evaluate(run, [name, arguments])

    def save(self):
        self.page.evaluate(f"{_PANEL}.context.save()")

    def reload(self):
        self.save()
        self.open()

    def run(self, source, wait=True):
        errors = self.page.evaluate(_RUN, [textwrap.dedent(source).strip(), wait])
        assert not errors, "\n".join(errors[0]["traceback"])

    def show(self, source, wait=True):
        """Run a cell that displays one more widget."""
        before = self.page.locator(".agentwidget").count()
        self.run(f"from agentwidget import *\n{textwrap.dedent(source).strip()}", wait)
        chat = self.chat(before)
        chat.root.locator(".main, .picker").first.wait_for()
        chat.root.scroll_into_view_if_needed()
        return chat

    def chat(self, number=0):
        return Chat(self.page.locator(".agentwidget").nth(number))

    def python(self, code="", value="None"):
        """Run code outside any cell, and give the value of an expression."""
        reply = self.page.evaluate(_EVALUATE, [textwrap.dedent(code), f"repr({value})"])
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        result = reply["user_expressions"]["value"]
        assert result["status"] == "ok", "\n".join(result["traceback"])
        return ast.literal_eval(ast.literal_eval(result["data"]["text/plain"]))

    def value(self, expression):
        return self.python(value=expression)

    def cell_count(self):
        return self.page.evaluate(f"{_PANEL}.context.model.cells.length")

    def kernel(self, call):
        self.page.evaluate(f"{_PANEL}.sessionContext.{call}.then(() => {{}})")

    def clear(self):
        if self._is_busy():
            self.kernel("session.kernel.interrupt()")
        self.page.evaluate(f"""() => {{
          const cells = {_PANEL}.context.model.sharedModel;
          cells.deleteCellRange(1, cells.cells.length);
        }}""")
        self.python("""
            import ipywidgets
            ipywidgets.Widget.close_all()
        """)

    def forget_conversations(self):
        shutil.rmtree(self.root / ".share/agentwidget", ignore_errors=True)

    def use_theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-name", f"JupyterLab {name}"
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def _is_busy(self):
        return self.page.evaluate(f"{_PANEL}.sessionContext.session.kernel.status === 'busy'")


def button(card, name):
    return card.get_by_role("button", name=name, exact=True)


def field(card, name="Reason or response"):
    return card.get_by_role("textbox", name=name, exact=True)


def photograph_in_both_themes(chat, name):
    app = chat.root.locator(".app")
    if os.environ.get("AGENTWIDGET_SCREENSHOTS"):
        for theme in ("dark", "light"):
            app.evaluate("(app, theme) => { app.dataset.theme = theme }", theme)
            photograph_element(app, f"{name}-{theme}")


def photograph(chat, name):
    photograph_element(chat.root.locator(".app"), name)


def photograph_element(element, name):
    """Keep a screenshot, if AGENTWIDGET_SCREENSHOTS names a folder."""
    if folder := os.environ.get("AGENTWIDGET_SCREENSHOTS"):
        element.screenshot(path=Path(folder) / f"{name}.png")
