"""Drives JupyterLab, and one chat in it, through WebDriver."""

import io
import os
from pathlib import Path

from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

_PATIENCE_SECONDS = 60
_IS_READY = """
return window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === "idle"
  && !document.querySelector("#jupyterlab-splash");
"""
_WATCH = """
window.errors = [];
addEventListener("error", ({ error }) => error && errors.push(`${error}\\n${error.stack}`));
addEventListener("unhandledrejection", ({ reason }) => errors.push(`${reason}\\n${reason?.stack}`));
"""
_RUN = """
const { content } = jupyterapp.shell.currentWidget;
content.activeCellIndex = 0;
content.activeCell.model.sharedModel.setSource(arguments[0]);
return jupyterapp.commands.execute("notebook:run-cell").then(() => {});
"""
_FIND = """
const [selector, text] = arguments;
const found = document.querySelector(".agentwidget")?.shadowRoot.querySelectorAll(selector) ?? [];
return [...found].findLast((element) => element.textContent.includes(text));
"""
_EDGES_AT_REST = """
const [element] = arguments;
const edges = () => {
  const { left, top, right, bottom } = element.getBoundingClientRect();
  return [left, top, right, bottom].map(Math.round);
};
const frame = () => new Promise(requestAnimationFrame);
element.scrollIntoView({ block: "nearest" });
const before = edges();
return frame().then(frame).then(frame).then(() => `${edges()}` === `${before}` && before);
"""


class Lab:
    """A notebook of one cell, which shows a chat. Selectors are looked up inside that chat."""

    def __init__(self, driver, url):
        self.driver = driver
        self.script = driver.execute_script
        driver.set_script_timeout(_PATIENCE_SECONDS)
        driver.get(url)
        self.until(_IS_READY)
        self.script(_WATCH)

    def until(self, script, *arguments):
        """The script's first true value."""
        wait = WebDriverWait(self.driver, _PATIENCE_SECONDS, poll_frequency=0.1)
        return wait.until(lambda _: self.script(script, *arguments), f"{script} {arguments}")

    def show(self, source):
        self.script(_RUN, f"from agentwidget import *\n{source}")
        self.find(".main")

    def find(self, selector, text=""):
        """The last element that matches and holds the text, once there is one."""
        return self.until(_FIND, selector, text)

    def edges(self, selector, text=""):
        """Left, top, right and bottom, once the element is in view and at rest."""
        return self.until(_EDGES_AT_REST, self.find(selector, text))

    def click(self, selector, text=""):
        """By its place, as WebKit's driver takes an element in a shadow root to be covered."""
        actions = ActionChains(self.driver, duration=0)
        left, top, right, bottom = self.edges(selector, text)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location((left + right) // 2, (top + bottom) // 2).click()
        actions.perform()

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def send(self, prompt):
        self.click("[aria-label=Message]")
        self.type(prompt, Keys.ENTER)

    def answers(self, text):
        self.find(".turn[data-status=completed] .prose", text)

    def draws(self, selector):
        """Wait until the image has been decoded."""
        self.until("return arguments[0].naturalWidth", self.find(selector))

    def use_theme(self, name):
        change = "jupyterapp.commands.execute('apputils:change-theme', { theme: arguments[0] })"
        self.script(change, f"JupyterLab {name}")
        self.find(f".app[data-theme={name.lower()}]")
        self.until(_IS_READY)

    def errors(self):
        """What the widget's code, which all comes from blobs, has raised since the last call."""
        return [error for error in self.script("return errors.splice(0)") if "blob:" in error]

    def pixels(self, selector):
        edges = self.edges(selector)
        return Image.open(io.BytesIO(self.driver.get_screenshot_as_png())).crop(edges)

    def photograph(self, name):
        """Keep a screenshot, if AGENTWIDGET_SCREENSHOTS names a folder."""
        if folder := os.environ.get("AGENTWIDGET_SCREENSHOTS"):
            self.pixels(".app").save(Path(folder) / f"{self.driver.name}-{name}.png")
