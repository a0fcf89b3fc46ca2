"""The page and the export show the same answer. vitest holds the page to the same two files.

AGENTWIDGET_EXAMPLES makes the search for a difference longer.
"""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentwidget import Session

from .outline import exported

HERE = Path(__file__).parent
JS = HERE.parents[1] / "js"
CASES = json.loads((HERE / "cases.json").read_text("utf-8"))
PATHOLOGICAL = json.loads((HERE / "pathological.json").read_text("utf-8"))
# The two versions of linkify-it disagree on where an address ends if markup touches it.
TEXTS = [f" {text} " if "://" in text else text for rows in CASES.values() for text, _ in rows]
MARKUP = [*"$*_`[]()|\\^=-+!:<>&#~ \n", "\n\n", "$$", "**", r"\[", r"\]", r"\(", r"\)", "```\n"]
WORDS = [
    "a",
    "x",
    "5",
    "word",
    " and ",
    r"\frac",
    "重要",
    "。",
    "مرحبا",
    "é",
    "🙂",
    "&amp;",
    "<br>",
]
STARTS = ["\n- ", "\n  - ", "\n1. ", "\n> ", "\n    ", "\n# ", "[^1]", "\n[^a]: ", "[1]", "[^a]"]
PIECES = st.sampled_from(MARKUP) | st.sampled_from(WORDS + STARTS) | st.sampled_from(TEXTS)


@pytest.fixture(scope="module")
def on_the_page(tmp_path_factory):
    """The page's own parser, under Node."""
    script = tmp_path_factory.mktemp("page") / "outline.mjs"
    options = ["--bundle", "--format=esm", "--platform=node", f"--outfile={script}"]
    alias = "--alias:punycode.js=./src/markdown/hosts-as-written.ts"
    esbuild = JS / "node_modules/.bin/esbuild"
    subprocess.run([esbuild, "tests/outline-lines.ts", alias, *options], cwd=JS, check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(["node", script], **pipes) as node:

        def outline(*arguments):
            print(json.dumps(arguments), file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield outline


@pytest.mark.parametrize("topic", CASES)
def test_the_cases(topic):
    drawn = [[text, exported(text, topic == "cut")] for text, _ in CASES[topic]]
    assert drawn == CASES[topic]


@settings(
    max_examples=int(os.environ.get("AGENTWIDGET_EXAMPLES", "300")),
    derandomize="AGENTWIDGET_EXAMPLES" not in os.environ,
    deadline=None,
    database=None,
)
@given(st.lists(PIECES, max_size=12).map("".join), st.integers(1, 40), st.booleans())
def test_any_answer_is_exported_as_it_streamed(on_the_page, text, step, is_cut):
    assert exported(text, is_cut) == on_the_page(text, step, is_cut)


def seconds_to_export(answer):
    with Session(lambda messages: answer) as session:
        session.ask("Go")
        start = time.thread_time()
        assert session.to_html() and session.to_markdown()
        return time.thread_time() - start


def test_pathological_input_costs_about_what_prose_does():
    def filled(piece):
        return piece * (6_000 // len(piece))

    def is_cheap(answer, seconds):  # A try may meet a collection of garbage.
        return any(seconds_to_export(answer) < seconds for _ in range(3))

    usual = seconds_to_export(filled("Some **bold** and [a](https://a.example). "))
    slow = [piece for head, piece in PATHOLOGICAL if not is_cheap(head + filled(piece), 15 * usual)]
    assert slow == []
    assert is_cheap("[" * 200_000, 60 * usual)


@pytest.mark.parametrize("start", [">" * 300, "- " * 300, "[" * 300])
def test_deep_nesting_loses_no_word(on_the_page, start):
    text = f"{start} deep [link](https://a.example)\n\nafter"
    assert exported(text) == on_the_page(text, 1000, False)
    assert " deep <a https://a.example>link</a>" in exported(text) and "after" in exported(text)


def test_a_host_is_shown_as_it_is_written(on_the_page):
    url = "https://xn--80ak6aa92e.example"
    assert exported(url) == on_the_page(url, 1, False) == f"<p><a {url}>{url}</a></p>"
