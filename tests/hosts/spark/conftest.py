from tests.batch.conftest import (  # noqa: F401
    agent,
    frame_of,
    interrupt_when,
    journal,
    spark,
    spark_handler,
    workspace,
)
