"""The widget in JupyterLab, in Firefox and in WebKit."""

from statistics import mean

import pytest
from selenium.webdriver import ActionChains, Keys

from tests.browser.hosts import jupyter, write_notebook
from tests.files.samples import picture
from tests.standins.loopback import wait_until

from .browsers import firefox, webkit
from .webdriver_lab import Lab

DEMO = "AgentChat('demo', height=700, autosave=False)"
COPY_A_PICTURE_ON_CLICK = """
const canvas = document.createElement("canvas");
canvas.getContext("2d").fillRect(0, 0, 100, 100);
const item = new ClipboardItem({ "image/png": new Promise((done) => canvas.toBlob(done)) });
const copy = () => navigator.clipboard.write([item]).then(() => { window.isCopied = true });
addEventListener("click", copy, { once: true, capture: true });
"""
CHART_BLUE = (0x4C, 0x8D, 0xFF)


@pytest.fixture(scope="module", params=[firefox, webkit])
def browser(request, tmp_path_factory):
    """A driver, and its browser's home folder."""
    home = tmp_path_factory.mktemp("home")
    with request.param(home) as driver:
        yield driver, home


@pytest.fixture(scope="module")
def shared_lab(browser, tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    write_notebook(root / "chat.ipynb", "")
    with jupyter(root) as url_of:
        yield Lab(browser[0], url_of("lab/tree/chat.ipynb"))


@pytest.fixture
def lab(shared_lab):
    yield shared_lab
    assert shared_lab.errors() == []


def colours(image):
    return {colour for _, colour in image.convert("RGB").getcolors(image.width * image.height)}


def ink(image):
    """For each row of pixels that has dark ones, their distances from the left edge."""
    grey = image.convert("L")
    rows = (
        [x for x in range(grey.width) if grey.getpixel((x, y)) < 200] for y in range(grey.height)
    )
    return [row for row in rows if row]


def is_tall_slanted_stroke(image):
    """Both signs are. A sign of text size is not, nor is the box for a missing character."""
    rows = ink(image)
    if len(rows) < max(60, 0.8 * image.height):
        return False
    quarter = len(rows) // 4
    top, bottom = (mean(map(mean, part)) for part in (rows[:quarter], rows[-quarter:]))
    return top - bottom > 5


def test_a_refund_waits_for_approval(lab):
    lab.show(DEMO)
    lab.send("Refund order 1042")
    lab.find(".turn[data-status=interrupted] .card", "refund_order")
    lab.photograph("approval")
    lab.click(".card button", "Approve")
    lab.answers("Refunded $89.00")


def test_the_demo_draws_a_chart_in_both_themes(lab):
    lab.show(DEMO)
    lab.click(".suggestions button", "Chart the orders")
    lab.answers("Sales come to")
    for theme in ("Dark", "Light"):
        lab.use_theme(theme)
        wait_until(lambda: CHART_BLUE in colours(lab.pixels(".turn img")), timeout=30)
        lab.photograph(f"chart-{theme.lower()}")


def test_an_uploaded_table_is_read_and_the_answer_is_sorted(lab, tmp_path):
    (table := tmp_path / "sales.csv").write_text("region,total\nEast,20\nWest,5\nEast,1000\n")
    lab.show(DEMO)
    lab.find("input[type=file]").send_keys(str(table))
    lab.find("[aria-label=Attachments]", "West,5")
    lab.send("What is the sum of total by region?")
    lab.answers("1,020")
    lab.find(".prose tbody tr:first-child", "East")
    lab.click(".prose th:has(.sort)", "sum")
    lab.find(".prose tbody tr:first-child", "West")
    lab.photograph("table")


def test_an_uploaded_picture_is_enlarged_and_downloaded(lab, browser, tmp_path):
    data = picture(size=(320, 200)) + bytes(2_000_000)  # It travels in several pieces.
    (photo := tmp_path / "photo.png").write_bytes(data)
    lab.show(DEMO)
    lab.find("input[type=file]").send_keys(str(photo))
    lab.draws("[aria-label=Attachments] img")
    lab.send("Look")
    lab.answers(f"{len(data):,} bytes")
    lab.click("[aria-label='Enlarge photo.png']")
    lab.draws("dialog img")
    lab.click("dialog [aria-label='Download photo.png']")
    _, home = browser
    wait_until(lambda: data in [file.read_bytes() for file in home.rglob(photo.name)], timeout=30)
    lab.type(Keys.ESCAPE)
    lab.find("[aria-label='Enlarge photo.png']:focus")


def test_a_picture_is_pasted(lab):
    lab.show(DEMO)
    lab.script(COPY_A_PICTURE_ON_CLICK)
    lab.click("[aria-label=Message]")
    lab.until("return window.isCopied")
    ActionChains(lab.driver).key_down(Keys.CONTROL).send_keys("v").key_up(Keys.CONTROL).perform()
    lab.draws("[aria-label=Attachments] img")


@pytest.mark.parametrize(
    ("formula", "sign"),
    [(r"\int", "mo"), (r"\sqrt{\phantom{\dfrac{a}{b}}}", "msqrt")],
    ids=["integral", "root"],
)
def test_a_sign_is_drawn_with_no_math_font_installed(lab, formula, sign):
    history = [{"role": "assistant", "content": rf"$$\Huge {formula}$$"}]
    lab.show(f"AgentChat('demo', theme='light', autosave=False, history={history!r})")

    def is_drawn():
        return is_tall_slanted_stroke(lab.pixels(f"math {sign}"))

    wait_until(is_drawn, timeout=30)
    lab.photograph(f"formula-{sign}")
    # The control: the browser's own fonts cannot draw it.
    lab.script("arguments[0].style.fontFamily = 'math'", lab.find("math"))
    wait_until(lambda: not is_drawn(), timeout=30)
