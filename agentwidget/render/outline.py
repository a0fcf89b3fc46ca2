"""What a transcript says of a turn, in the page's order and words, whatever it is written in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..conversation.embedded_files import without_files
from ..conversation.events import Cited
from ..conversation.file import File
from ..conversation.parts import Artifact, Call, as_text
from ..conversation.query_result import QueryResult
from ..conversation.state import TurnState
from ..conversation.table import Table
from .display import call_state, revealed, said, verdict

_STATES = {"waiting": "waiting for a decision", "held": "not run yet", "unfinished": "no result"}
_DOUBTS = {"time": "matched by session and time", "session": "no certain match"}


class Speaker(NamedTuple):
    """The sub-agent whose parts follow."""

    name: str


class Answer(NamedTuple):
    """A message's Markdown. `is_cut` means that it ends before its writer meant it to."""

    text: str
    is_cut: bool


class Details(NamedTuple):
    """A call or a piece of reasoning: plain texts, by their labels."""

    title: str
    texts: dict[str, str]
    is_open: bool = False


class Sources(NamedTuple):
    """The sources of the answer, which are numbered."""

    cited: tuple[Cited, ...]


class Note(NamedTuple):
    """A sentence of ours, or an error."""

    text: str


class Traces(NamedTuple):
    """The label and address of each trace, and why they may be the wrong ones."""

    links: list[tuple[str, str]]
    doubts: list[str]


Block = Speaker | Answer | Details | Table | File | Sources | Note | Traces


def reply_blocks(turn: TurnState) -> Iterator[Block]:
    yield from _parts(turn)
    if turn.citations:
        yield Sources(turn.citations)
    running = "The agent was still working on this turn." if turn.status == "running" else None
    replaced = "A later turn replaced this one." if turn.superseded else None
    yield from map(Note, filter(None, [turn.error, turn.notice, running, replaced]))
    if (traces := _traces(turn)).links:
        yield traces


def _parts(turn: TurnState) -> Iterator[Block]:
    speaker = None
    for part in turn.parts:
        if part.agent and part.agent != speaker:
            yield Speaker(part.agent)
        speaker = part.agent
        if isinstance(part, Call):
            yield from _call(part, turn)
        elif isinstance(part, Artifact):
            yield part.file
        elif part.kind == "reasoning":
            yield Details("Reasoning", {"": part.text})
        elif part.text:
            is_broken_off = turn.status in ("stopped", "failed") and part is turn.parts[-1]
            yield Answer(part.text, is_broken_off or not part.done)


def _call(call: Call, turn: TurnState) -> Iterator[Block]:
    state = call_state(call, turn)
    name = call.description if call.is_question and call.description else call.name
    title = " · ".join(filter(None, [revealed(name), _STATES.get(state, state), verdict(call)]))
    output = without_files(call.output) if call.files else call.output
    texts, arguments, query = {}, call.arguments, QueryResult.within(output)
    if query and isinstance(arguments, dict) and isinstance(arguments.get("sql"), str):
        arguments = dict(arguments)
        texts["SQL"] = revealed(arguments.pop("sql"))
    if arguments != {}:
        texts["Arguments"] = revealed(as_text(arguments, indent=2))
    if repr(call.proposed_arguments) != repr(call.arguments):
        texts["Proposed, before the edit"] = revealed(as_text(call.proposed_arguments, indent=2))
    if not query and (result := output if call.returned else said(call)) is not None:
        texts["Result" if call.returned else "Message"] = as_text(result, indent=2)
    yield Details(title, texts, is_open=call.approval is not None)
    if query:
        yield query.table
    yield from call.files


def _traces(turn: TurnState) -> Traces:
    matches: dict[str, str] = {}
    for trace in (run.trace for run in turn.runs):
        if trace and trace.url:
            matches.pop(trace.url, None)
            matches[trace.url] = trace.match
    links = []
    for number, (url, match) in enumerate(matches.items(), 1):
        label = "Trace" if number == len(matches) else f"Run {number}"
        links.append(("Whole session" if match == "session" else label, url))
    return Traces(links, [doubt for match, doubt in _DOUBTS.items() if match in matches.values()])
