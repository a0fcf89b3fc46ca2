"""Real notebook servers and a real Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import sys
from pathlib import Path

import nbformat
from playwright.sync_api import sync_playwright

from tests.standins.loopback import free_port, spawn

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium(*flags):
    """The machine's Chromium, or else the one that Playwright installed."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*_QUIET, *flags])


def write_notebook(path, *cells):
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [nbformat.v4.new_code_cell(source) for source in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)


def isolated(root, python=sys.executable):
    """An environment in which Jupyter reads nothing of the developer's own."""
    return os.environ | {
        "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
        "JUPYTER_CONFIG_DIR": str(root / ".config"),
        "JUPYTER_DATA_DIR": str(root / ".data"),
        "IPYTHONDIR": str(root / ".ipython"),
        "XDG_DATA_HOME": str(root / ".share"),
        "XDG_STATE_HOME": str(root / ".state"),
    }


@contextlib.contextmanager
def jupyter(root, python=sys.executable, app="jupyterlab"):
    """A function from a page's path to its URL, on a JupyterLab or Notebook server."""
    settings = root / ".config/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    quiet = {"fetchNews": "false", "checkForUpdates": False}
    (settings / "notification.jupyterlab-settings").write_text(json.dumps(quiet))
    port, token = free_port(), secrets.token_hex(16)
    command = [
        *(python, "-m", app, "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"),
        f"--IdentityProvider.token={token}",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    base = f"http://127.0.0.1:{port}"
    with spawn(command, f"{base}/api", cwd=root, env=isolated(root, python)):
        yield lambda path: f"{base}/{path}?token={token}"
