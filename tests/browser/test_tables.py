"""Sorting, paging, copying and taking tables in JupyterLab."""

from pathlib import Path

from playwright.sync_api import expect

from .notebook import photograph_in_both_themes
from .test_look import violations


def test_a_result_stays_in_the_kernel(lab):
    chat = lab.show("table_1 = 'mine'; chat = AgentChat(puppet, height=760); chat")
    lab.python("""
        rows = [
            {"id": 2**53 + n, "customer": f"=row {n}", "zip": f"{n:05}", "total": n * 7 % 99 / 4}
            for n in range(1, 1001)
        ]
        puppet.end(*used("query", {"sql": "SELECT * FROM t"}, json.dumps(rows)), "Found them.")
    """)
    chat.ask("Query")
    chat.root.locator("summary", has_text="query").click()
    first = chat.root.get_by_role("cell").first
    expect(first).to_have_text(str(2**53 + 1))
    chat.button("Next page").click()
    expect(first).to_have_text(str(2**53 + 11))
    chat.button("Sort by id").press("Enter")
    chat.button("Sort by id").press("Enter")
    expect(first).to_have_text(str(2**53 + 1000))
    expect(chat.root.locator("th").first).to_have_attribute("aria-sort", "descending")

    with lab.page.expect_download() as download:
        chat.button("Download CSV").click()
    lines = Path(download.value.path()).read_text("utf-8-sig").splitlines()
    assert (len(lines), lines[1]) == (1001, f"{2**53 + 1000},'=row 1000,'01000,17.5")
    chat.button("Take as a DataFrame").click()
    expect(chat.root.locator(".table-variable")).to_contain_text("table_2")
    assert lab.value("(table_1, table_2.shape, table_2.zip.iloc[0])") == (
        "mine",
        (1000, 4),
        "01000",
    )
    photograph_in_both_themes(chat, "result-table")
    assert violations(lab) == []
    chat.root.get_by_role("combobox", name="Rows on a page").select_option("100")
    expect(chat.root.locator("tbody tr")).to_have_count(100)


def test_a_long_markdown_table_is_one_table(lab):
    chat = lab.show("AgentChat(puppet, height=760)")
    lab.python("""
        rows = [f"| **Order {n}** | ${n * 37 % 1201:,}.50 |\\n" for n in range(1, 1201)]
        puppet.say("Plan | Price\\n-|-:\\nPro | $1,200\\nFree | $0\\nTeam | $90\\n\\n")
        puppet.say("| Order | Total |\\n|---|--:|\\n", *rows[:900])
    """)
    chat.send("Tables")
    small, long = (chat.root.locator(".table-frame").nth(at) for at in (0, 1))
    expect(long).to_contain_text("1–100 of 900")
    lab.python("puppet.end(*rows[900:])")
    chat.reaches("completed")
    expect(chat.root.locator("table")).to_have_count(2)
    for _ in range(2):
        long.get_by_role("columnheader", name="Total").click()
    expect(long.locator("tbody tr").first).to_contain_text("$1,200.50")
    expect(long.locator("strong")).to_have_count(100)

    small.get_by_role("columnheader", name="Price").click()
    expect(small.locator("td:first-child")).to_have_text(["Free", "Team", "Pro"])
    small.get_by_role("button", name="Copy table").click()
    expect(chat.button("Copied")).to_be_visible()
    copied = lab.page.evaluate("navigator.clipboard.readText()")
    assert copied.splitlines() == ["Plan\tPrice", "Free\t$0", "Team\t$90", 'Pro\t"$1,200"']
    photograph_in_both_themes(chat, "answer-tables")
