"""Servers that are sent the whole history: AgentServer, Model Serving, and models."""
