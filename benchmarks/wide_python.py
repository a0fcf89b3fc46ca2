"""The wide benchmark's measures from Python. Each takes a scale, and gives seconds."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from agentwidget import Compare, Session, ask_many, check, conversations
from benchmarks.wide_cases import CASES, END, PROSE, conversation, history, shop, with_table
from benchmarks.wide_fixtures import ROOT, data_folder, long_trace, traced_conversation
from tests.standins.tracking import tracking_server

Measure = Callable[[int], float]
_FIRST_SEARCH = """
import time, ipykernel.ipkernel
start = time.perf_counter()
from agentwidget import conversations
assert len(conversations("order777x")) == 1
print(time.perf_counter() - start)
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_session(name: str, scale: int) -> float:
    case = CASES[name](scale)
    with Session(case.target, **case.options) as session:
        took = seconds(lambda: session.ask(case.prompt, files=case.files))
        assert session.turns[0].text.endswith(END)
    return took


def in_batch(name: str, scale: int) -> float:
    case = CASES[name](scale)
    row = {"question": case.prompt, "files": case.files}
    per_row = None if case.files is None else {"files": "files"}

    def ask() -> None:
        rows = ask_many(case.target, [row], per_row=per_row, progress=False, **case.options)
        assert rows[0]["answer"].endswith(END), rows[0]["error"]

    return seconds(ask)


def to_pandas(scale: int) -> float:
    return seconds(with_table(scale).turns[0].artifacts[0].to_pandas)


def answer_table(scale: int) -> float:
    with Session(CASES["One table, 40 KB"](scale).target) as session:
        turn = session.ask("Go")
        return seconds(lambda: turn.tables[0].rows)


def on_conversation(work: Callable[[Session], object]) -> Measure:
    def measure(scale: int) -> float:
        session = conversation(scale)
        return seconds(lambda: work(session))

    return measure


def saved(session: Session) -> Path:
    session.save(path := ROOT / "saved.jsonl")
    return path


def load(session: Session) -> float:
    path = saved(session)
    return seconds(lambda: Session.load(path))


def load_history(scale: int) -> float:
    return load(Session("demo", history=history(scale)))


def checked(session: Session) -> None:
    assert check(session, shop, progress=False)


def rerun(session: Session) -> None:
    compare = Compare.rerun(saved(session), shop)
    assert compare.differences()["same"]
    compare.close()


def compare(scale: int) -> float:
    """The second answer lacks one token in a hundred."""
    pieces = CASES[PROSE](scale).target(None)
    fewer = [piece for at, piece in enumerate(pieces) if at % 100 != 50]
    both = Compare(lambda _: pieces, lambda _: fewer)
    took = seconds(lambda: (both.ask("Go"), both.differences()))
    both.close()
    return took


def traced_turn(scale: int) -> float:
    events = [END, {"trace_id": long_trace(scale)}]
    with Session(lambda _: events, tracking_uri=tracking_server().url) as session:
        return seconds(session.ask("Go").trace)


def from_trace(scale: int) -> float:
    id, url = traced_conversation(scale), tracking_server().url
    return seconds(lambda: Session.from_trace(id, tracking_uri=url).turns[5 * scale - 1])


def in_library(work: Callable[[], object]) -> Measure:
    def measure(scale: int) -> float:
        with mock.patch.dict(os.environ, XDG_DATA_HOME=str(data_folder(scale))):
            return seconds(work)

    return measure


def indexing(scale: int) -> float:
    for index in data_folder(scale).glob("*/*/*/index.sqlite"):
        index.unlink()
    return in_library(conversations)(scale)


def first_search(scale: int) -> float:
    environment = os.environ | {"XDG_DATA_HOME": str(data_folder(scale))}
    return float(subprocess.check_output([sys.executable, "-c", _FIRST_SEARCH], env=environment))
