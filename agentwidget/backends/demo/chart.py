"""Draws a bar chart as SVG."""

from __future__ import annotations

import html
from collections.abc import Sequence
from decimal import Decimal

from ...conversation.file import File

_WIDTH, _TOP, _ROW, _BAR = 440, 34, 44, 14
# They suit light and dark pages alike, since only Chromium tells a picture the page's theme.
_BLUE, _PAPER, _INK = "#4c8dff", "#1b2a4a", "#eef2fa"
_MOST_BARS = 12


def bar_chart(title: str, bars: Sequence[tuple[str, Decimal]], unit: str = "") -> File:
    """The largest few values, each with its label above its bar."""
    shown = sorted(bars, key=lambda bar: -abs(bar[1]))[:_MOST_BARS]
    if len(bars) > len(shown):
        title = f"{title} (the {len(shown)} largest of {len(bars):,})"
    low, *_, high = sorted([Decimal(0), *(value for _, value in shown)])
    scale, height = _WIDTH / (float(high - low) or 1), _TOP + _ROW * len(shown)
    shapes = [f'<text y="18" font-size="17" font-weight="600">{_escaped(title, 48)}</text>']
    for row, (label, value) in enumerate(shown):
        y, x = _TOP + _ROW * row + 14, float(min(value, Decimal(0)) - low) * scale
        bar = f'y="{y + 7}" height="{_BAR}" rx="4"'
        shapes += [
            f'<text y="{y}">{_escaped(label, 36)}</text>',
            f'<text x="{_WIDTH}" y="{y}" text-anchor="end" font-weight="600">',
            f"{unit}{value:,}</text>",
            f'<rect {bar} width="{_WIDTH}" opacity=".1"/>',
            f'<rect {bar} x="{x:.1f}" width="{float(abs(value)) * scale:.1f}" fill="{_BLUE}"/>',
        ]
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH + 32}" height="{height + 24}" '
        f'viewBox="-16 -12 {_WIDTH + 32} {height + 24}" font-family="system-ui, sans-serif" '
        f'font-size="15" fill="{_INK}">'
        f'<rect x="-16" y="-12" width="100%" height="100%" fill="{_PAPER}"/>'
        f"{''.join(shapes)}</svg>"
    )
    return File.of("chart.svg", "image/svg+xml", svg.encode())


def _escaped(text: str, longest: int) -> str:
    text = "".join(filter(str.isprintable, text))
    return html.escape(text if len(text) <= longest else f"{text[: longest - 1]}…")
