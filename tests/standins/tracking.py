"""The real MLflow tracking server, with its UI, on loopback."""

import atexit
import contextlib
import functools
import os
import sys
import tempfile
import uuid
from pathlib import Path

import httpx

from .loopback import free_port, spawn


class TrackingServer:
    def __init__(self, url, database):
        self.url = url
        self.database = database

    def api(self, method, path, **options):
        """The JSON answer of a route under /api/, such as "3.0/mlflow/traces/<id>"."""
        url = f"{self.url}/api/{path}"
        reply = httpx.request(method, url, trust_env=False, timeout=60, **options)
        return reply.raise_for_status().json()

    def new_experiment(self, name=None):
        """The id of an empty experiment."""
        body = {"name": name or f"test-{uuid.uuid4().hex}"}
        return self.api("POST", "2.0/mlflow/experiments/create", json=body)["experiment_id"]

    def info(self, trace_id):
        return self.api("GET", f"3.0/mlflow/traces/{trace_id}")["trace"]["trace_info"]

    def assessments(self, trace_id):
        return self.info(trace_id).get("assessments", [])

    @contextlib.contextmanager
    def tracing(self, experiment=None):
        """Sends this process's traces to an experiment, by default a new one. Gives its id."""
        import mlflow

        os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
        experiment = experiment or self.new_experiment()
        mlflow.set_tracking_uri(self.url)
        mlflow.set_experiment(experiment_id=experiment)
        mlflow.tracing.enable()
        try:
            yield experiment
        finally:
            mlflow.flush_trace_async_logging()
            mlflow.set_tracking_uri(None)
            mlflow.tracing.disable()  # Last, because a change of URI turns tracing on.
            os.environ.pop("MLFLOW_EXPERIMENT_ID", None)


@functools.cache
def tracking_server():
    """One server for the whole process, because it takes seconds to start."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
    port = free_port()
    url, database = f"http://127.0.0.1:{port}", f"sqlite:///{folder / 'mlflow.db'}"
    # The app that `mlflow server` runs, without the launcher process and the job runners.
    command = [sys.executable, "-m", "uvicorn", "mlflow.server.fastapi_app:app"]
    command += ["--port", str(port), "--lifespan", "off", "--no-access-log"]
    settings = {name: value for name, value in os.environ.items() if "MLFLOW_" not in name} | {
        "_MLFLOW_SERVER_FILE_STORE": database,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": str(folder / "artifacts"),
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",  # Or it would look for model prices on the internet.
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    stack.enter_context(spawn(command, f"{url}/health", env=settings, cwd=folder))
    server = TrackingServer(url, database)
    server.api("GET", "2.0/mlflow/experiments/get?experiment_id=0")  # Creates the database.
    return server
