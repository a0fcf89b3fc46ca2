"""Replays what the vendor's servers really sent, through the public API."""
