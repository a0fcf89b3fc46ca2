"""`[1]: https://...` and its citations. CommonMark hides such a line, which would lose a source."""

from __future__ import annotations

import re
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline

from .patterns import CITATION, DEFINITION

_NUMBER = re.compile("[0-9]+")


def sources(md: MarkdownIt) -> None:
    md.block.ruler.disable("reference")
    md.core.ruler.before("inline", "define", _define)
    md.inline.ruler.before("link", "citation", _citation)


def _define(state: StateCore) -> None:
    def noted(line: re.Match[str]) -> str:
        href = state.md.normalizeLink(line[2] or line[3])
        if not state.md.validateLink(href):
            return line[0]
        references = state.env.setdefault("references", {})
        references.setdefault(normalizeReference(line[1]), {"href": href, "title": ""})
        return "" if href.startswith("data:") else line[0]

    for opening, token in pairwise(state.tokens):
        if opening.type == "paragraph_open":
            token.content = DEFINITION.sub(noted, token.content)


def _citation(state: StateInline, silent: bool) -> bool:
    """A number, or one of several labels in a row, is a link of its own and keeps its brackets."""
    references = state.env.get("references")
    match = not silent and references and CITATION.match(state.src, state.pos)
    if not references or not match or state.level > 0 or match.end() > state.posMax:
        return False
    label, following = match.groups("")
    own, other = (references.get(normalizeReference(each)) for each in (label, following))
    if _NUMBER.fullmatch(label):
        is_citation = own or _NUMBER.fullmatch(following)
    else:
        is_citation = own and (other or state.src.endswith("]", 0, state.pos))
    if not is_citation:
        return False
    state.push("text", "", 0).content = "["
    if own:
        state.push("link_open", "a", 1).attrSet("href", own["href"])
    state.push("text", "", 0).content = label
    if own:
        state.push("link_close", "a", -1)
    state.push("text", "", 0).content = "]"
    state.pos = match.end()
    return True
