"""Formulas as MathML, which a browser draws with no script, and the font that they need."""

from __future__ import annotations

import base64
import functools
import html
import json
import re
import subprocess
import sys
from pathlib import Path

_FONT = Path(__file__).parent.parent / "static" / "math.woff2"
_CONVERTER = Path(__file__).with_name("tex_converter.py")
_SOURCE = re.compile(r'<code class="formula(?: display)?">([^<]*)</code>')
_MOST_PROCESSES = 4
_TIMEOUT_SECONDS = 20
_STYLE = """<style>
/* STIX Two Math: Copyright 2001-2021 The STIX Fonts Project Authors. SIL Open Font License 1.1,
   at https://openfontlicense.org */
@font-face { font-family: agentwidget-math; src: url(data:font/woff2;base64,%s) }
math { font: 1.1em agentwidget-math, math; direction: ltr; overflow-wrap: normal }
math[display=block] { overflow: auto hidden; margin: .5em 0; padding: .2em 0 }
mtd { padding: .25em .4em }
menclose.box { padding: .2em; border: 1px solid }
menclose[class$=strike] {
  background: linear-gradient(to top left, #0000 47%%, currentColor, #0000 53%%) }
</style>"""


def as_source(source: str, *, is_display: bool) -> str:
    """A formula as it was written, with its delimiters."""
    return f'<code class="formula{" display" * is_display}">{html.escape(source)}</code>'


def with_mathml(body: str) -> str:
    """The HTML with each formula drawn. One that cannot be drawn stays as its source."""
    sources = list(dict.fromkeys(_SOURCE.findall(body)))
    drawn = dict(zip(sources, _converted(sources), strict=False))

    def formula(found: re.Match[str]) -> str:
        if not (mathml := drawn.get(found[1])):
            return found[0]
        # Chromium draws no enclosure, so the style does, in every browser.
        mathml = mathml.replace("<menclose notation=", '<menclose notation="" class=')
        return mathml.replace("<math", f'<math alttext="{found[1]}"', 1)

    return _SOURCE.sub(formula, body)


@functools.cache
def math_style() -> str:
    return _STYLE % base64.b64encode(_FONT.read_bytes()).decode()


def _converted(sources: list[str]) -> list[str | None]:
    """In another process: math-core 0.9 overflows the stack on deep nesting, and takes for ever
    on thirty open brackets. The formula that ends a process is passed over.
    """
    formulas = [_tex_and_display(html.unescape(source)) for source in sources]
    results: list[str | None] = []
    for _ in range(_MOST_PROCESSES):
        if len(results) >= len(formulas):
            break
        request = json.dumps([list(map(str, sys.path)), formulas[len(results) :]]).encode()
        command = [sys.executable, "-I", "-S", str(_CONVERTER)]
        try:
            output = subprocess.run(
                command, input=request, capture_output=True, timeout=_TIMEOUT_SECONDS
            ).stdout
        except subprocess.TimeoutExpired as error:
            output = error.stdout or b""
        except OSError:
            break
        results += [*map(json.loads, output.split(b"\n")[:-1]), None]
    return results


def _tex_and_display(source: str) -> tuple[str, bool]:
    is_display = source.startswith(("$$", r"\["))
    ends = 2 if is_display or source.startswith(r"\(") else 1
    return source[ends:-ends], is_display
