import os

collect_ignore_glob = [] if os.environ.get("AGENTWIDGET_LIVE_TARGET") else ["test_*.py"]
