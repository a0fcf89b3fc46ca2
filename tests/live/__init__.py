"""Opt-in checks of the agent that AGENTWIDGET_LIVE_TARGET names."""
