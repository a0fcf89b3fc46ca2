"""An answer's Markdown as HTML that runs no script, makes no request and drops no word."""

from __future__ import annotations

import functools
import html
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_core import StateCore
    from markdown_it.rules_inline import StateInline

_SAFE_LINK = re.compile(r"(https?|mailto):", re.IGNORECASE)
_OWN_DIRECTION = ("p", "ul", "ol", "blockquote", "table")
_CELL = re.compile(r"\|((?:\\.|(`+).*?\2|\$\S[^$]*\S\$(?!\w)|[^|])*)")
_FORMULA = re.compile(
    r"\$\$[^`]{1,4000}?\$\$|\\\([^`]{1,1000}?\\\)|\\\[(?=[^\]]{0,200}?[\^_=])[^`]{1,4000}?\\\]"
    r"|(?<![\w$])\$(?![\s$])[^$`\n]{1,500}?(?<![\s(*/-])\$(?![\w{])"
)


def is_safe(url: str | None) -> bool:
    return bool(url and _SAFE_LINK.match(url))


def rendered(text: str, *, is_output: bool) -> str:
    """An output's headings would enter the notebook's table of contents."""
    drawn: str = renderer().render(text)
    if not is_output:
        return drawn
    return re.sub("</h[1-6]>", "</b></p>", re.sub("<h[1-6]>", "<p><b>", drawn))


@functools.cache
def renderer() -> MarkdownIt:
    from markdown_it import MarkdownIt

    made = MarkdownIt("js-default")
    made.validateLink = is_safe  # type: ignore[method-assign]
    made.add_render_rule("image", _image_as_link)
    made.core.ruler.after("block", "cells", _keep_cells)
    made.core.ruler.after("block", "direction", _own_directions)
    made.inline.ruler.before("escape", "formula", _formula_as_source)
    return made


def _image_as_link(_self: Any, tokens: Any, index: int, *_: Any) -> str:
    image = tokens[index]
    source, label = html.escape(image.attrs["src"]), html.escape(image.content or "image")
    return f'<a href="{source}" rel="noreferrer">{label}</a>'


def _own_directions(state: StateCore) -> None:
    for token in state.tokens:
        if token.level == 0 and token.nesting == 1 and token.tag in _OWN_DIRECTION:
            token.attrSet("dir", "auto")


def _keep_cells(state: StateCore) -> None:
    """A table drops surplus cells. js/src/markdown/leniency.ts has the same rule for the page."""
    lines, tokens = state.src.split("\n"), state.tokens
    for at, token in enumerate(tokens):
        if token.type != "tr_open" or not token.map:
            continue
        row = re.sub(r"(?<!\\)\|\s*$", "", re.sub(r"^[\s>]*\|?", "|", lines[token.map[0]]))
        count = 0
        while tokens[at + 1 + 3 * count].type == "td_open":
            count += 1
        if len(re.findall(r"(?<!\\)\|", row)) > count:
            texts = [match[1] for match in _CELL.finditer(row)]
            for column in range(count):
                own = texts[column : column + 1 if column + 1 < count else None]
                tokens[at + 2 + 3 * column].content = "|".join(own).replace("\\|", "|").strip()


def _formula_as_source(state: StateInline, silent: bool) -> bool:
    """Or Markdown would eat its backslashes and underscores."""
    if not (match := _FORMULA.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("code_inline", "code", 0).content = match[0]
    state.pos = match.end()
    return True
