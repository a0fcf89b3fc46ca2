"""An answer's Markdown as HTML that runs no script, makes no request and drops no word."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token

from .formula_html import as_source
from .markdown.parser import is_inline_image, is_safe, parse, parser
from .truncate import encodable

_Tokens = Sequence[Token]


def rendered(text: str, *, is_output: bool, is_cut: bool) -> str:
    """`is_output` is for a notebook's output, and `is_cut` for a text that ends too soon."""
    tokens = parse(encodable(text), is_cut=is_cut)
    drawn = _RENDERER.render(tokens, parser().options, {})
    if not is_output:
        return drawn
    # Headings would enter the notebook's table of contents.
    return re.sub("</h[1-6]>", "</b></p>", re.sub("<h[1-6]([^>]*)>", r"<p\1><b>", drawn))


def link(label: str, url: str | None) -> str:
    """One with another scheme is only its text."""
    if not url or not is_safe(url):
        return escape(label)
    return f'<a href="{escape(url)}" rel="noreferrer">{escape(label)}</a>'


class _Renderer(RendererHTML):
    """Draws tokens as js/src/markdown/nodes.tsx does. Each method is named for a type of token."""

    def math(self, tokens: _Tokens, at: int, *_: Any) -> str:
        return as_source(tokens[at].markup, is_display=tokens[at].block)

    def mark(self, tokens: _Tokens, at: int, *_: Any) -> str:
        return f"<sup>{tokens[at].content}</sup>"

    def image(self, tokens: _Tokens, at: int, *_: Any) -> str:
        source, label = str(tokens[at].attrs["src"]), tokens[at].content
        if is_inline_image(source):
            return f'<img src="{escape(source)}" alt="{escape(label)}">'
        # A request for it could carry data out.
        target = f'href="{escape(source)}" rel="noreferrer"'
        return f'<a class="image" {target}>{escape(label or "Image")}</a>'

    def link_open(self, tokens: _Tokens, at: int, *_: Any) -> str:
        url = str(tokens[at].attrs["href"])
        return f'<a href="{escape(url)}" rel="noreferrer">' if is_safe(url) else "<a>"

    def task(self, tokens: _Tokens, at: int, *_: Any) -> str:
        checked = " checked" if tokens[at].meta["is_checked"] else ""
        return f'<input type="checkbox" aria-label="Done" disabled{checked}>'

    def table_open(self, tokens: _Tokens, at: int, options: Any, env: Any) -> str:
        return f'<div class="table" tabindex="0">{self.renderToken(tokens, at, options, env)}'

    def table_close(self, *_: Any) -> str:
        return "</table></div>\n"


_RENDERER = _Renderer()
