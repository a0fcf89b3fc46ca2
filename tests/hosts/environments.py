"""Virtual environments, made with uv."""

import json
import shutil
import subprocess
from pathlib import Path

PROJECT = Path(__file__).parents[2]
CACHE = PROJECT / ".tools/hosts"


def run(*command, **options):
    """What the command printed. Its output is the message if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


class Environment:
    def __init__(self, folder, python_version):
        self.python = str(folder / "bin/python")
        if not Path(self.python).exists():
            run("uv", "venv", "--no-project", "--clear", "--python", python_version, folder)

    def install(self, *arguments):
        run("uv", "pip", "install", "--python", self.python, *arguments, cwd=PROJECT)

    def versions(self):
        listed = run("uv", "pip", "list", "--python", self.python, "--format=json")
        return {package["name"]: package["version"] for package in json.loads(listed)}


def cached(name, python_version, *requirements):
    """An environment that runs the checkout, and is kept for the next run."""
    environment = Environment(CACHE / name, python_version)
    environment.install("--editable", PROJECT, *requirements)
    return environment


def lowest():
    """Python 3.10 with the oldest direct dependencies that pyproject.toml allows."""
    # Afresh, or uv would keep the versions that an earlier lower bound chose.
    shutil.rmtree(CACHE / "lowest", ignore_errors=True)
    environment = Environment(CACHE / "lowest", "3.10")
    # The test packages need newer ones. test_runtimes.py runs on the runtimes' own.
    newer = ("typing-extensions>=4.16", "packaging>=24", "h11>=0.16")
    requirements = ("-r", "pyproject.toml", "--all-extras", *newer)
    environment.install("--resolution=lowest-direct", *requirements)
    environment.install("--editable", PROJECT)
    return environment
