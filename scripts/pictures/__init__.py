"""Takes the manual's pictures of the real widget, in JupyterLab. See scripts/screenshots."""

import tests.conftest  # noqa: F401  It turns telemetry off, and hides your own workspace.
