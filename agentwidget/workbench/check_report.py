"""What `check` found, for a test runner, a terminal and a notebook."""

from __future__ import annotations

import html
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from msgspec import Struct

from ..render.display import revealed
from ..render.truncate import encodable
from ..session.turn import Turn
from .answer_difference import AnswerDifference

Outcome = Literal["passed", "failed", "unchecked"]

_WORDS = {"passed": "passed", "failed": "failed", "unchecked": "not checked"}
_MARKS = {"passed": "✓", "failed": "✕", "unchecked": "?"}
_LONGEST_PROMPT = 100
_LONGEST_REASON = 1_000
_LONGEST_REPR = 230
"""pytest cuts the middle out of a longer repr."""
_MOST_ROWS = 200
_MOST_PIECES = 60
_CONTEXT = 120
_DIFF = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}
_TAGS = {
    "same": "{}",
    "removed": '<del class="is-failed">{}</del>',
    "added": '<ins class="is-passed">{}</ins>',
}
_NOTHING = "no conversation was given"
# Each colour is mixed with the notebook's text colour, so that it suits light and dark alike.
_STYLE = """<style>
.agentwidget-check { max-width: 52em; border: 1px solid #8885; border-radius: 12px;
  overflow: hidden; overflow-wrap: anywhere; line-height: 1.5; text-align: start }
.agentwidget-check .is-passed { --hue: #1a9e55 }
.agentwidget-check .is-failed { --hue: #e5484d }
.agentwidget-check .is-unchecked { --hue: #d08a00 }
.agentwidget-check .verdict { padding: .7em 1em;
  background: color-mix(in srgb, var(--hue) 12%, transparent) }
.agentwidget-check details { border-top: 1px solid #8884 }
.agentwidget-check summary { padding: .5em 1em; cursor: pointer }
.agentwidget-check .result { display: flex; gap: .6em; padding: 0 1em .6em }
.agentwidget-check .result > div { min-width: 0 }
.agentwidget-check .sign { flex: none; width: 1em; font-weight: 700; text-align: center }
.agentwidget-check :is(.sign, .verdict b, del, ins) {
  color: color-mix(in srgb, var(--hue) 62%, currentColor) }
.agentwidget-check .aside { margin-inline-start: .5em; opacity: .8 }
.agentwidget-check .reason { margin-top: .3em; padding: .1em .7em; white-space: pre-wrap;
  border-inline-start: 2px solid var(--hue) }
.agentwidget-check :is(del, ins) { background: color-mix(in srgb, var(--hue) 14%, transparent) }
</style>"""


class CheckedPrompt(Struct):
    """One saved prompt, and what came of asking it again.

    Attributes:
        conversation: The file that it is from, or a name for its session.
        number: Its place among that conversation's prompts, from 1. It is 0, with no `prompt`,
            if the conversation gave none to ask.
        reasons: Why it did not pass.
        turn: The new turn, if the agent was asked.
        answer: The answer against the expected one, if its wording failed.
    """

    conversation: str
    number: int
    prompt: str
    outcome: Outcome
    reasons: list[str]
    turn: Turn | None = None
    answer: AnswerDifference | None = None


class CheckReport:
    """The result of each prompt. It is true only if there are some, and all have passed.

    >>> report = check("refund.jsonl", "demo")
    >>> [(result.prompt, result.outcome) for result in report.results]
    [('Refund order 1042', 'passed')]
    """

    def __init__(self, results: Sequence[CheckedPrompt]) -> None:
        self.results = list(results)

    @property
    def passed(self) -> bool:
        """Whether every prompt was checked, and behaves as it was saved."""
        return _worst(self.results) == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        """One line, which is all that pytest shows of a value in an assertion."""
        text, worst = _tally(self.results), _worst(self.results)
        if first := next((r for r in self.results if r.outcome == worst and r.reasons), None):
            about = f'"{_line(first.prompt, 40)}": ' if first.number else ""
            text += f". {about}{first.reasons[0]}"
        return f"<check: {_line(text, _LONGEST_REPR - 10)}>"

    def __str__(self) -> str:
        lines, groups = [], _by_conversation(self.results)
        for name, results in groups:
            lines.append(f"{_line(name, 300)}: {_tally(results)}")
            for result in results if _worst(results) != "passed" else ():
                lines.append(f"  {_WORDS[result.outcome].upper():<12}{_title(result)}".rstrip())
                lines += [f"{'':<14}{_line(reason, _LONGEST_REASON)}" for reason in result.reasons]
                if result.answer:
                    shown = (_DIFF[kind].format(text) for kind, text in _pieces(result.answer))
                    lines.append(" " * 14 + "".join(shown).replace("\n", "\n" + " " * 14))
        if len(groups) != 1:
            lines.append(f"In all: {_tally(self.results)}")
        return "\n".join(lines)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        worst, groups = _worst(self.results), _by_conversation(self.results)
        blocks = [
            f'<div class="verdict is-{worst}"><b>{_MARKS[worst]} {_WORDS[worst].capitalize()}</b> '
            f'<span class="aside">{_tally(self.results)}</span></div>'
        ]
        room = _MOST_ROWS
        for name, results in sorted(groups, key=lambda group: _worst(group[1]) == "passed"):
            if room > 0:
                blocks.append(_section(name, results, room, is_alone=len(groups) == 1))
            room -= len(results)
        if room < 0:
            blocks.append(f'<div class="result">{-room:,} more are in report.results.</div>')
        # The last two classes stop JupyterLab's MathJax from reading two prices as a formula.
        classes = "agentwidget-check tex2jax_ignore mathjax_ignore"
        return f'<div class="{classes}">{_STYLE}{"".join(blocks)}</div>'


def _worst(results: Sequence[CheckedPrompt]) -> Outcome:
    outcomes = {result.outcome for result in results}
    return "failed" if "failed" in outcomes else "passed" if outcomes == {"passed"} else "unchecked"


def _tally(results: Sequence[CheckedPrompt]) -> str:
    counts = Counter(result.outcome for result in results)
    order: tuple[Outcome, ...] = ("failed", "unchecked", "passed")
    return ", ".join(f"{counts[o]:,} {_WORDS[o]}" for o in order if counts[o]) or _NOTHING


def _by_conversation(results: Sequence[CheckedPrompt]) -> list[tuple[str, list[CheckedPrompt]]]:
    groups = itertools.groupby(results, lambda result: result.conversation)
    return [(name, list(group)) for name, group in groups]


def _title(result: CheckedPrompt) -> str:
    return f"{result.number}. {_line(result.prompt, _LONGEST_PROMPT)}" if result.number else ""


def _line(text: str, longest: int) -> str:
    """The text on one line, with nothing that a terminal would act on."""
    text = encodable(revealed(text[: longest + 1].replace("\n", " ")))
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def _pieces(answer: AnswerDifference) -> Iterator[tuple[str, str]]:
    for kind, text in answer.pieces[:_MOST_PIECES]:
        is_long = len(text) > 3 * _CONTEXT
        yield kind, revealed(f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}" if is_long else text)
    if answer.cut or len(answer.pieces) > _MOST_PIECES:
        yield "same", " …"


def _section(name: str, results: list[CheckedPrompt], room: int, *, is_alone: bool) -> str:
    is_open = is_alone or _worst(results) != "passed"
    shown = results if len(results) <= room else sorted(results, key=lambda r: not r.reasons)[:room]
    tally = "" if is_alone else f' <span class="aside">{_tally(results)}</span>'
    return (
        f"<details{' open' * is_open}><summary><b>{html.escape(_line(name, 300))}</b>{tally}"
        f"</summary>{''.join(map(_row, shown))}</details>"
    )


def _row(result: CheckedPrompt) -> str:
    reasons = [html.escape(_line(reason, _LONGEST_REASON)) for reason in result.reasons]
    if result.answer:
        pieces = _pieces(result.answer)
        reasons.append("".join(_TAGS[kind].format(html.escape(text)) for kind, text in pieces))
    outcome = result.outcome
    return (
        f'<div class="result is-{outcome}"><span class="sign" role="img" '
        f'aria-label="{_WORDS[outcome]}" title="{_WORDS[outcome]}">{_MARKS[outcome]}</span><div>'
        f'<div dir="auto">{html.escape(_title(result))}</div>'
        + "".join(f'<div class="reason" dir="auto">{reason}</div>' for reason in reasons)
        + "</div></div>"
    )
