"""The lower bounds in pyproject.toml are true."""

import os
from pathlib import Path

from . import pages
from .demo import DEMO, approve_a_refund, draw_a_formula
from .environments import PROJECT, lowest, run

_NEED_NEWER = (
    # The oldest MLflow's autologging does not know the newest frameworks.
    "tests/workbench/test_kernel_traces.py::test_a_frameworks_runs",
    # The stand-in for Unity Catalog is made of a newer MLflow's protos.
    "tests/workbench/test_unity_catalog.py",
    "tests/doctor/test_steps.py::test_traces_in_unity_catalog",
    "tests/workbench/test_from_trace.py::test_unity_catalog",
    # The oldest MLflow's chat messages and its traces hold no pictures.
    "tests/servers/test_files.py::test_a_responses_agent_gets_parts_that_mlflow_can_pass_on",
    "tests/servers/test_files.py::test_a_chat_model_in_the_kernel_gets_parts",
    "tests/workbench/test_from_trace.py::test_a_picture_that_mlflow_keeps_apart",
    # Its simulator needs LiteLLM.
    "tests/batch/test_evaluation.py::test_mlflows_simulator",
    # Given a server's database, it retries for minutes to download spans that are not there yet.
    "tests/workbench/test_late_traces.py::test_a_trace_that_comes_in_pieces_is_waited_for[database]",
    # The last Polars for Python 3.10 takes a struct's fields from its first row alone.
    "tests/batch/test_per_row.py::test_cells_are_laid_over_the_shared_options[DataFrame1]",
    # It points the SDK's Genie client at the stand-in, and the oldest SDK has none.
    "tests/genie/test_stand_in.py",
)


def test_the_lowest_versions_pass_the_python_tests():
    environment = lowest()
    before = environment.versions()
    environment.install("--group=dev")
    assert before.items() <= environment.versions().items(), "A test package forced an upgrade."

    env = os.environ | {
        "PATH": f"{Path(environment.python).parent}{os.pathsep}{os.environ['PATH']}"
    }
    skipped = ["--ignore=tests/browser", "--ignore=tests/hosts"]
    skipped += [f"--deselect={test}" for test in _NEED_NEWER]
    workers = ("--numprocesses=2", "--dist=loadgroup")
    run(environment.python, "-m", "pytest", *skipped, *workers, "--tb=short", cwd=PROJECT, env=env)


def test_the_lowest_versions_run_the_demo(page, tmp_path):
    environment = lowest()
    environment.install("jupyterlab==3.*", "ipykernel==6.*")
    with pages.lab(page, environment.python, tmp_path, [DEMO]) as host:
        approve_a_refund(host.chat())
        draw_a_formula(host.chat())
