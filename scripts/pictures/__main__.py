import argparse
import contextlib
import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.browser.hosts import chromium, jupyter, write_notebook
from tests.browser.notebook import Notebook

from .scenes import SCENES
from .workspace import shop_workspace

# The picker shows the workspace's address, so the kernel knows the stand-in by a name.
_NAME_THE_WORKSPACE = """
    import os, socket
    os.environ["DATABRICKS_HOST"] = "http://shop.example.com"
    socket.getaddrinfo = lambda host, port, *rest, resolve=socket.getaddrinfo, **named: resolve(
        "127.0.0.1", {port} if host == "shop.example.com" else port, *rest, **named
    )
"""


@contextlib.contextmanager
def open_lab():
    """JupyterLab on a sharp screen, with a kernel that is signed in to the shop's workspace."""
    with tempfile.TemporaryDirectory() as folder, shop_workspace() as workspace:
        os.environ |= workspace.env() | {"no_proxy": "*"}
        write_notebook((root := Path(folder)) / "support.ipynb", "")
        with jupyter(root) as url_of, chromium("--force-device-scale-factor=2") as browser:
            screen = {"viewport": {"width": 1020, "height": 1050}, "device_scale_factor": 2}
            page = browser.new_page(**screen, locale="en-US")
            lab = Notebook(page, url_of("lab/tree/support.ipynb"), root)
            lab.command("application:toggle-left-area")
            lab.python(_NAME_THE_WORKSPACE.format(port=urlsplit(workspace.url).port))
            lab.python("from agentwidget import AgentChat, Compare")
            yield lab


def main():
    parser = argparse.ArgumentParser(prog="scripts/screenshots")
    parser.add_argument("names", nargs="*", choices=SCENES, help="By default, all of them.")
    parser.add_argument("--dark", action="store_true", help="Use JupyterLab's dark theme.")
    parser.add_argument("--out", type=Path, help="By default docs/images, or screenshots if dark.")
    given = parser.parse_args()
    folder = given.out or Path("screenshots" if given.dark else "docs/images")
    folder.mkdir(parents=True, exist_ok=True)
    expect.set_options(timeout=60_000)
    with open_lab() as lab:
        lab.use_theme("Dark" if given.dark else "Light")
        for name in given.names or SCENES:
            lab.clear()
            lab.forget_conversations()
            SCENES[name](lab, path := folder / name)
            print(f"{path}: {path.stat().st_size // 1000} KB")


if __name__ == "__main__":
    main()
