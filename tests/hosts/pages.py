"""Opens a notebook in each host, with its cells run."""

import contextlib
import secrets
import textwrap

from playwright.sync_api import expect

from tests.browser.hosts import isolated, jupyter, write_notebook
from tests.browser.notebook import Chat
from tests.standins.loopback import free_port, spawn


class Page:
    """A host that runs every cell as the page opens. `root` is the kernel's folder."""

    keeps_kernel = False
    """Whether a reload comes back to the same kernel."""
    saves_outputs = False
    """Whether the notebook file holds outputs, and so the plain transcript."""

    def __init__(self, page, url, root):
        self.page = page
        self.root = root
        page.goto(url)

    def chat(self, number=0):
        chat = Chat(self.page.locator(".agentwidget").nth(number))
        chat.box.wait_for()
        return chat

    def reload(self):
        self.page.reload()

    def darken(self):
        """Switch the host to its dark theme. False if it has none."""
        return False


class LabPage(Page):
    """JupyterLab 3 and 4, and Notebook 7."""

    keeps_kernel = saves_outputs = True
    _PANEL = "window.jupyterapp?.shell.currentWidget"

    def __init__(self, page, url, root):
        super().__init__(page, url, root)
        page.wait_for_function(f"{self._PANEL}?.sessionContext?.session?.kernel?.status === 'idle'")
        page.evaluate("jupyterapp.restored.then(() => {})")
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")

    def run_last_cell(self):
        self.page.evaluate(f"""() => {{
          const notebook = {self._PANEL}.content;
          notebook.activeCellIndex = notebook.widgets.length - 1;
          jupyterapp.commands.execute("notebook:run-cell");
        }}""")

    def reload(self):
        self.page.evaluate(f"{self._PANEL}.context.save()")
        super().reload()

    def darken(self):
        theme = "{ theme: 'JupyterLab Dark' }"
        self.page.evaluate(f"void jupyterapp.commands.execute('apputils:change-theme', {theme})")
        expect(self.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
        return True


class ClassicPage(Page):
    keeps_kernel = saves_outputs = True

    def __init__(self, page, url, root):
        super().__init__(page, url, root)
        kernel = "window.Jupyter?.notebook?.kernel"
        page.wait_for_function(f"{kernel}?.info_reply.status && {kernel}.widget_manager")
        page.evaluate("Jupyter.notebook.execute_all_cells()")

    def reload(self):
        self.page.evaluate("Jupyter.notebook.save_notebook().then(() => {})")
        super().reload()


class VoilaPage(Page):
    def darken(self):
        self.page.goto(f"{self.page.url}?theme=dark")
        return True


class MarimoAppPage(Page):
    def darken(self):
        self.page.emulate_media(color_scheme="dark")
        return True


class MarimoEditorPage(MarimoAppPage):
    keeps_kernel = True


def _on_jupyter(app, path):
    @contextlib.contextmanager
    def host(page, python, root, cells):
        write_notebook(root / "chat.ipynb", *cells)
        # JupyterLab 3 does not take this setting from the command line.
        (root / ".config/labconfig").mkdir(parents=True)
        (root / ".config/labconfig/page_config.json").write_text('{"exposeAppInBrowser": true}')
        with jupyter(root, python, app) as url_of:
            yield LabPage(page, url_of(f"{path}/chat.ipynb"), root)

    return host


@contextlib.contextmanager
def _server(python, root, *arguments, **variables):
    """The URL of a host's own server, run as a module."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [python, "-m", *arguments, f"--port={port}"]
    # Any answer will do, and the front page might start a kernel.
    with spawn(command, f"{url}/favicon.ico", cwd=root, env=isolated(root, python) | variables):
        yield url


def _on_marimo(kind, mode):
    @contextlib.contextmanager
    def host(page, python, root, cells):
        bodies = [f"@app.cell\ndef _():\n{textwrap.indent(cell, '    ')}\n" for cell in cells]
        (root / "chat.py").write_text("\n".join(["import marimo\napp = marimo.App()", *bodies]))
        settings = '[display]\ntheme = "system"\n[runtime]\nauto_instantiate = true\n'
        (root / ".marimo.toml").write_text(settings)
        token = secrets.token_hex(16)
        command = ("marimo", mode, "chat.py", "--headless", f"--token-password={token}")
        with _server(python, root, *command, HOME=str(root), MARIMO_SKIP_UPDATE_CHECK="1") as url:
            yield kind(page, f"{url}?access_token={token}", root)

    return host


@contextlib.contextmanager
def voila(page, python, root, cells, *flags, **variables):
    write_notebook(root / "chat.ipynb", *cells)
    command = ("voila", "chat.ipynb", "--no-browser", "--Voila.ip=127.0.0.1", *flags)
    with _server(python, root, *command, **variables) as url:
        yield VoilaPage(page, url, root)


@contextlib.contextmanager
def classic(page, python, root, cells):
    write_notebook(root / "chat.ipynb", *cells)
    token = secrets.token_hex(16)
    command = ("notebook", "--no-browser", "--allow-root", "--ip=127.0.0.1")
    with _server(python, root, *command, JUPYTER_TOKEN=token) as url:
        yield ClassicPage(page, f"{url}/notebooks/chat.ipynb?token={token}", root)


lab = _on_jupyter("jupyterlab", "lab/tree")
notebook = _on_jupyter("notebook", "notebooks")
marimo_run = _on_marimo(MarimoAppPage, "run")
marimo_edit = _on_marimo(MarimoEditorPage, "edit")
