"""Turns TeX into MathML, as a script that `formula_html` runs. It imports nothing of ours.

It reads the parent's `sys.path` and the formulas as JSON, and writes a line of JSON for each.
"""

import json
import re
import signal
import sys

_CPU_SECONDS = 0.5
# What the page's converter knows, and this one does not.
_MACROS = {
    "mbox": r"\text{#1}",
    "sgn": r"\operatorname{sgn}",
    "substack": r"\begin{subarray}{c}#1\end{subarray}",
}


def _with_math_outside(text: re.Match[str]) -> str:
    return re.sub(r"(?<!\\)\$([^$]+)\$", r"}\1\\text{", text[0])


def _mathml(tex: str, is_display: bool) -> str | None:
    from math_core import LatexError, LatexToMathML

    tex = re.sub(r"\\label\{[^{}]*\}", "", tex).replace("{split}", "{aligned}")
    tex = re.sub(r"\\text\{[^{}]*\}", _with_math_outside, tex)
    forms = [tex]
    if is_display and re.search(r"\\\\|\\tag", tex):  # TeX has these only in an environment.
        forms.insert(0, rf"\begin{{gather*}}{tex}\end{{gather*}}")
    converter = LatexToMathML(macros=_MACROS, allow_unreliable_rendering=True, fancy_error=False)
    for form in forms:
        try:
            return converter.convert_with_local_state(form, displaystyle=is_display)
        except LatexError:
            continue
    return None


if __name__ == "__main__":
    sys.path[:], formulas = json.load(sys.stdin)
    for formula in formulas:
        if sys.platform != "win32":  # The signal ends the process, even within native code.
            signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
        print(json.dumps(_mathml(*formula)), flush=True)
