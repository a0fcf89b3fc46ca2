"""Firefox and WebKit, through WebDriver. Each sees no math font, and no host but loopback."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from fontTools.ttLib import TTFont
from selenium import webdriver
from selenium.webdriver.remote.file_detector import UselessFileDetector

from tests.standins.loopback import free_port, spawn

from .environments import PROJECT, run

_WIDTH, _HEIGHT = 1280, 1100
_TEXT_FONTS = ("Liberation Sans", "Liberation Serif", "Liberation Mono")
_SIGNS = {ord("∫"), ord("√")}
_FONT_CONFIG = """<fontconfig>
  <dir>~/.fonts</dir>
  <cachedir>~/.cache/fontconfig</cachedir>
  <alias><family>system-ui</family><prefer><family>Liberation Sans</family></prefer></alias>
  <alias><family>sans-serif</family><prefer><family>Liberation Sans</family></prefer></alias>
  <alias><family>serif</family><prefer><family>Liberation Serif</family></prefer></alias>
  <alias><family>monospace</family><prefer><family>Liberation Mono</family></prefer></alias>
</fontconfig>"""

os.environ |= {"SE_OFFLINE": "true", "SE_AVOID_STATS": "true"}


def _program(*names, source, setting=None):
    """The program that the environment variable `setting` names, or else the first one found."""
    if setting and os.environ.get(setting):
        names = [os.environ[setting]]
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        advice = f"Install {source}" + (f", or set {setting} to its path" if setting else "")
        pytest.fail(f"Cannot run {names[0]}. {advice}.", pytrace=False)
    return str(Path(path).absolute())


def _environment(home):
    """A home of the browser's own, where the only fonts are those for text."""
    fc_list = _program("fc-list", source="fontconfig")
    listed = "".join(run(fc_list, "--format=%{file}\n", family) for family in _TEXT_FONTS)
    if not listed:
        pytest.fail("Install the Liberation fonts (fonts-liberation on Debian).", pytrace=False)
    # Firefox's sandbox lets it read fonts only from the usual places.
    fonts, config = home / ".fonts", home / ".fonts.conf"
    fonts.mkdir()
    for file in listed.splitlines():
        with TTFont(file) as font:
            # Or the browser would stretch these, and hide that the widget's own font is missing.
            for table in font["cmap"].tables:
                table.cmap = {
                    code: glyph for code, glyph in table.cmap.items() if code not in _SIGNS
                }
            font.save(fonts / Path(file).name)
    config.write_text(_FONT_CONFIG)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    return inherited | {"HOME": str(home), "TMPDIR": str(home), "FONTCONFIG_FILE": str(config)}


@contextlib.contextmanager
def _drive(program, options, environment):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [program, "--host=127.0.0.1", f"--port={port}"]
    with (
        _screen() as screen,
        socket.socket() as dead,
        spawn(command, f"{url}/status", env=environment | screen),
    ):
        dead.bind(("127.0.0.1", 0))
        proxy = f"127.0.0.1:{dead.getsockname()[1]}"
        options.proxy = webdriver.Proxy(
            {"httpProxy": proxy, "sslProxy": proxy, "noProxy": ["127.0.0.1"]}
        )
        with webdriver.Remote(url, options=options, file_detector=UselessFileDetector()) as driver:
            driver.set_window_size(_WIDTH, _HEIGHT)
            yield driver


@contextlib.contextmanager
def _screen():
    """The environment variables that put a program on a new, virtual screen."""
    xvfb = _program("Xvfb", source="xvfb")
    command = [xvfb, "-displayfd", "1", "-screen", "0", f"{_WIDTH}x{_HEIGHT}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            number = server.stdout.readline().strip()
            assert number, "Xvfb did not start."
            yield {"DISPLAY": f":{number}", "GDK_BACKEND": "x11", "MOZ_ENABLE_WAYLAND": "0"}
        finally:
            server.terminate()


def firefox(home):
    options = webdriver.FirefoxOptions()
    options.binary_location = _program(
        "firefox-esr", "firefox", source="Firefox", setting="FIREFOX"
    )
    options.set_preference("browser.download.alwaysOpenPanel", False)  # It would take the focus.
    installed = str(PROJECT / ".tools/geckodriver/bin/geckodriver")
    source = "Mozilla's geckodriver (scripts/test-hosts does, if it finds micromamba)"
    program = _program("geckodriver", installed, source=source, setting="GECKODRIVER")
    return _drive(program, options, _environment(home))


def webkit(home):
    program = _program("WebKitWebDriver", source="webkit2gtk-driver", setting="WEBKIT_DRIVER")
    # Under C.UTF-8, WebKit calls its language "C", and JupyterLab does not start.
    return _drive(program, webdriver.WebKitGTKOptions(), _environment(home) | {"LC_ALL": "C"})
