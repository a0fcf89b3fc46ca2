"""Makes a file's name safe to show, and to save under."""

from __future__ import annotations

import re
import unicodedata

_MOST_BYTES = 200
"""File systems take 255, and a browser adds to a name that is taken."""
_LONGEST_SUFFIX = 12
_RESERVED = frozenset('<>:"|?*')
_JOINERS = frozenset("\u200c\u200d")
"""Persian and emoji need them."""
_UNSEEN = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def safe_name(name: str) -> str:
    """With no folder, no character that hides or reorders others, and none that Windows refuses."""
    name = name.replace("\\", "/").rpartition("/")[2]
    name = "".join("_" if _is_unsafe(char) else char for char in name[-1000:]).strip(". ")
    stem, suffix = split_suffix(name)
    stem = stem.encode()[: _MOST_BYTES - len(suffix.encode())].decode(errors="ignore")
    return f"{'_' if _DEVICE.match(name) else ''}{stem}{suffix}" or "file"


def split_suffix(name: str) -> tuple[str, str]:
    """Such as "plot" and ".png"."""
    stem, dot, ending = name.rpartition(".")
    return (stem, dot + ending) if stem and len(ending) < _LONGEST_SUFFIX else (name, "")


def _is_unsafe(char: str) -> bool:
    return char in _RESERVED or (unicodedata.category(char) in _UNSEEN and char not in _JOINERS)
