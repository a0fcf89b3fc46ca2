"""Agents that live in the kernel."""
