"""Short ways to look at a batch's rows, and at what an agent was asked."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

KINDS = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])


def records(table):
    if isinstance(table, pd.DataFrame):
        return table.to_dict("records")
    return table.to_dicts() if isinstance(table, pl.DataFrame) else table.to_pylist()


def column(rows, name):
    return [row[name] for row in rows]


def prompts(agent):
    """The last message of each run of a scripted MLflow agent, sorted."""
    return sorted(str(request["messages"][-1].get("content")) for request in agent.requests)


def echo(messages):
    return f"Re: {messages[-1]['content']}"
