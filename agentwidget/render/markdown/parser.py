"""CommonMark with tables, task lists, footnotes and math. Raw HTML stays text."""

from __future__ import annotations

import functools
import re

import mdurl
from markdown_it import MarkdownIt
from markdown_it.token import Token

from .cjk import cjk_friendly
from .footnotes import footnotes
from .layout import layout
from .leniency import leniency
from .limits import limits
from .math_rules import math
from .mend import mend_end
from .patterns import BARE_MARKER
from .sources import sources


def parse(text: str, *, is_cut: bool = False) -> list[Token]:
    """`is_cut` means that the text ends before its writer meant it to."""
    source = re.sub(r"\r\n?", "\n", text)
    return parser().parse(BARE_MARKER.sub("", source) if is_cut else source, {"is_cut": is_cut})


def is_safe(url: str | None) -> bool:
    return bool(re.match("(https?|mailto):", url or "", re.IGNORECASE))


def is_inline_image(url: str) -> bool:
    return bool(re.match("data:image/(png|jpeg|gif|webp);", url))


@functools.cache
def parser() -> MarkdownIt:
    md = _Parser("js-default", {"linkify": True, "breaks": True})
    assert md.linkify
    md.linkify.set({"fuzzy_link": False, "fuzzy_email": False})
    for plugin in (cjk_friendly, limits, leniency, math, footnotes, sources, layout):
        md.use(plugin)
    md.core.ruler.before("inline", "mend", mend_end)
    return md


class _Parser(MarkdownIt):
    """Takes only harmless links, and shows a host as written, so that none looks like another."""

    def validateLink(self, url: str) -> bool:
        return is_safe(url) or is_inline_image(url)

    def normalizeLink(self, url: str) -> str:
        return mdurl.encode(url)

    def normalizeLinkText(self, link: str) -> str:
        return mdurl.decode(link, mdurl.DECODE_DEFAULT_CHARS + "%")
