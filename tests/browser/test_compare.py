"""Compare's verdict, columns and sheets, and the report of a check."""

import pytest
from playwright.sync_api import expect

from .notebook import button, photograph_element, photograph_in_both_themes
from .test_look import violations

AGENTS = """
    from agentwidget import Session, check
    def agent(messages, context):
        if (prompt := messages[-1]["content"]) == "fail":
            raise RuntimeError("The database is down")
        is_new = context.custom_inputs["version"] == 2
        return "Sales are up 5%." if is_new and "sales" in prompt else "Sales are up 5 %."
    old, new = (Session(agent, custom_inputs={"version": n}) for n in (1, 2))
"""


def test_the_space_before_a_changed_word_is_not_marked(lab):
    chat = lab.show("compare = Compare(lambda m: 'It is up now', lambda m: 'It is down'); compare")
    lab.python("compare.ask('Sales?')")
    chat.root.locator(".differences summary").click()
    words = chat.root.locator(".words")
    expect(words.locator("ins")).to_have_count(1)
    assert words.inner_html() == "It is <del>up now</del><ins>down</ins>"
    photograph_in_both_themes(chat, "compare-words")


def test_the_verdict_the_sheets_and_a_narrow_width(lab):
    lab.python(AGENTS)
    chat = lab.show("compare = Compare(old, new, height=620); compare")
    columns, differences = chat.root.locator(".column"), chat.root.locator(".differences")
    expect(columns.locator(".column-title .badge")).to_have_text(["version=1", "version=2"])
    lab.python("compare.ask('How are sales?'); compare.ask('Sure?')")
    expect(differences).to_contain_text("1 of 2 prompts differs: no. 1.")
    expect(differences.locator(".icon-check")).to_have_count(0)
    differences.locator("summary").click()
    expect(differences.locator(".words del")).to_have_text(" %")
    expect(differences.get_by_role("option")).to_have_text(
        ["1. Differs: How are sales?", "2. Same: Sure?"]
    )
    assert violations(lab) == []
    photograph_in_both_themes(chat, "compare-verdict")
    chat.send("fail")
    expect(differences.get_by_role("alert")).to_contain_text(["version=1", "version=2"])
    photograph_in_both_themes(chat, "compare-failed")

    chat.button("New conversation").click()
    expect(chat.turns).to_have_count(0)
    chat.button("Conversations").click()
    chat.root.get_by_role("button", name="How are sales?").click()
    expect(chat.turns).to_have_count(6)

    chat.button("Export").click()
    chat.root.get_by_label("Column to export").select_option(label="agent (version=2)")
    with lab.page.expect_download(lambda file: file.suggested_filename.endswith(".py")) as test:
        chat.root.get_by_role("button", name="As a test").click()
    expect(chat.root.locator(".exported")).to_contain_text("{'version': 2}")
    with lab.page.expect_download(lambda file: file.suggested_filename.endswith(".jsonl")) as saved:
        chat.root.locator(".downloads button").last.click()
    assert saved.value.suggested_filename in test.value.path().read_text()
    assert "How are sales?" in saved.value.path().read_text()
    assert violations(lab) == []
    photograph_in_both_themes(chat, "export-test")

    lab.python("compare.layout.width = '360px'")
    expect(chat.root.locator(".columns")).to_have_css("flex-direction", "column")
    photograph_in_both_themes(chat, "export-test-narrow")
    chat.button("Close").click()
    first, second = (columns.nth(at).bounding_box() for at in range(2))
    assert first["x"] == second["x"] and second["y"] == pytest.approx(first["y"] + first["height"])
    photograph_in_both_themes(chat, "compare-narrow")


def test_a_report_draws_itself_on_light_and_dark(lab):
    lab.python(AGENTS)
    lab.run("""
        for prompt in ("Are <b>sales</b> up by $5 or $6?", "Sure?"):
            old.ask(prompt)
        refund = Session("demo")
        refund.ask("Refund order 1042")
        check([old, refund, Session("demo")], new, wording="exact", progress=False)
    """)
    report = lab.page.locator(".agentwidget-check")
    expect(report).to_contain_text("1. Are <b>sales</b> up by $5 or $6?")
    expect(report.locator(".verdict")).to_contain_text("2 failed, 1 not checked, 1 passed")
    for theme in ("Dark", "Light"):
        lab.use_theme(theme)
        assert violations(lab, ".agentwidget-check") == []
        photograph_element(report, f"check-{theme.lower()}")


def test_stacked_columns_show_a_cards_arguments_with_its_buttons(lab):
    chat = lab.show("Compare('demo', 'demo', layout={'width': '360px'})")
    chat.send("Refund order 1042")
    expect(chat.cards).to_have_count(2)
    for card in (chat.cards.last, chat.cards.first):
        button(card, "Approve").focus()
        expect(button(card, "Approve")).to_be_in_viewport(ratio=0.99)
        expect(card.locator(".fields")).to_be_in_viewport(ratio=0.99)
    photograph_in_both_themes(chat, "compare-narrow-cards")
