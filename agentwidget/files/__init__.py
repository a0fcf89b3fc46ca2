"""Turns paths, bytes, pictures and tables into files, and files into tables."""
