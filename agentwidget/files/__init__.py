"""Turns paths, bytes, pictures and tables into files."""
