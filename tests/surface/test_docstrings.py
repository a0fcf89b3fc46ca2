"""Every class says what it is."""

import ast
from pathlib import Path

import agentwidget


def test_every_class_has_a_docstring():
    bare = [
        f"{path.name}: {node.name}"
        for path in Path(agentwidget.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef) and not ast.get_docstring(node)
    ]
    assert bare == []
