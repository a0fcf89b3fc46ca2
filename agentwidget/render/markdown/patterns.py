"""The patterns that the page reads too, so that both sides find the same things in an answer."""

from __future__ import annotations

import json
import re
from pathlib import Path

_SOURCES = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
_END = re.compile(r"(\\.|\[(?:\\.|[^\]\\])*\])|\$")


def _compiled(source: str) -> re.Pattern[str]:
    """Python's `$` would match before a last line break too."""
    return re.compile(_END.sub(lambda found: found[1] or r"\Z", source), re.DOTALL | re.ASCII)


FORMULAS = list(map(_compiled, _SOURCES["formulas"]))
SURELY_TEX = _compiled(_SOURCES["surelyTex"])
NOT_TEX = _compiled("|".join(_SOURCES["notTex"]))
HALF_FORMULA = _compiled(_SOURCES["halfFormula"])
CELL_END = _compiled(rf"{_SOURCES['literal']}|{_SOURCES['cellFormula']}|\|")
CELL_BREAK = _compiled(f"({_SOURCES['literal']})|{_SOURCES['lineBreak']}")
LINE_BREAK = _compiled(_SOURCES["lineBreak"])
BRACKET = _compiled(rf"{_SOURCES['literal']}|[\[\]]")
NOTE = _compiled(_SOURCES["note"])
MARK = _compiled(_SOURCES["mark"])
LIKELY_MARK = _compiled(_SOURCES["likelyMark"])
DEFINITION = _compiled(_SOURCES["definition"])
CITATION = _compiled(_SOURCES["citation"])
RIGHT_TO_LEFT = _compiled(_SOURCES["rightToLeft"])
LEFT_TO_RIGHT = _compiled(_SOURCES["leftToRight"])
WIDE = _compiled(_SOURCES["wide"])
BARE_MARKER = _compiled(_SOURCES["bareMarker"])
HALF_MARKUP = _compiled(_SOURCES["halfMarkup"])
MARKUP = _compiled(_SOURCES["markup"])
OPENS_AFTER = _compiled(_SOURCES["opensAfter"])
