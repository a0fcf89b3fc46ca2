"""A conversation as HTML that runs no script and makes no request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from ..conversation.file import File
from ..conversation.state import TurnState
from ..conversation.table import Table
from .answer_html import link, rendered
from .files_html import ExcerptFiles, PageFiles
from .formula_html import math_style, with_mathml
from .outline import Answer, Block, Details, Note, Sources, Speaker, Traces, reply_blocks
from .table_html import note_html, table_html
from .truncate import encodable, with_rest_counted

_EXCERPT_CHARS = 200_000
_EXCERPT_RESULT_CHARS = 2_000
_EXCERPT_ROWS = 20
# Not inline: JupyterLab 4.7 checks each style attribute, and the first one takes it 50 ms.
_STYLE = """<style>
.agentwidget-turns { max-width: 52em; overflow-wrap: break-word }
.agentwidget-turns code { direction: ltr; unicode-bidi: isolate }
.agentwidget-turns .table { overflow-x: auto }
.agentwidget-turns [dir=rtl] { text-align: right }
.agentwidget-turns .table:has(> [dir=rtl]) { direction: rtl }
.agentwidget-turns [dir=rtl] > li[dir=ltr] { margin-left: 2em }
.agentwidget-turns [dir=ltr] > li[dir=rtl] { margin-right: 2em }
div.agentwidget-turns table { table-layout: auto }
div.agentwidget-turns :is(th, td) { max-width: none; white-space: nowrap }
div.agentwidget-turns .long { min-width: 12em; white-space: normal }
.agentwidget-turns .task { list-style: none }
.agentwidget-turns .task > input { margin-inline: -1.4em .45em }
.agentwidget-turns .footnote { display: grid; grid-template-columns: auto 1fr; gap: 0 .4em }
div.agentwidget-turns .footnote > :not(sup) { grid-column: 2; margin: 0 0 .3em; font-size: .9em }
div.agentwidget-turns .formula.display { display: block; white-space: pre-wrap }
div.agentwidget-turns figure { margin: .8em 0 }
.agentwidget-turns figcaption { font-size: .9em }
div.agentwidget-turns img { max-width: 100% }
.agentwidget-turns figure > img { display: block; background: #fff; border-radius: 8px }
.agentwidget-turns .prompt-text { margin: 1.2em 0 .6em; padding: .5em .8em; background: #8882 }
.agentwidget-turns details { margin: .6em 0; padding: .3em .8em; border: 1px solid #8885 }
div.agentwidget-turns pre { margin: 0 0 .5em; padding: .5em; background: #8881 }
div.agentwidget-turns :is(.prompt-text, details, pre) { border-radius: 8px; word-break: normal }
.agentwidget-turns :is(.prompt-text, pre) { white-space: pre-wrap; overflow-wrap: anywhere }
</style>"""
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; background: Canvas }}
body {{ font: 15px/1.6 system-ui, sans-serif; max-width: 48em; margin: 2em auto; padding: 0 1em }}
h1 {{ font-size: 1.3em }}
h2, h3 {{ font-size: 1.15em }}
pre, code {{ font-size: 13px; overflow-wrap: anywhere }}
blockquote {{ margin-inline: 0; padding-inline-start: .9em; border-inline-start: 3px solid #8885 }}
table {{ border-collapse: collapse }}
th, td {{ border-bottom: 1px solid #8885; padding: .3em .8em; text-align: start }}
td {{ vertical-align: top }}
summary {{ cursor: pointer }}
</style>{style}</head><body><main><h1>{title}</h1>
<div class="agentwidget-turns">{turns}</div>
</main></body></html>
"""


def page(title: str, turns: Sequence[TurnState]) -> str:
    files = PageFiles()
    body = "\n".join(_joined(_pieces(turn, is_excerpt=False), files) for turn in turns)
    body = with_mathml(body)
    style = _STYLE + (math_style() if "<math " in body else "")
    return encodable(_PAGE.format(title=escape(title), policy=_POLICY, style=style, turns=body))


def excerpt(
    turns: Sequence[TurnState], cache: dict[int, tuple[TurnState, list[str | File]]]
) -> str:
    """Formulas stay TeX: their font is too large for an output, and a host may strip MathML."""
    shown: list[str] = []
    room, files = _EXCERPT_CHARS, ExcerptFiles()
    for turn in reversed(turns):
        if room <= 0:
            break
        if turn.index not in cache or cache[turn.index][0] is not turn:
            cache[turn.index] = turn, list(_pieces(turn, is_excerpt=True))
        picture_chars = files.picture_chars
        shown.append(_joined(cache[turn.index][1], files))
        room -= len(shown[-1]) - (files.picture_chars - picture_chars)
    if left_out := len(turns) - len(shown):
        shown.append(note_html(f"{left_out} earlier turns are not shown."))
    body = encodable("\n".join(reversed(shown))) or note_html("No turns yet.")
    # The last two classes stop JupyterLab's MathJax from reading two prices as a formula.
    return f'<div class="agentwidget-turns tex2jax_ignore mathjax_ignore">{_STYLE}{body}</div>'


def _joined(pieces: Iterable[str | File], files: PageFiles | ExcerptFiles) -> str:
    return "\n".join(files.drawn(piece) if isinstance(piece, File) else piece for piece in pieces)


def _pieces(turn: TurnState, *, is_excerpt: bool) -> Iterator[str | File]:
    """Files are left to be drawn, as that depends on the other turns."""
    if turn.prompt or turn.attachments:
        prompt = escape(with_rest_counted(turn.prompt, _EXCERPT_CHARS if is_excerpt else None))
        yield f'<div class="prompt-text"><b>You:</b> <span dir="auto">{prompt}</span></div>'
    yield from turn.attachments
    yield from (_drawn(block, is_excerpt=is_excerpt) for block in reply_blocks(turn))


def _drawn(block: Block, *, is_excerpt: bool) -> str | File:
    longest = _EXCERPT_RESULT_CHARS if is_excerpt else None
    match block:
        case Speaker(name):
            return f"<p><b>{escape(name)}</b></p>"
        case Answer(text, is_cut):
            text = with_rest_counted(text, longest and _EXCERPT_CHARS)
            return (
                f'<div class="answer">{rendered(text, is_output=is_excerpt, is_cut=is_cut)}</div>'
            )
        case Details(title, texts, is_open):
            inside = "".join(
                f"<small>{label}</small><pre>{escape(with_rest_counted(text, longest))}</pre>"
                for label, text in texts.items()
            )
            return (
                f"<details{' open' * is_open}><summary>{escape(title)}</summary>{inside}</details>"
            )
        case Table():
            return table_html(block, longest and _EXCERPT_ROWS, longest)
        case Sources(cited):
            items = "".join(f'<li dir="auto">{link(each.title, each.url)}</li>' for each in cited)
            return f'<p><b>Sources</b></p><ol aria-label="Sources">{items}</ol>'
        case Note(text):
            return note_html(text)
        case Traces(links, doubts):
            return f"<p>{' · '.join([*(link(*each) for each in links), *doubts])}</p>"
    return block
