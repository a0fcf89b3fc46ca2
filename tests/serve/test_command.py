"""What `agentwidget serve` settles before its server starts."""

import socket

import pytest

from agentwidget.cli.main import main
from agentwidget.cli.serve.site import Site
from tests.standins.loopback import free_port

from .running import APP


@pytest.fixture
def refusal(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def refusal(*arguments):
        try:
            status = main(["serve", "--host=127.0.0.1", "--port=0", *arguments])
        except SystemExit as exit:
            status = exit.code
        printed = capsys.readouterr()
        assert status in (1, 2) and printed.out == ""
        return printed.err

    return refusal


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["not a target"], "is not a target"),
        (["missing.jsonl"], "missing.jsonl"),
        (["apps/shop"], "Not signed in"),
        (["https://shop.cloud.databricks.com/genie/rooms/a/chats/b"], "every visitor would share"),
        (["demo", "--speed=2"], "for a saved conversation"),
        (["saved.jsonl", "--model=other"], "Leave out --model"),
        (["demo", "--mode=fast"], "--mode"),
        (["demo", "--max-visitors=0"], "1 or more"),
        (["demo", "--idle-minutes=nan"], "above 0"),
        (["demo", "--port=99999"], "Cannot listen"),
    ],
)
def test_bad_input_is_reported_at_once(refusal, arguments, words):
    assert words in refusal(*arguments)


def test_a_taken_port_is_reported(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("demo", f"--port={taken.getsockname()[1]}")


def test_a_short_token_is_refused(refusal, monkeypatch):
    monkeypatch.setenv("AGENTWIDGET_TOKEN", "1234")
    assert "could be guessed" in refusal("demo")


def test_only_loopback_goes_without_a_token():
    assert (Site.of(None, 0).host, Site.of(None, 0).token) == ("127.0.0.1", "")
    everywhere = Site.of("0.0.0.0", 0)
    assert len(everywhere.token) >= 32 and everywhere.link.endswith(everywhere.token)


def test_an_app_gives_the_port_and_signs_visitors_in(refusal, monkeypatch):
    port = free_port()
    for name, value in (APP | {"DATABRICKS_APP_PORT": str(port)}).items():
        monkeypatch.setenv(name, value)
    site = Site.of(None, None)
    assert (site.host, site.port, site.token) == ("0.0.0.0", port, "")
    assert "Leave out --profile" in refusal("demo", "--profile=mine")
