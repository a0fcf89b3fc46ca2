"""Keeps every test away from the developer's own workspace, and from telemetry."""

import os

if not os.environ.get("AGENTWIDGET_LIVE_TARGET"):
    for name in list(os.environ):
        if name.startswith(("DATABRICKS_", "MLFLOW_", "LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    # With no auth type, the SDK would try each cloud's metadata address in turn.
    os.environ |= {"DATABRICKS_CONFIG_FILE": os.devnull, "DATABRICKS_AUTH_TYPE": "pat"}

os.environ |= {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Or MLflow fetches model prices from the internet.
    "LANGSMITH_TRACING": "false",
}
