"""What the exports and the notebook's copy say of a turn, and how they hold its files."""

import base64
import random
import re
import threading
from html import unescape
from urllib.parse import unquote

import pandas
import pytest
from msgspec.structs import replace

from agentwidget import AgentChat, Edit, Session
from agentwidget import events as ev
from agentwidget.conversation.file import File
from agentwidget.conversation.parts import Artifact, Call
from agentwidget.conversation.state import Run, TurnState
from agentwidget.files.attach import artifact
from agentwidget.render import transcript
from tests.files.samples import PDF, picture
from tests.widget.page import Page

PNG = picture()
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" width="20" height="10"><script>run()</script></svg>'


def turn_with(*files, index=0, **fields):
    parts = tuple(Artifact(file, None) for file in files)
    return replace(TurnState(index, (), 0, status="completed", parts=parts), **fields)


def exports(*turns):
    return transcript.page("T", turns), transcript.markdown("T", turns)


def encoded(data):
    return base64.b64encode(data).decode()


def answered(answer):
    with Session(lambda messages: answer) as session:
        session.ask("Go")
        return session


def test_an_edited_call_keeps_its_proposal():
    with Session("demo") as session:
        session.ask("Refund order 1042")
        (call,) = session.pending
        proposed = call.arguments["amount"]
        session.decide(call, Edit({"amount": 5}))
        for text in (unescape(session.to_html()), session.to_markdown()):
            after, before = text.split("Proposed, before the edit")
            assert '"amount": 5' in after and f'"amount": {proposed}' in before


def test_a_running_turn_says_so():
    release = threading.Event()

    def agent(messages):
        yield "Half **way"
        release.wait(30)

    with Page(chat := AgentChat(agent)) as page:
        page.send("Go")
        page.wait_until(lambda: page.turns and page.turns[0]["parts"])
        html, markdown = chat.session.to_html(), chat.session.to_markdown()
        release.set()
    assert "still working" in html and "still working" in markdown
    assert "<strong>way</strong>" in html


@pytest.mark.parametrize(
    ("matches", "words"),
    [
        (["id"], "Trace"),
        (["id", "time"], "Run 1 · Trace · matched by session and time"),
        (["session"], "Whole session · no certain match"),
    ],
)
def test_a_trace_is_called_what_the_page_calls_it(matches, words):
    traces = [ev.Traced("t", url=f"https://a.example/{m}", match=m) for m in matches]
    turn = turn_with(runs=tuple(Run("r", 0, (), (), trace=trace) for trace in traces))
    for text in exports(turn):
        assert words in re.sub(r"\]\(.*?\)|\[|<.*?>", "", text)


def test_sources_keep_their_order():
    cited = [("Bee", "https://b.example"), ("Memo", "dbfs:/memo"), ("Ay", "https://a.example")]
    for text in exports(turn_with(citations=tuple(ev.Cited(*each) for each in cited))):
        assert re.findall("Bee|Memo|Ay", text) == ["Bee", "Memo", "Ay"] and "dbfs" not in text


def test_the_widgets_title_heads_its_exports():
    with Page(chat := AgentChat("demo", title="Q3 <review>")) as page:
        assert "<h1>Q3 &lt;review&gt;</h1>" in page.request("export", format="html")
        chat.title = "Q4"
        assert chat.session.to_markdown().startswith("# Q4\n")


def test_a_large_export_reaches_the_page_in_pieces():
    with Page(chat := AgentChat(lambda messages: "Read.")) as page:
        chat.session.ask("Read it", files=[PDF + bytes(1_000_000)])
        assert page.request("export", format="html") == chat.session.to_html()
        assert page.longest_message < 400_000


def test_a_formula_brings_its_font_to_the_export_only():
    session = answered("$$\n\\int x \\\\\n- \\sqrt y \\tag{7}\n$$")
    html = session.to_html()
    assert all(each in html for each in ("∫", "<msqrt>", "−</mo>", "(7)", "data:font/woff2"))
    assert "@font-face" not in session._repr_html_() + answered("Plain").to_html()


@pytest.mark.parametrize(
    "tex",
    [
        r"a \dots b \implies c \pmod{2} \bullet \textcolor{red}{x}",
        r"\sum_{\substack{a \\ b}} \sgn x \mbox{ or } \text{if $x > 0$} \label{e}",
        r"\begin{split} a &= b \\[2pt] &= c \end{split}",
    ],
)
def test_the_export_draws_the_tex_that_models_write(tex):
    assert "<math " in answered(f"$${tex}$$").to_html()


def test_a_formula_that_cannot_be_drawn_is_its_source():
    odd = [r"\nope{x}", r"\def\a{{\a}}\a", "{" * 7000, "(" * 60]
    html = answered("".join(f"$$\n{tex}\n$$\n\n" for tex in [*odd, "x^2"])).to_html()
    assert all(f">$$\n{tex}\n$$</code>" in html for tex in odd) and html.count("<math ") == 1


@pytest.mark.parametrize(
    ("answer", "is_fenced"),
    [
        ("| a |\n|---|\n| x<br>y |", False),
        ("| a |\n|---|\n| x<br onload=run()>y |", True),
        ("[" * 60 + " ![[[[[[a]]]]]](https://a.example/leak)", True),
        ("[Source]: https://a.example", True),
    ],
)
def test_markdown_is_fenced_only_if_a_viewer_would_act_on_it_or_hide_it(answer, is_fenced):
    markdown = answered(answer).to_markdown()
    assert answer in markdown and ("```markdown" in markdown) == is_fenced


def test_each_files_bytes_stand_once():
    chart, report = (
        File.of("chart.png", "image/png", PNG),
        File.of("q3.pdf", "application/pdf", PDF),
    )
    output = [{"type": "image", "mimeType": "image/png", "data": encoded(PNG)}]
    call = Call("k", "c", "plot", {}, {}, output=output, returned=True, files=(chart,))
    turns = [
        turn_with(chart, report, attachments=(report, chart)),
        turn_with(index=1, parts=(call,)),
    ]
    html, markdown = exports(*turns)
    for text in (html, markdown, transcript.excerpt(turns)):
        assert text.count(encoded(PNG)) == 1 and "q3.pdf" in text
    assert f'<img src="data:image/png;base64,{encoded(PNG)}"' in html
    link = f'download="q3.pdf" href="data:application/octet-stream;base64,{encoded(PDF)}"'
    assert link in html and html.count(encoded(PDF)) == 1
    assert markdown.count("![chart.png][") == 3


def test_markup_from_an_agent_is_inert_when_it_is_opened():
    files = [
        File.of("a.svg", "image/svg+xml", SVG),
        File.of("b.HTML", "text/plain", b"<script>run()</script>"),
        File.of('"><c', "text/html", b"<img src=//a.example>"),
        File.of("d.png", 'image/png"><script>', b"<svg onload=run()>"),
    ]
    html, _ = exports(turn_with(*files))
    assert "run()" not in html and "<script" not in html
    assert re.findall('download="(.*?)"', html) == ["b.HTML.txt", "___c.txt", "d.png"]
    (source,) = re.findall('<img src="data:image/svg\\+xml,(.*?)"', html)
    inner = f'<image width="20" height="10" href="data:image/svg+xml;base64,{encoded(SVG)}"/></svg>'
    assert unquote(source).partition(">")[2] == inner


@pytest.mark.parametrize("rows", [30, 30_000])
def test_a_cut_table_says_so(rows):
    data = "id,name\n" + "".join(f"{n},<b>row {n}\n" for n in range(rows))
    turn = turn_with(File.of("t.csv", "text/csv", data.encode(), "It has 9 more rows."))
    html, markdown = exports(turn)
    for text in (html, transcript.excerpt([turn])):
        assert "<td>&lt;b&gt;row 19</td>" in text and "row 20<" not in text
        assert "rows are not shown" in text and "It has 9 more rows." in text
    assert encoded(data.encode()) in html
    assert f"row {rows - 1} |" in markdown and markdown.count("It has 9 more rows.") == 1


def test_the_notebooks_copy_stays_small_and_says_what_it_leaves_out():
    noise = [PNG + random.Random(n).randbytes(120_000) for n in range(6)]
    turns = [turn_with(File.of(f"{n}.png", "image/png", noise[n]), index=n) for n in range(6)]
    copy = transcript.excerpt(turns)
    assert len(copy) < 410_000 and encoded(noise[-1]) in copy
    assert re.findall(r"(\d)\.png \(120 KB\) is left out", copy) == list("0123")


def test_a_frames_text_stays_text_in_a_spreadsheet():
    file = artifact(pandas.DataFrame({"note": ["=1+1"], "n": [-2]}))
    (data,) = re.findall('octet-stream;base64,(.*?)"', exports(turn_with(file))[0])
    assert base64.b64decode(data).decode("utf-8-sig").splitlines() == ["note,n", "'=1+1,-2"]


def test_a_footnotes_mark_is_no_part_of_a_cells_value():
    (table,) = answered("| n |\n|---|\n| 12[^1] |\n\n[^1]: About.").turns[0].tables
    assert table.rows == [["12"]]
