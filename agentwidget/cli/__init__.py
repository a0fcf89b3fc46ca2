"""The `agentwidget` command, with the doctor and the server that it runs."""
