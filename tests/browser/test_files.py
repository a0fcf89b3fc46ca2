"""Attaching files in the page, and the pictures and files that come back."""

import base64
import os
from pathlib import Path

from playwright.sync_api import expect

from tests.files import studio
from tests.files.samples import PDF, picture

from .notebook import photograph_in_both_themes
from .test_look import violations

PNG = picture(size=(320, 200))
STUDIO = Path(studio.__file__).read_text()
HAND_OVER = """(target, [type, name, text]) => {
  const data = new DataTransfer();
  data.items.add(new File([Uint8Array.from(atob(text), (char) => char.charCodeAt(0))], name));
  const init = { bubbles: true, cancelable: true, composed: true };
  target.dispatchEvent(type === "paste"
    ? new ClipboardEvent(type, { ...init, clipboardData: data })
    : new DragEvent(type, { ...init, dataTransfer: data }));
}"""


def show_studio(lab, source):
    lab.python(STUDIO + "studio = Studio()")
    return lab.show(source)


def choose(chat, files):
    with chat.root.page.expect_file_chooser() as chooser:
        chat.button("Attach files").click()
    chooser.value.set_files([{"name": n, "mimeType": "", "buffer": b} for n, b in files.items()])


def hand_over(chat, event, name, data):
    chat.box.evaluate(HAND_OVER, [event, name, base64.b64encode(data).decode()])


def is_drawn(image):
    expect(image).to_have_js_property("complete", True)
    return image.evaluate("image => image.naturalWidth > 0")


def downloaded(chat, name):
    with chat.root.page.expect_download() as download:
        chat.button(f"Download {name}").first.click()
    assert download.value.suggested_filename == name
    return download.value.path().read_bytes()


def test_files_and_variables_are_attached_previewed_sent_and_revised(lab):
    chat = show_studio(
        lab,
        """
        import pandas
        orders = pandas.DataFrame({"id": range(30_000), "status": "shipped"})
        orders_late = orders.head(2)
        chat = AgentChat(studio.target)
        lost = []

        def passes(message):
            is_piece = len(message.get("content", {}).get("text", "")) > 100_000
            return not (is_piece and len(lost) < 2 and not lost.append(1))

        tap(chat, passes)
        chat
        """,
    )
    tray = chat.root.get_by_role("list", name="Attachments").get_by_role("listitem")
    options = chat.root.get_by_role("option")
    report = PDF + os.urandom(1_600_000)
    choose(chat, {"report.pdf": report, "wrong.png": b"<html>"})
    expect(chat.root.get_by_role("alert")).to_contain_text("wrong.png is not a PNG image")
    hand_over(chat, "paste", "pasted.png", PNG)
    hand_over(chat, "drop", "notes.txt", "città\r\n".encode("utf-16"))
    expect(tray.last).to_contain_text("città")
    assert is_drawn(tray.get_by_alt_text("pasted.png"))
    chat.button("Remove notes.txt").click()

    lab.page.keyboard.type("Tell kim@orders of @ord")
    expect(options).to_have_text(["orderstable", "orders_latetable"])
    assert violations(lab) == []
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        lab.page.keyboard.press(key)
    expect(chat.box).to_have_value("Tell kim@orders of @orders ")
    expect(tray.last).to_contain_text("of its 30,000 rows")
    expect(tray.last).to_contain_text("0,shipped")
    photograph_in_both_themes(chat, "attachments")
    lab.page.keyboard.press("Enter")
    expect(chat.answer).to_have_text("Got 3.")
    expect(tray).to_have_count(0)
    assert downloaded(chat, "report.pdf") == report
    assert lab.value("len(lost)") == 2
    chat.button("Enlarge orders.csv").click()
    expect(chat.root.get_by_role("dialog").get_by_role("columnheader")).to_have_count(2)
    chat.button("Close").click()

    hand_over(chat, "drop", "later.txt", b"For the next prompt")
    chat.button("Revise prompt").click()
    expect(tray).to_have_count(3)
    chat.button("Remove report.pdf").click()
    chat.ask("")
    expect(tray).to_contain_text(["later.txt"])
    assert lab.value("[[file.name for file in t.attachments] for t in chat.session.turns]") == [
        ["report.pdf", "pasted.png", "orders.csv"],
        ["pasted.png", "orders.csv"],
    ]
    assert violations(lab) == []


def test_pictures_show_in_a_busy_cell_and_an_agents_svg_does_nothing(lab):
    probe = lab.page.url.split("/lab")[0] + "/fetched-by-an-agent"
    svg = f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 100">
        <style>@import url({probe});</style><image href="{probe}"/><script>fetch("{probe}")</script>
        <circle cx="100" cy="50" r="40" fill="teal"/></svg>""".encode()
    html = f'<img src="{probe}"><script>fetch("{probe}")</script>'.encode()
    files = [("plot.png", "image/png", PNG), ("logo.svg", "image/svg+xml", svg)]
    files += [("page.html", "text/html", html), ("disguised.png", "image/png", svg)]
    asked = []
    lab.page.context.route(f"{probe}*", lambda route: (asked.append(route), route.abort()))
    chat = show_studio(lab, f"studio.give(*{files!r}); chat = AgentChat(studio.target); chat")
    busy = "import os\nchat.ask('Draw')\nwhile not os.path.exists('seen'): time.sleep(0.02)"
    lab.run(busy, wait=False)
    plot, logo = (chat.log.get_by_alt_text(name) for name in ("plot.png", "logo.svg"))
    assert is_drawn(plot) and is_drawn(logo)
    (lab.root / "seen").touch()

    for opener, shown in (("Enlarge logo.svg", "img"), ("Preview page.html", "pre")):
        chat.button(opener).press("Enter")
        expect(chat.root.get_by_role("dialog").locator(shown)).to_be_visible()
        assert violations(lab) == []
        lab.page.keyboard.press("Escape")
        expect(chat.button(opener)).to_be_focused()
    address = logo.get_attribute("src")
    with lab.page.expect_popup() as popup:
        lab.page.evaluate("address => void open(address)", address)
    popup.value.wait_for_load_state("load")
    assert popup.value.evaluate("document.querySelectorAll('image, script').length") == 1
    popup.value.close()
    assert downloaded(chat, "disguised.png") == svg
    assert asked == []
    lab.page.context.unroute(f"{probe}*")
    photograph_in_both_themes(chat, "artifacts")

    chat.button("New conversation").click()
    expect(logo).to_have_count(0)
    assert (
        lab.page.evaluate("address => fetch(address).then(() => 'kept', () => 'freed')", address)
        == "freed"
    )
