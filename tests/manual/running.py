"""Runs the manual's code as a user would: in a process and a folder of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.browser.hosts import isolated

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
WITH_SERVERS = [path for path in NOTEBOOKS if path.stem in ("evaluate", "langgraph", "workbench")]
"""They need MLflow, which takes long to start, so the slow suite runs them."""


def executed(notebook, folder):
    """The notebook's HTML, after all its cells have run."""
    for file in [notebook, *notebook.parent.glob("*.py")]:
        shutil.copy(file, folder)
    return run(["-m", "nbconvert", "--execute", "--to=html", "--stdout", notebook.name], folder, {})


def run(arguments, folder, env):
    command = [sys.executable, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=isolated(folder) | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
