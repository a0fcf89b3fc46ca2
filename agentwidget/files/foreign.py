"""Recognises objects of the user's own libraries, without importing those."""

from __future__ import annotations

import sys


def is_instance(value: object, *classes: str) -> bool:
    """`classes` are such as "PIL.Image.Image". Unlike `isinstance`, it reads no `__class__`."""
    paths = (name.rpartition(".") for name in classes)
    found = (getattr(sys.modules.get(module), name, None) for module, _, name in paths)
    return any(
        isinstance(kind, type) and type.__subclasscheck__(kind, type(value)) for kind in found
    )
