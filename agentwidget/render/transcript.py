"""A conversation as Markdown, and as HTML that runs no script and makes no request.

The writers load a Markdown parser, so each is imported when it is first needed.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..conversation.file import File
from ..conversation.state import TurnState

DrawnTurns = dict[int, tuple[TurnState, list[str | File]]]
"""What `excerpt` made of each turn, which it uses again while the turn stays the same."""


def heading(title: str, target: str) -> str:
    """`title` is the widget's, if it has one."""
    return title or f"Conversation with {target}"


def markdown(title: str, turns: Sequence[TurnState]) -> str:
    from . import transcript_markdown

    return transcript_markdown.document(title, turns)


def page(title: str, turns: Sequence[TurnState]) -> str:
    from . import transcript_html

    return transcript_html.page(title, turns)


def excerpt(turns: Sequence[TurnState], cache: DrawnTurns | None = None) -> str:
    """The latest turns, with long results and large files left out: small enough for a notebook."""
    from . import transcript_html

    return transcript_html.excerpt(turns, {} if cache is None else cache)
