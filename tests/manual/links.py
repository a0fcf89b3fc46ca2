"""Follows the manual's links to files and headings, as GitHub does."""

import json
import re


def local_links(page):
    prose = re.sub(r"`[^`]*`", "", _markdown(page))
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose)


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / (path or page.name)
    return target.exists() and (not anchor or anchor in _anchors(target))


def _anchors(page):
    headings = re.findall(r"^#+ (.+)", _markdown(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def _markdown(page):
    """Its text, or that of a notebook's Markdown cells, without the blocks of code."""
    text = page.read_text()
    if page.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        text = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)
