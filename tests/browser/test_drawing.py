"""How answers and tool results are drawn."""

from base64 import b64encode

from playwright.sync_api import expect

from .notebook import photograph, photograph_element, photograph_in_both_themes

RICH = r"""## Revenue by region

Sales grew **12%**, from $5 to $10 a unit, and $x^2$ still holds.[^note]

| Region | Orders |
|---|--:|
| EU | 1,204 |

- [x] Load the data
- [ ] Check *outliers*

```sql
SELECT region, sum(total) FROM orders -- all time
```

$$
\sum_{i=1}^n \frac{a_i}{n}
$$

[^note]: From the [ledger](https://example.com/ledger).
"""


def test_markdown_math_and_code(lab):
    chat = lab.show("AgentChat(puppet, height=640)")
    lab.python(f"puppet.end(*{RICH!r})")
    chat.ask("Report")
    answer = chat.answer
    expect(answer.get_by_role("heading")).to_have_text("Revenue by region")
    expect(answer).to_contain_text("from $5 to $10 a unit")
    expect(answer.locator("math")).to_have_count(2)
    expect(answer.get_by_role("cell", name="1,204")).to_have_css("text-align", "right")
    expect(answer.get_by_role("checkbox", checked=True)).to_have_count(1)
    expect(answer.locator("sup")).to_have_text(["1", "1"])
    expect(answer.locator(".hljs-keyword").first).to_have_text("SELECT")
    photograph(chat, "rich")
    chat.button("Copy code").click()
    expect(chat.button("Copied")).to_be_visible()
    assert lab.page.evaluate("navigator.clipboard.readText()").startswith("SELECT region")
    chat.button("Copy reply").click()
    expect(chat.button("Copied")).to_have_count(2)
    assert lab.page.evaluate("navigator.clipboard.readText()") == RICH


def test_half_written_markup_does_not_flash(lab):
    chat = lab.show("AgentChat(puppet)")
    chat.ask("Go", until="running")
    lab.python("puppet.say('A **bold wo')")
    expect(chat.answer.locator("strong")).to_have_text("bold wo")
    lab.python(r"puppet.say('rd** in ARRAY<STRUCT<id:INT>>\n\n| a | b |\n|--')")
    expect(chat.answer).to_have_text("A bold word in ARRAY<STRUCT<id:INT>>")
    photograph(chat, "streaming")
    lab.python(r"puppet.end('|--|\n| 1 | 2 |')")
    expect(chat.answer.get_by_role("cell")).to_have_text(["1", "2"])


def test_an_answer_makes_no_request_and_runs_no_script(lab):
    requests = []

    def picture(route):
        requests.append(route.request.url)
        route.fulfill(status=204)

    lab.page.route("**/leak*", picture)
    url = lab.page.url.split("/lab")[0] + "/leak.png"
    hostile = f'![chart]({url})\n\n<img src="{url}" onerror="window.ran=1">'
    hostile += "\n\n[go](javascript:window.ran=1)"
    chat = lab.show("chat = AgentChat(echo); chat")
    chat.ask(hostile)
    expect(chat.answer).to_contain_text("[go](javascript:window.ran=1)")
    expect(chat.answer).to_contain_text('onerror="window.ran=1">')
    expect(lab.page.locator("[class^=agentwidget-copy]")).to_contain_text("onerror")
    for kind, name in (("Markdown", "conversation.md"), ("HTML", "conversation.html")):
        chat.button("Export").click()
        with lab.page.expect_download() as download:
            chat.root.get_by_role("button", name=kind).click()
        download.value.save_as(lab.root / name)
        chat.button("Close").click()
    assert "```markdown\n![chart]" in (lab.root / "conversation.md").read_text()
    export = lab.page.context.new_page()
    export.route("**/leak*", picture)
    export.goto((lab.root / "conversation.html").as_uri())
    expect(export.locator("main")).to_contain_text("onerror")
    assert [page.evaluate("window.ran") for page in (lab.page, export)] == [None, None]
    assert export.locator("img, script, a[href^=javascript]").count() == 0
    export.close()
    assert requests == []
    with lab.page.expect_request(url):
        chat.root.get_by_role("button", name="chart").click()
    lab.page.unroute("**/leak*")


def test_reasoning_is_folded_and_sources_are_listed(lab):
    chat = lab.show("AgentChat(puppet)")
    cited = {"type": "url_citation", "title": "Handbook", "url": "https://example.com/h"}
    note = {"type": "response.output_text.annotation.added", "annotation": cited}
    lab.python(f"puppet.end('<think>Two and two.</think>', 'مرحبا، الجواب 4', {note})")
    chat.ask("Sum")
    expect(chat.log).not_to_contain_text("Two and two.")
    chat.root.locator("summary", has_text="Reasoning").click()
    expect(chat.log).to_contain_text("Two and two.")
    expect(chat.root.get_by_role("link", name="Handbook")).to_have_attribute("href", cited["url"])
    expect(chat.answer.locator("p")).to_have_css("direction", "rtl")
    photograph(chat, "reasoning")


def test_a_message_that_cannot_be_drawn_leaves_the_rest(lab):
    chat = lab.show("AgentChat(echo)")
    chat.ask("First")
    lab.page.evaluate(
        "() => { window.canParse = URL.canParse; URL.canParse = () => { throw Error() } }"
    )
    chat.ask("![x](https://example.com/x.png)")
    lab.page.evaluate("() => { URL.canParse = window.canParse }")
    expect(chat.turns.last).to_contain_text("could not be drawn")
    expect(chat.turns.last.locator("pre")).to_have_text("![x](https://example.com/x.png)")
    chat.ask("$\\nonsense{$ and **last**")
    expect(chat.answer).to_have_text("\\nonsense{ and last")


def test_a_reply_leaves_old_nodes_untouched(lab):
    chat = lab.show("AgentChat(puppet, history=earlier(200))")
    chat.ask("Go", until="running")
    lab.python(r"puppet.say('One.\n\nTwo.\n\nThree')")
    expect(chat.answer).to_contain_text("Three")
    chat.log.evaluate("""log => {
      window.touched = 0;
      const observer = new MutationObserver((records) => { window.touched += records.length });
      const anything = { subtree: true, childList: true, characterData: true, attributes: true };
      for (const turn of log.querySelectorAll(".turn")) {
        observer.observe(turn.nextElementSibling ? turn : turn.querySelector(".prose p"), anything);
      }
    }""")
    lab.python(r"puppet.say(*[f'\n\nParagraph {n}.' for n in range(50)])")
    expect(chat.answer).to_contain_text("Paragraph 49.")
    assert lab.page.evaluate("window.touched") == 0
    assert chat.turns.count() < 20


AT_END = "log => log.scrollHeight - log.scrollTop - log.clientHeight <= 1"
# No frame may show a group of blocks that is not laid out.
WATCH_FOR_BLANKS = """log => {
  window.blanks = 0;
  const frame = () => log.getBoundingClientRect();
  const isBlank = (group) => getComputedStyle(group).contentVisibility == "hidden"
    && group.getBoundingClientRect().bottom > frame().top;
  const look = () => { window.blanks += [...log.querySelectorAll(".passed")].some(isBlank) };
  new ResizeObserver(look).observe(log.firstElementChild);
}"""


def test_a_burst_leaves_its_end_and_a_waiting_card_in_view(lab):
    chat = lab.show("AgentChat(puppet)")
    chat.log.evaluate(WATCH_FOR_BLANKS)
    # Headings are taller than their source suggests, and links are shorter.
    links = f"[Short](https://example.com/{'x' * 400})\n\n" * 20
    text = "# Tall\n\n" * 120 + "```sql\nSELECT 1\n```\n\n" + links
    lab.python(f"puppet.end({text!r})")
    chat.ask("Go")
    expect(chat.answer.locator(".hljs-keyword")).to_have_text("SELECT")
    expect(chat.answer.locator(".skipped")).to_have_count(0)
    expect(chat.answer.get_by_role("heading")).to_have_count(120)
    assert chat.log.evaluate(AT_END) and lab.page.evaluate("window.blanks") == 0

    ask = {"type": "mcp_approval_request", "id": "a", "name": "pay", "arguments": "{}"}
    event = {"type": "response.output_item.done", "item": ask | {"server_label": "bank"}}
    lab.python(f"puppet.end({text!r}, {event!r})")
    chat.ask("Again", until="interrupted")
    expect(chat.answer.get_by_role("heading")).to_have_count(120)
    expect(chat.answer.locator(".skipped")).to_have_count(0)
    expect(chat.cards).to_be_in_viewport(ratio=1)


def test_a_turn_of_many_calls_folds_the_early_ones(lab):
    chat = lab.show("AgentChat(puppet)")
    lab.python("puppet.end('First', *[e for n in range(300) for e in used(f't{n}', {}, 'ok')])")
    chat.ask("Go")
    expect(chat.root.locator(".call")).to_have_count(100)
    expect(chat.answer).to_have_text("First")
    chat.button("Show earlier 200 calls").click()
    expect(chat.root.locator(".call")).to_have_count(300)


def test_a_results_numbers_show_as_they_were_written(lab):
    outputs = ['{"amount": 12345678901234567.89}', '[{"price": 1.10, "parts": [2.50]}]']
    items = [{"type": "function_call_output", "call_id": text, "output": text} for text in outputs]
    events = [{"type": "response.output_item.done", "item": item} for item in items]
    chat = lab.show(f"AgentChat(lambda messages: {events!r})")
    chat.ask("Go")
    for row in chat.root.locator(".call summary").all():
        row.click()
    expect(chat.log).to_contain_text('"amount": 12345678901234567.89')
    expect(chat.log.get_by_role("cell")).to_have_text(["1.10", "[2.50]"])


def test_named_characters_are_read_strictly(lab):
    chat = lab.show("AgentChat(echo)")
    chat.ask("&copy; &NotEqualTilde; &lt;b&gt; &quot;&amp;lt; &notit; &copy &nope; &#35;")
    expect(chat.answer).to_have_text('© \u2242\u0338 <b> "&lt; &notit; &copy &nope; #')


WIDE = r"""| 日付 | 地域 | 説明 | Link | Notes |
|---|---|---|---|---|
| 2027-01-07 | 東京都 | 売上は前年より大きく増加しました | https://example.com/q3 | Up<br>Sure |

Databricks هي منصة للبيانات والذكاء الاصطناعي.[^1]

1. Sum it[1][2]
  - with $x^*$, the $k$th time

$$
\int_0^1 \sqrt{\frac{x}{2}}\,dx
- \begin{pmatrix} a & b \\ c & d \end{pmatrix}
$$

[1]: https://example.com/one
[2]: https://example.com/two

[^1]: A note
    that goes on.
"""
LINES = """cell => {
  const range = new Range();
  range.selectNodeContents(cell);
  return range.getClientRects().length;
}"""
FONT = "[...document.fonts].some(f => f.family == 'agentwidget-math' && f.status == 'loaded')"


def test_the_page_and_the_export_look_alike(lab, tmp_path):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="40">'
    svg += '<rect width="90" height="40" fill="teal"/><script>window.ran = 1</script></svg>'
    image = {"type": "image", "mimeType": "image/svg+xml", "data": b64encode(svg.encode()).decode()}
    chat = lab.show("chat = AgentChat(puppet, height=760, layout={'width': '360px'}); chat")
    lab.python(f"puppet.end(*used('plot', {{}}, {[image]!r}), {WIDE!r})")
    chat.ask("Report")
    expect(chat.answer.locator("math")).to_have_count(3)
    photograph_in_both_themes(chat, "wide")
    (tmp_path / "export.html").write_text(lab.value("chat.session.to_html()"), "utf-8")
    export = lab.page.context.new_page()
    export.set_viewport_size({"width": 360, "height": 900})
    export.goto((tmp_path / "export.html").as_uri())
    for page, answer in ((lab.page, chat.answer), (export, export.locator(".answer"))):
        page.wait_for_function(f"() => {FONT}")
        cells = answer.locator("td")
        assert cells.nth(2).bounding_box()["width"] > 140
        assert [cells.nth(at).evaluate(LINES) for at in (0, 1)] == [1, 1]
        assert answer.locator(".table").evaluate("box => box.scrollWidth > box.clientWidth")
        expect(answer.locator("p", has_text="Databricks")).to_have_css("direction", "rtl")
    photograph_element(export.locator("main"), "wide-export")
    export.goto(export.locator("img").get_attribute("src"))
    assert export.evaluate("[document.documentElement.tagName, window.ran]") == ["svg", None]
    export.close()


def test_stop_leaves_no_markup_behind(lab):
    chat = lab.show("AgentChat(puppet)")
    chat.ask("Go", until="running")
    lab.python("puppet.say('It grew[^sales] and **fast')")
    expect(chat.answer).to_have_text("It grew1 and fast")
    chat.button("Stop").click()
    chat.reaches("stopped")
    expect(chat.answer).to_have_text("It grew1 and fast")
    lab.python("puppet.end()")
