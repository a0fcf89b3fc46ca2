"""DurableAgentServer."""
