"""The lowest release of each agent framework that the manual names passes its tests."""

import pytest

from .environments import PROJECT, cached, run

_TEST_PACKAGES = (
    *("pytest", "pytest-timeout", "pytest-xdist", "hypothesis"),
    *("fastapi", "uvicorn", "psutil", "ipykernel", "pandas", "pillow"),
)
LOWEST = {
    "langgraph": ("langgraph==1.2.0", "langchain==1.3.0", "langchain-openai==1.7.4"),
    "sdks": (
        *("openai-agents==0.20.0", "pydantic-ai-slim[openai]==1.100.0"),
        *("genai-prices==0.0.73", "openai==2.54.0"),
    ),
}
# test_langgraph_tools.py is left out: in a subgraph, 1.2.0 refuses what later releases resume.
SUITES = {
    "langgraph": ("langgraph", "langgraph_state"),
    "sdks": ("openai_agents", "pydantic_ai", "sdk_run"),
}


@pytest.mark.parametrize("name", LOWEST)
def test_the_lowest_release_of_a_framework(name):
    python = cached(name, "3.12", *LOWEST[name], *_TEST_PACKAGES).python
    files = (f"tests/frameworks/test_{suite}.py" for suite in ("behaviours", *SUITES[name]))
    chosen = " or ".join(SUITES[name])
    assert " passed" in run(python, "-m", "pytest", *files, "-k", chosen, "--tb=short", cwd=PROJECT)
