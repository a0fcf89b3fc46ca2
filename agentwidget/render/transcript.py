"""A conversation as Markdown, and as HTML that runs no script and makes no request."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..conversation.parts import Artifact, Call, as_text, fenced
from ..conversation.query_result import QueryResult
from ..conversation.state import TurnState
from .answer_html import is_safe, rendered, renderer
from .display import call_state, revealed, said, verdict
from .truncate import encodable

_EXCERPT_CHARS = 200_000
_EXCERPT_RESULT_CHARS = 2_000
_EXCERPT_ROWS = 20
_STATES = {"waiting": "waiting for a decision", "held": "not run yet", "unfinished": "no result"}
# Not inline: JupyterLab 4.7 checks each style attribute, and the first one takes it 50 ms.
_STYLE = """<style>
.agentwidget-turns { max-width: 52em; overflow-wrap: break-word }
.agentwidget-turns code { direction: ltr; unicode-bidi: isolate }
.agentwidget-turns > div { overflow-x: auto }
.agentwidget-turns .prompt-text { margin: 1.2em 0 .6em; padding: .5em .8em; background: #8882 }
.agentwidget-turns details { margin: .6em 0; padding: .3em .8em; border: 1px solid #8885 }
div.agentwidget-turns pre { margin: 0 0 .5em; padding: .5em; background: #8881 }
div.agentwidget-turns :is(.prompt-text, details, pre) { border-radius: 8px; word-break: normal }
.agentwidget-turns :is(.prompt-text, pre) { white-space: pre-wrap; overflow-wrap: anywhere }
</style>"""
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark }}
body {{ font: 15px/1.6 system-ui, sans-serif; max-width: 48em; margin: 2em auto; padding: 0 1em }}
h1 {{ font-size: 1.3em }}
pre, code {{ font-size: 13px; overflow-wrap: anywhere }}
table {{ border-collapse: collapse }}
th, td {{ border-bottom: 1px solid #8885; padding: .3em .8em; text-align: start }}
summary {{ cursor: pointer }}
</style>{style}</head><body><main><h1>{title}</h1>
<div class="agentwidget-turns">{turns}</div>
</main></body></html>
"""


def markdown(title: str, turns: Sequence[TurnState]) -> str:
    blocks = [f"# Conversation with {_literal(title)}"]
    for turn in turns:
        if turn.prompt:
            blocks += ["## You", fenced(turn.prompt, "text")]
        blocks += ["## Agent", *_markdown_parts(turn)]
        blocks += [f"*{_literal(note)}*" for note in _notes(turn)]
        blocks += [
            f"[{_literal(text)}](<{renderer().normalizeLink(url)}>)" for text, url in _links(turn)
        ]
    return encodable("\n\n".join(blocks) + "\n")


def page(title: str, turns: Sequence[TurnState]) -> str:
    body = "\n".join(_html(turn, None) for turn in turns)
    heading = html.escape(encodable(f"Conversation with {title}"))
    return _PAGE.format(title=heading, style=_STYLE, turns=body)


def excerpt(
    turns: Sequence[TurnState], cache: dict[int, tuple[TurnState, str]] | None = None
) -> str:
    """The latest turns, with long results cut: small enough for a notebook's output."""
    cache = {} if cache is None else cache
    shown: list[str] = []
    room = _EXCERPT_CHARS
    for turn in reversed(turns):
        if room <= 0:
            break
        if turn.index not in cache or cache[turn.index][0] is not turn:
            cache[turn.index] = turn, _html(turn, _EXCERPT_RESULT_CHARS)
        shown.append(cache[turn.index][1])
        room -= len(shown[-1])
    if left_out := len(turns) - len(shown):
        shown.append(f"<p><em>{left_out} earlier turns are not shown.</em></p>")
    body = "\n".join(reversed(shown)) or "<p><em>No turns yet.</em></p>"
    # The last two classes stop JupyterLab's MathJax from reading two prices as a formula.
    return f'<div class="agentwidget-turns tex2jax_ignore mathjax_ignore">{_STYLE}{body}</div>'


def _markdown_parts(turn: TurnState) -> Iterator[str]:
    for part in turn.parts:
        if isinstance(part, Call):
            yield f"**{_literal(_call_title(part, turn))}**"
            for label, text in _call_data(part).items():
                yield from (f"{label}:", fenced(text))
            if query := QueryResult.within(part.output):
                yield from _markdown_table(query)
        elif isinstance(part, Artifact):
            yield _literal(part.file.name)
        elif part.kind == "reasoning":
            yield from ("**Reasoning**", fenced(part.text, "text"))
        else:
            yield from [f"**{_literal(part.agent)}**"] if part.agent else []
            yield from [_inert(part.text)] if part.text else []


def _html(turn: TurnState, longest: int | None) -> str:
    blocks = []
    if turn.prompt:
        prompt = html.escape(_cut(turn.prompt, longest and _EXCERPT_CHARS))
        blocks.append(f'<div dir="auto" class="prompt-text"><b>You:</b> {prompt}</div>')
    speaker = None
    for part in turn.parts:
        if part.agent and part.agent != speaker:
            speaker = part.agent
            blocks.append(f"<p><b>{html.escape(speaker)}</b></p>")
        if isinstance(part, Call):
            title, data = _call_title(part, turn), _call_data(part)
            blocks.append(_details(title, data, longest, is_open=part.approval is not None))
            if query := QueryResult.within(part.output):
                blocks.append(_html_table(query, longest))
        elif isinstance(part, Artifact):
            blocks.append(f"<p>{html.escape(part.file.name)}</p>")
        elif part.kind == "reasoning":
            blocks.append(_details("Reasoning", {"": part.text}, longest))
        else:
            text = _cut(part.text, longest and _EXCERPT_CHARS)
            blocks.append(f'<div dir="auto">{rendered(text, is_output=bool(longest))}</div>')
    blocks += [f"<p><em>{html.escape(note)}</em></p>" for note in _notes(turn)]
    blocks += [
        f'<p><a href="{html.escape(url)}" rel="noreferrer">{html.escape(text)}</a></p>'
        for text, url in _links(turn)
    ]
    return encodable("\n".join(blocks))


def _details(
    title: str, data: dict[str, str], longest: int | None, *, is_open: bool = False
) -> str:
    inside = "".join(
        f"<small>{label}</small><pre>{html.escape(_cut(text, longest))}</pre>"
        for label, text in data.items()
    )
    return f"<details{' open' * is_open}><summary>{html.escape(title)}</summary>{inside}</details>"


def _call_title(call: Call, turn: TurnState) -> str:
    state = call_state(call, turn)
    name = call.description if call.is_question and call.description else call.name
    return " · ".join(filter(None, [revealed(name), _STATES.get(state, state), verdict(call)]))


def _call_data(call: Call) -> dict[str, str]:
    data = {}
    arguments, is_query = call.arguments, QueryResult.within(call.output) is not None
    if is_query and isinstance(arguments, dict) and isinstance(arguments.get("sql"), str):
        arguments = dict(arguments)
        data["SQL"] = revealed(arguments.pop("sql"))
    if arguments != {}:
        data["Arguments"] = revealed(as_text(arguments, indent=2))
    if not is_query and (result := call.output if call.returned else said(call)) is not None:
        data["Result" if call.returned else "Message"] = as_text(result, indent=2)
    return data


def _markdown_table(query: QueryResult) -> Iterator[str]:
    names, *rows = ([_literal(_cell(v)) for v in row] for row in (query.columns, *query.rows))
    yield "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), *rows))
    yield from [f"*{query.shortfall}*"] if query.shortfall else []


def _html_table(query: QueryResult, longest: int | None) -> str:
    def line(tag: str, row: list[Any]) -> str:
        cells = (html.escape(_cut(_cell(value), longest)) for value in row)
        return f"<tr>{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells)}</tr>"

    rows = query.rows[: longest and _EXCERPT_ROWS]
    left = len(query.rows) - len(rows)
    notes = [left and f"{left:,} more rows are not shown.", query.shortfall]
    table = "".join([line("th", query.columns), *(line("td", row) for row in rows)])
    below = "".join(f"<p><em>{note}</em></p>" for note in notes if note)
    return f"<div><table>{table}</table></div>{below}"


def _cell(value: Any) -> str:
    return "" if value is None else as_text(value)


def _notes(turn: TurnState) -> list[str]:
    sources = (f"Source: {cited.title}" for cited in turn.citations if not is_safe(cited.url))
    replaced = "A later turn replaced this one." if turn.superseded else None
    return [note for note in (turn.error, turn.notice, *sources, replaced) if note]


def _links(turn: TurnState) -> list[tuple[str, str]]:
    links = [(f"Source: {cited.title}", cited.url) for cited in turn.citations]
    links += [("Trace", run.trace.url) for run in turn.runs if run.trace]
    return [(text, url) for text, url in links if url and is_safe(url)]


def _cut(text: str, longest: int | None) -> str:
    if longest is None or len(text) <= longest:
        return text
    return f"{text[:longest]}\n… {len(text) - longest:,} more characters"


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&#|~!$])", r"\\\1", " ".join(text.split()))


def _inert(text: str) -> str:
    """An answer as Markdown that no viewer turns into a request or a script.

    Escaping would need every viewer to agree on where code begins, so an answer with HTML, an
    image, an odd link or an open fence is shown as source instead.
    """
    from markdown_it import MarkdownIt

    lenient = MarkdownIt("js-default", {"html": True})
    lenient.validateLink = lambda url: True  # type: ignore[method-assign]
    env: dict[str, Any] = {}
    blocks = lenient.parse(f"{text}\n\nend", env)
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    links = [str(token.attrs["href"]) for token in tokens if token.type == "link_open"]
    is_active = any(token.type in ("html_block", "html_inline", "image") for token in tokens)
    has_odd_link = env.get("references") or not all(map(is_safe, links))
    return (
        fenced(text, "markdown")
        if is_active or has_odd_link or blocks[-1].type == "fence"
        else text
    )
