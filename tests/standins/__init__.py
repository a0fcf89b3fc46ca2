"""Servers that the tests talk to, all on loopback."""
