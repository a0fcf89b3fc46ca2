"""A conversation as Markdown that no viewer turns into a request or a script."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ..conversation.file import File
from ..conversation.parts import fenced
from ..conversation.state import TurnState
from ..conversation.table import Table
from ..conversation.tables import file_table
from .exported_files import described, is_picture, picture_url
from .markdown.leniency import CELL_OPENINGS
from .markdown.limits import limits
from .markdown.parser import is_safe, parser
from .markdown.patterns import LINE_BREAK
from .outline import Answer, Block, Details, Note, Sources, Speaker, Traces, reply_blocks
from .table_html import cell_text
from .truncate import encodable

_MARKUP = re.compile(r"[\\`*_\[\]<>&#|~!$]")


def document(title: str, turns: Sequence[TurnState]) -> str:
    seen: dict[str, File] = {}
    written = [f"# {_literal(title)}"]
    for turn in turns:
        if turn.prompt or turn.attachments:
            written += ["## You", *([fenced(turn.prompt, "text")] if turn.prompt else [])]
        written += [text for file in turn.attachments for text in _file(file, seen)]
        written += ["## Agent", *(text for b in reply_blocks(turn) for text in _written(b, seen))]
    written += [
        f"[{_label(file)}]: {picture_url(file)}" for file in filter(is_picture, seen.values())
    ]
    return encodable("\n\n".join(written) + "\n")


def _written(block: Block, seen: dict[str, File]) -> Iterator[str]:
    match block:
        case Speaker(name):
            yield f"**{_literal(name)}**"
        case Answer(text):
            yield text if _is_inert(text) else fenced(text, "markdown")
        case Details(title, texts):
            yield f"**{_literal(title)}**"
            for label, text in texts.items():
                yield from (f"{label}:", fenced(text)) if label else [fenced(text, "text")]
        case Table():
            yield from _table(block)
        case File():
            yield from _file(block, seen)
        case Sources(cited):
            yield "**Sources**"
            yield "\n".join(
                f"{n}. {_link(each.title, each.url)}" for n, each in enumerate(cited, 1)
            )
        case Note(text):
            yield _note(text)
        case Traces(links, doubts):
            yield " · ".join([*(_link(*each) for each in links), *doubts])


def _file(file: File, seen: dict[str, File]) -> Iterator[str]:
    """A picture refers to its bytes, which stand at the end."""
    name, is_new = _literal(described(file)), file.digest not in seen
    seen.setdefault(file.digest, file)
    if is_picture(file):
        yield f"![{_literal(file.name)}][{_label(file)}]"
    elif is_new and (table := file_table(file)):
        yield from (f"**{name}**", *_table(table))
        return
    else:
        yield f"**{name}**: {'the HTML export has it' if is_new else 'the same file as above'}."
    if file.note:
        yield _note(file.note)


def _label(file: File) -> str:
    return f"file-{file.digest[:16]}"


def _table(table: Table) -> Iterator[str]:
    def cell(value: Any) -> str:
        return "<br>".join(map(_literal, cell_text(value).splitlines()))

    names, *rows = (list(map(cell, row)) for row in (table.columns, *table.rows))
    yield "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), *rows))
    if table.shortfall:
        yield _note(table.shortfall)


def _note(text: str) -> str:
    return f"*{_literal(text)}*"


def _link(label: str, url: str | None) -> str:
    if not url or not is_safe(url):
        return _literal(label)
    return f"[{_literal(label)}](<{parser().normalizeLink(encodable(url))}>)"


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _is_inert(text: str) -> bool:
    """False for an answer with HTML, an image, an odd link or an open fence, which go as source.

    Escaping those would need every viewer to agree on where code begins.
    """
    env: dict[str, Any] = {}
    blocks = _lenient_parser().parse(f"{encodable(text)}\n\nend", env)
    if env.get("references") or blocks[-1].type in ("fence", "html_block"):
        return False
    return not any(
        _is_active(token, is_in_cell=opening.type in CELL_OPENINGS)
        for opening, block in pairwise([blocks[0], *blocks])
        for token in block.children or [block]
    )


def _is_active(token: Token, *, is_in_cell: bool) -> bool:
    if token.type == "link_open":
        return not is_safe(str(token.attrs["href"]))
    if token.type == "html_inline":
        return not (is_in_cell and LINE_BREAK.fullmatch(token.content))
    if token.type == "text":  # A viewer with fewer limits may find a link here.
        return "](" in token.content
    return token.type in ("html_block", "image")


@functools.cache
def _lenient_parser() -> MarkdownIt:
    """It finds all that some viewer might."""
    md = MarkdownIt("js-default", {"html": True}).use(limits)
    md.validateLink = lambda url: True  # type: ignore[method-assign]
    return md
