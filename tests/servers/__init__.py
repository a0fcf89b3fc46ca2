"""Agents that are sent the whole history: AgentServer, Model Serving, chat, and the kernel."""
