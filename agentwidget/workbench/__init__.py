"""Tools for debugging an agent: comparison, reruns, replay, the inspector and snippets."""
