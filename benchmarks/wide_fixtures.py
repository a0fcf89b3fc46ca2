"""What the wide benchmark needs besides its inputs: servers, traces and kept conversations."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import random
import string
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from agentwidget import Session
from benchmarks.wide_cases import END, orders
from tests.standins import genie
from tests.standins.model import ModelServer
from tests.standins.shop_script import Step
from tests.standins.tracking import tracking_server
from tests.standins.workspace import FakeWorkspace

SCALES = (1, 10)
_SQL_TYPES = ("STRING", "BIGINT", "DOUBLE", "DECIMAL(12,2)", "DATE", "TIMESTAMP")
_folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
ROOT = Path(_folder.name)


@contextlib.contextmanager
def stand_ins() -> Iterator[None]:
    """A model and two Genie Agents, which this process and its children find by the environment."""

    def script(prompt: str, results: list[str], *_: object) -> Step:
        calls = [("lookup", {"order": number}) for number in range(int(prompt))]
        return Step([END]) if results else Step(calls=calls)

    genie.ANSWER = END
    with ModelServer() as model, FakeWorkspace() as workspace:
        model.script = script
        for scale in SCALES:
            agent, columns = genie.FakeGenie(workspace, f"Orders {scale}"), orders(3_000 * scale)
            agent.columns, agent.chunk_rows = list(zip(columns, _SQL_TYPES, strict=True)), 10_000
            rows = zip(*columns.values(), strict=True)
            agent.rows = [[None if cell is None else str(cell) for cell in row] for row in rows]
        os.environ |= workspace.env("pat") | {"WIDE_MODEL_URL": f"{model.url}/chat/completions"}
        yield


@functools.cache
def long_trace(scale: int) -> str:
    import mlflow

    with tracking_server().tracing(), mlflow.start_span("agent") as root:
        for number in range(200 * scale - 1):
            with mlflow.start_span(f"step {number}") as span:
                span.set_inputs({"order": number})
    return str(root.trace_id)


@functools.cache
def traced_conversation(scale: int) -> str:
    """The id of its last trace."""
    import mlflow

    session = {"mlflow.trace.session": uuid.uuid4().hex}
    with tracking_server().tracing():
        for number in range(5 * scale):
            with mlflow.start_span("agent") as root:
                mlflow.update_current_trace(metadata=session)
                root.set_inputs({"question": f"Where is order {number}?"})
                with mlflow.start_span("lookup", "TOOL") as span:
                    span.set_inputs({"order": number})
                    span.set_outputs({"status": "shipped"})
                root.set_outputs({"answer": END})
    return str(root.trace_id)


@functools.cache
def data_folder(scale: int) -> Path:
    """With 1,000 kept conversations of one to five streamed turns, and no index.

    Each has the word "question", and one has "order777x".
    """
    rng = random.Random(scale)
    known = ["".join(rng.choices(string.ascii_lowercase, k=2 + n % 8)) for n in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(known) + 1)))
    (folder := ROOT / f"data-{scale}/agentwidget/conversations/local").mkdir(parents=True)
    samples = []
    for number in range(50):
        with Session(
            lambda _: [f"{w} " for w in rng.choices(known, cum_weights=weights, k=60)]
        ) as session:
            for _ in range(1 + number % 5):
                session.ask("A question on ORDER")
            session.save(ROOT / "sample.jsonl")
        samples.append((ROOT / "sample.jsonl").read_text())
    for number in range(1_000 * scale):
        text = samples[number % len(samples)].replace("ORDER", f"order{number}x")
        (folder / f"{number}.jsonl").write_text(text)
    return ROOT / f"data-{scale}"
