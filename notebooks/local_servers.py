"""The servers that the notebooks run in place of a workspace. They end with the kernel."""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import httpx
import uvicorn

# Before MLflow is imported, or it reports usage and fetches model prices from the internet.
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}

_cleanup = contextlib.ExitStack()
atexit.register(_cleanup.close)


def start_mlflow():
    """The URL of a new tracking server, whose data goes when the kernel does."""
    folder = Path(_cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--workers=1", "--backend-store-uri=sqlite:///mlflow.db", f"--port={port}"]
    process = subprocess.Popen(
        [sys.executable, "-m", "mlflow", "server", *options],
        cwd=folder,
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=_cleanup.enter_context((folder / "log").open("w")),
        stderr=subprocess.STDOUT,
    )
    _cleanup.callback(process.wait)
    _cleanup.callback(process.terminate)
    while process.poll() is None:
        with contextlib.suppress(httpx.TransportError):
            httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False)
            return f"http://127.0.0.1:{port}"
        time.sleep(0.5)
    raise RuntimeError((folder / "log").read_text())


def start_app(app):
    """The URL of an ASGI app, served from a thread of this kernel."""
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    _cleanup.callback(setattr, server, "should_exit", True)
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def stop_servers():
    """Stop them all now, and delete MLflow's data."""
    _cleanup.close()
