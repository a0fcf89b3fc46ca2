"""Each way to install, into a clean environment outside the checkout, with no Node."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from . import pages
from .demo import DEMO, approve_a_refund, draw_a_formula
from .environments import PROJECT, Environment, run


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """What to give to pip. The wheel is built from the sdist, and git gives the last commit."""
    dist = tmp_path_factory.mktemp("dist")
    run("uv", "build", "--out-dir", dist, cwd=PROJECT)
    [wheel], [sdist] = dist.glob("*.whl"), dist.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{PROJECT.as_uri()}"}


def test_the_wheel_holds_types_bundle_and_notices(sources):
    with zipfile.ZipFile(sources["wheel"]) as wheel:
        assert "agentwidget/py.typed" in wheel.namelist()
        bundle = (
            "static/widget.js",
            "static/chunks/math.js",
            "static/NOTICES.txt",
            "cli/host_probe.js",
        )
        for name in bundle:
            assert (
                wheel.read(f"agentwidget/{name}") == (PROJECT / "agentwidget" / name).read_bytes()
            )
        folders = {name.split("/")[0] for name in wheel.namelist()}
    assert {name for name in folders if not name.endswith(".dist-info")} == {"agentwidget"}


@pytest.mark.parametrize("python_version", ["3.10", "3.15"])
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_an_install_runs_the_demo(sources, source, python_version, page, tmp_path, monkeypatch):
    environment = Environment(tmp_path / "venv", python_version)
    environment.install("pip", "jupyterlab")
    folder = Path(environment.python).parent
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert not shutil.which("node")

    root = tmp_path / "notebooks"
    root.mkdir()
    run("pip", "install", "--no-compile", sources[source], cwd=root)
    where = run("python", "-c", "import agentwidget; print(agentwidget.__file__)", cwd=root)
    assert where.startswith(f"{folder.parent}{os.sep}")
    assert "All checks passed" in run("agentwidget", "doctor", "demo", "--ask", cwd=root)
    with pages.lab(page, environment.python, root, [DEMO]) as host:
        approve_a_refund(host.chat())
        draw_a_formula(host.chat())
