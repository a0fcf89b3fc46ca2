import json
import signal

import pytest

from tests.batch.conftest import agent, interrupt_when, journal, workspace  # noqa: F401
from tests.standins.warehouse import local_spark, register_ai_query


@pytest.fixture(scope="package")
def spark():
    with local_spark() as spark:
        yield spark


@pytest.fixture(scope="package")
def spark_handler(spark):
    """What PySpark does on Ctrl+C. It installs that as it starts."""
    return signal.getsignal(signal.SIGINT)


@pytest.fixture
def frame_of(spark, workspace, agent):  # noqa: F811
    register_ai_query(spark, workspace)

    def make(questions, name="question"):
        rows = json.dumps([{"id": id, "text": text} for id, text in enumerate(questions)])
        frame = spark.sql(
            "SELECT inline(from_json(?, 'ARRAY<STRUCT<id: INT, text: STRING>>'))", [rows]
        )
        return frame.toDF("id", name)

    return make
