"""Themes, sizes, presenting and accessibility."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.standins.genie import SAMPLES, FakeGenie
from tests.standins.workspace import FakeWorkspace

from .notebook import photograph, photograph_in_both_themes
from .test_drawing import RICH

AXE = Path(__file__).parents[2] / "js/node_modules/axe-core/axe.min.js"
DOCTOR = ".agentwidget-doctor"
IN_BOTH_THEMES = """async (selector) => {
  const { violations } = await axe.run(selector);
  const apps = [...document.querySelectorAll(selector)].flatMap(
    (host) => host.shadowRoot?.querySelector(".app") ?? [],
  );
  const flip = () => {
    for (const { dataset } of apps) dataset.theme = dataset.theme === "dark" ? "light" : "dark";
  };
  const runOnly = ["color-contrast", "link-in-text-block"];
  flip();
  const other = await axe.run(selector, { runOnly }).finally(flip);
  return [...violations, ...other.violations];
}"""


def violations(lab, selector=".agentwidget"):
    """What axe-core finds. A theme changes only colours, so only they are checked in the other."""
    if not lab.page.evaluate("'axe' in window"):
        lab.page.add_script_tag(path=AXE)
        # JupyterLab's body has no height, so axe-core would take all text to be hidden.
        lab.page.add_style_tag(content="body { height: 100vh }")
    return [
        (rule["id"], node["html"], node["failureSummary"])
        for rule in lab.page.evaluate(IN_BOTH_THEMES, selector)
        for node in rule["nodes"]
    ]


def assert_accessible(lab, chat, shown):
    """Once an element that the selector matches has come into view."""
    expect(chat.root.locator(shown).first).to_be_in_viewport()
    assert violations(lab) == []


def test_axe_sees_faint_text_in_the_other_theme(lab):
    chat = lab.show("AgentChat('demo')")
    expect(chat.root).to_contain_text("Scripted")
    chat.root.locator(".kind").evaluate("kind => { kind.style.color = 'black' }")
    assert [rule for rule, *_ in violations(lab)] == ["color-contrast"]


def test_axe_finds_nothing_in_a_turn(lab):
    history = [{"role": "assistant", "content": RICH}]
    chat = lab.show(f"AgentChat('demo', height=820, history={history!r})")
    expect(chat.root.locator("math")).to_have_count(2)
    assert violations(lab) == []
    chat.ask("Refund order 1042", until="interrupted")
    chat.root.locator("summary", has_text="lookup_order").click()
    expect(chat.root.get_by_role("status")).to_have_text("The agent waits for your decision.")
    assert violations(lab) == []
    chat.button("Edit").click()
    chat.cards.get_by_role("textbox", name="amount").fill("x")
    assert violations(lab) == []
    chat.cards.get_by_role("textbox", name="amount").fill("5")
    chat.cards.get_by_role("checkbox").check()
    chat.button("Approve").click()
    expect(chat.root.get_by_role("status")).to_have_text("The reply is finished.")
    for opener, shown in (
        ("Timeline", ".span"),
        ("Inspect", ".events"),
        ("Comment or correct", ".panel.form"),
        ("Settings", ".sheet form"),
    ):
        chat.button(opener).last.click()
        assert_accessible(lab, chat, shown)
        photograph_in_both_themes(chat, opener.split()[0].lower())


def test_axe_finds_nothing_in_the_lists_of_agents_and_conversations(lab):
    """With its neighbours, this covers the panels whose own tests do not run axe-core."""
    with FakeWorkspace() as workspace:
        workspace.add_app("billing", compute="STOPPED", description="Sends invoices")
        FakeGenie(workspace)
        source = (
            "from databricks.sdk import WorkspaceClient\n"
            f"AgentChat(workspace=WorkspaceClient(**{workspace.settings('pat')}))"
        )
        chat = lab.show(source)
        options = chat.root.locator(".option")
        assert_accessible(lab, chat, ".option:has-text('billing')")
        options.filter(has_text="Sales").click()
        chat.button(SAMPLES[0]).click()
        chat.reaches("completed")
        chat.button("Inspect").click()
        assert_accessible(lab, chat, ".panel pre")
        chat.button("New conversation").click()
        chat.button("Reopen an earlier conversation").click()
        assert_accessible(lab, chat, ".held-list .option")
        chat.button("Switch agent").click()
        chat.root.get_by_role("searchbox").fill("demo")
        assert_accessible(lab, chat, ".listed[aria-current]")
        chat.root.get_by_role("searchbox").press("Enter")
        chat.ask("Where is order 1041?")
        chat.ask("Refund order 1042", until="interrupted")
        chat.button("Fork").last.click()
        assert_accessible(lab, chat, ".origin")
        chat.button("Use another agent").click()
        assert_accessible(lab, chat, ".listed:has-text('billing')")
        chat.button("Conversations").click()
        chat.root.get_by_role("searchbox").fill("order")
        assert_accessible(lab, chat, ".conversations mark")
        chat.button("Rename").first.click()
        chat.button("Delete").first.click()
        assert_accessible(lab, chat, ".changing .danger")


def test_axe_finds_nothing_around_a_prompt(lab):
    chat = lab.show("chat = AgentChat(puppet, height=820); chat")
    lab.python("""
        import pandas
        cited = {"type": "url_citation", "title": "Handbook", "url": "https://example.com/h"}
        note = {"type": "response.output_text.annotation.added", "annotation": cited}
        puppet.end("<think>One and two.</think>", "Three", note)
        chat.ask("Sum", files=[pandas.DataFrame({"id": [1, 2]})])
    """)
    chat.root.locator("summary", has_text="Reasoning").click()
    chat.button("Revise prompt").click()
    assert_accessible(lab, chat, ".chip")
    chat.log.get_by_role("button", name="Enlarge").first.click()
    assert_accessible(lab, chat, "dialog .table-actions")
    lab.clear()
    assert_accessible(lab, lab.show("AgentChat(puppet)"), ".last")


def test_it_follows_the_hosts_theme(lab):
    lab.run("agentwidget.doctor('demo')")
    expect(lab.page.locator(DOCTOR)).to_contain_text("All checks passed")
    assert violations(lab, DOCTOR) == []
    chat = lab.show("AgentChat('demo')")
    chat.ask("Refund order 1042", until="interrupted")
    try:
        lab.use_theme("Dark")
        expect(chat.root.locator(".app")).to_have_attribute("data-theme", "dark")
        photograph(chat, "dark")
        assert violations(lab, DOCTOR) == []
    finally:
        lab.use_theme("Light")
    expect(chat.root.locator(".app")).to_have_attribute("data-theme", "light")


def test_it_fits_360_pixels_in_a_layout_and_reports_its_status(lab):
    chat = lab.show("""
        import ipywidgets as w
        chat = AgentChat("demo", placeholder="Try me", suggestions=["Refund order 1042"])
        label = w.Label()
        w.dlink((chat, "status"), (label, "value"))
        w.VBox([chat, label], layout={"width": "360px"})
    """)
    expect(chat.box).to_have_attribute("placeholder", "Try me")
    expect(chat.root.locator(".suggestions button")).to_have_text(["Refund order 1042"])
    chat.button("Refund order 1042").click()
    expect(lab.page.locator(".widget-vbox > .widget-label")).to_have_text("interrupted")
    frame = chat.root.bounding_box()
    assert 350 <= frame["width"] <= 360
    for button in chat.root.get_by_role("button").all():
        box = button.bounding_box()
        assert frame["x"] <= box["x"] <= box["x"] + box["width"] <= frame["x"] + frame["width"]
    photograph(chat, "narrow")
    lab.python("chat.title, chat.height = 'Renamed', 300")
    expect(chat.root).to_contain_text("Renamed")
    expect(chat.root.locator(".app")).to_have_css("height", "300px")


def test_presenting_enlarges_the_type_and_hides_debugging(lab):
    chat = lab.show("AgentChat('demo')")
    chat.ask("Refund order 1042", until="interrupted")
    chat.button("Present").click()
    expect(chat.button("Inspect")).to_be_hidden()
    assert chat.root.locator(".app").bounding_box()["width"] == lab.page.evaluate("innerWidth")
    assert chat.box.evaluate("box => parseFloat(getComputedStyle(box).fontSize)") > 18
    assert violations(lab) == []
    photograph(chat, "presenting")
    chat.button("Leave full screen").click()
    expect(chat.button("Inspect")).to_be_visible()


def test_reduced_motion_stops_the_spinner(lab):
    chat = lab.show("AgentChat(puppet)")
    chat.ask("Go", until="running")
    expect(chat.root.locator(".icon-spinner")).to_have_css("animation-name", "turn")
    lab.page.emulate_media(reduced_motion="reduce")
    expect(chat.root.locator(".icon-spinner")).to_have_css("animation-name", "none")
    lab.page.emulate_media(reduced_motion="no-preference")


def test_a_frame_with_no_storage_clipboard_or_full_screen(lab):
    """The committed bundle in a sandboxed frame, on the state of a real widget."""
    chat = lab.show("chat = AgentChat('demo'); chat.ask('Where is order 1041?'); chat")
    chat.reaches("completed")
    state = lab.value("{k: v for k, v in chat.get_state().items() if k != 'layout'}")
    page = lab.page.context.new_page()
    page.set_content('<iframe sandbox="allow-scripts" width=700 height=600 srcdoc="">')
    frame = page.frames[1]
    frame.evaluate(
        """async (state) => {
          const url = URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" }));
          const widget = (await import(url)).default();
          const model = { get: (name) => state[name], on() {}, send() {} };
          await widget.initialize({ model });
          widget.render({ model, el: document.body });
        }""",
        state,
    )
    expect(frame.locator(".prose")).to_contain_text("Mateo Rossi")
    frame.get_by_role("button", name="Copy reply").click()
    expect(frame.get_by_role("button", name="Copied")).to_be_visible()
    frame.get_by_role("button", name="Present").click()
    expect(frame.locator(".app:popover-open")).to_be_visible()
    page.keyboard.press("Escape")
    expect(frame.get_by_role("button", name="Present")).to_be_visible()
    page.close()


def test_two_widgets_share_a_row(lab):
    lab.show("""
        import ipywidgets
        ipywidgets.HBox([AgentChat("demo", height=400), AgentChat("demo", height=400)])
    """)
    left, right = (lab.chat(number).root.bounding_box() for number in range(2))
    assert 350 < left["width"] == pytest.approx(right["width"], abs=1)
    assert right["x"] + right["width"] < lab.page.viewport_size["width"]
    lab.chat().ask("Refund order 1042 and 1044", until="interrupted")
    expect(lab.chat().button("More below")).to_be_visible()
    photograph(lab.chat(), "in-a-row")
