"""The real MLflow tracking server, with its UI, on loopback."""

import atexit
import contextlib
import functools
import json
import os
import sys
import tempfile
import time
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


class SentTrace:
    """An agent's trace of a minute ago, whose spans reach the server by OTLP when they are sent.

    `steps` are the names and types of the spans within "agent". With an `error`, the last fails.
    """

    def __init__(self, tracking, prompt, steps, error=None):
        self._url, self.experiment = f"{tracking.url}/v1/traces", tracking.new_experiment()
        self._id, self._error = uuid.uuid4(), error
        self.id, self._began = f"tr-{self._id.hex}", time.time_ns() - 60 * 10**9
        self._spans = {"agent": self._span(0, "agent", "AGENT", {"question": prompt}, len(steps))}
        for number, (name, kind) in enumerate(steps, 1):
            self._spans[name] = self._span(number, name, kind, {"order_id": 1042}, len(steps))

    def send(self, *names):
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

        spans = [{"scope_spans": [{"spans": [self._spans[name] for name in names]}]}]
        body = otlp.ExportTraceServiceRequest(resource_spans=spans).SerializeToString()
        headers = {"x-mlflow-experiment-id": self.experiment}
        headers["content-type"] = "application/x-protobuf"
        httpx.post(
            self._url, content=body, headers=headers, trust_env=False, timeout=60
        ).raise_for_status()

    def _span(self, number, name, kind, inputs, count):
        """The steps take 400 ms each, one after the other."""
        attributes = {"mlflow.spanType": kind, "mlflow.spanInputs": inputs}
        has_failed = self._error and number in (0, count)
        return {
            "trace_id": self._id.bytes,
            "span_id": bytes([number + 1] * 8),
            "parent_span_id": bytes([1] * 8) if number else b"",
            "name": name,
            "start_time_unix_nano": self._began + max(number - 1, 0) * 4 * 10**8 + number,
            "end_time_unix_nano": self._began + (number or count) * 4 * 10**8,
            "attributes": [
                {"key": key, "value": {"string_value": v if isinstance(v, str) else json.dumps(v)}}
                for key, v in attributes.items()
            ],
            "status": {"code": 2, "message": self._error} if has_failed else {"code": 1},
        }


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
