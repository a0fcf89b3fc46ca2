"""An exported answer as compact markup. js/tests/outline.ts makes the same of the page's."""

import re
from html.parser import HTMLParser

from agentwidget.render.answer_html import rendered

BLOCKS = "p|[uo]l|li|h[1-6]|hr|br|blockquote|div|pre|table|thead|tbody|t[rhd]"
LAYOUT = re.compile(rf"(</?(?:{BLOCKS})\b[^>]*>)\n|\n(?=<(?:{BLOCKS})\b)")


class Outline(HTMLParser):
    def __init__(self):
        super().__init__()
        self.pieces = []
        self.formula = None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        kind = attrs.get("class") or ""
        if self.formula or kind == "table":
            return
        if kind.startswith("formula"):
            self.formula = tag
        elif tag == "input":
            self.pieces.append("☑" if "checked" in attrs else "☐")
        elif tag == "img":
            self.pieces.append(f"{{image:{attrs['alt'] or 'Image'}}}")
        elif kind == "image":
            self.formula = "image"
        else:
            is_rtl = attrs.get("dir") == "rtl"
            words = [tag, attrs.get("href"), attrs.get("start"), is_rtl and "rtl"]
            self.pieces.append(f"<{' '.join(filter(None, [*words, tag != 'code' and kind]))}>")

    def handle_endtag(self, tag):
        if self.formula:
            self.formula = None if tag == self.formula or self.formula == "image" else self.formula
        elif (tag, self.pieces[-1]) == ("div", "</table>"):
            self.pieces.append("")
        else:
            self.pieces.append(f"</{tag}>")

    def handle_data(self, data):
        drawn = {None: data, "code": self.formula == "code" and formula(data)}
        self.pieces.append(drawn.get(self.formula, f"{{image:{data}}}"))


def formula(source):
    is_display = source.startswith(("$$", r"\["))
    ends = 2 if is_display or source.startswith(r"\(") else 1
    return f"{{{'display' if is_display else 'math'}:{source[ends:-ends].strip()}}}"


def outline_of(html):
    parser = Outline()
    parser.feed(LAYOUT.sub(r"\1", html).replace("\n</code></pre>", "</code></pre>"))
    parser.close()
    return "".join(parser.pieces)


def exported(text, is_cut=False):
    return outline_of(rendered(text, is_output=False, is_cut=is_cut))
