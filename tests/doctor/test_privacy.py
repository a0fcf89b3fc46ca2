"""A report is safe to paste in public, whatever a server says."""

import re

import pytest
from fastapi.responses import JSONResponse

from agentwidget import doctor
from tests.standins.loopback import serve
from tests.standins.workspace import CLIENT_SECRET, USER

from .reading import detail, failure

KEY = "k3y/of+the-user"
PRIVATE = [
    "grace.hopper@acme.example",
    "https://dbc-1a2b3c4d-5e6f.cloud.databricks.com/ml/endpoints/payroll?o=1234567890123456",
    "adb-1234567890123456.7.azuredatabricks.net",
    "mlflow.acme.internal:5000",
    "1234567890123456",
    "01ef8c5e7d2a1b3c9f4e6a8b0c2d4e6f",
    "6f1c2d3e-4b5a-4c6d-8e7f-9a0b1c2d3e4f",
    "10.20.30.40",
    "fd00:1234::5678",
    "finance.payroll.salaries",
    "`finance`.`payroll`",
    "/Workspace/Users/grace/project",
    r"C:\Users\grace\.databrickscfg",
    "'Merger plans'",
    "'Bob's Merger plans'",
    '"Merger plans"',
]
PIECES = re.compile(
    "grace|acme|1a2b3c4d|payroll|123456|01ef8c|6f1c2d3e|10.20.30|fd00|finance|Merger"
)


@pytest.fixture(scope="module")
def complaining():
    """Gives the report on a server whose answer to everything is an error with these words."""

    async def server(scope, receive, send):
        if scope["type"] == "http":
            await JSONResponse({"message": server.words}, 503)(scope, receive, send)

    def report(words, **options):
        server.words = words
        return doctor(url, **options)

    with serve(server) as url:
        yield report


def everything(report):
    return f"{report}{report._repr_html_()}{report.steps}"


def test_names_in_a_servers_words_are_hidden_and_its_cause_stays(complaining):
    report = complaining(f"The rate limit is 0 for {', '.join(PRIVATE)}. (QUOTA_EXCEEDED)")
    assert PIECES.findall(everything(report)) == []
    text = failure(report)[1]
    assert "(HTTP 503): The rate limit is 0 for <user>" in text and "QUOTA_EXCEEDED" in text


@pytest.mark.parametrize("show_names", [False, True])
def test_no_credential_is_ever_shown(complaining, monkeypatch, show_names):
    monkeypatch.setenv("ACME_API_KEY", "from-the-environment")
    tokens = ["dapi" + "0a" * 16, "eyJhbGciOi.eyJzdWIi.c2lnbmF0dXJl"]
    secrets = [KEY, "from-the-environment", "an-input-secret", *tokens]
    report = complaining(
        " or ".join(secrets),
        headers={"X-Api-Key": KEY},
        custom_inputs={"password": "an-input-secret"},
        show_names=show_names,
    )
    assert " or ".join(["[hidden]"] * 5) in failure(report)[1]
    assert [secret for secret in secrets if secret in everything(report)] == []


def test_a_servers_words_stay_text(complaining):
    report = complaining("<img src=x onerror=alert(1)> \x1b[2J", show_names=True)
    assert "<img" not in report._repr_html_() and "\x1b" not in str(report)


@pytest.mark.parametrize("change", [{}, {"compute": "STOPPED"}, {"experiment": "8"}])
@pytest.mark.parametrize("target", ["shop", "apps/shopp"])
def test_the_workspaces_names_are_hidden(workspace, target, change):
    vars(workspace.apps["shop"]).update(change)
    shown = everything(doctor(target))
    private = ["shop", "grace", "secret", CLIENT_SECRET, *workspace.issued]
    assert [word for word in private if word in shown] == []
    assert not re.search(r"\bada\b", shown)  # As a word: the HTML's random hex id may spell it.


def test_each_name_has_one_placeholder(workspace):
    workspace.apps["shop"].compute = "STOPPED"
    assert "The app <agent> is not running" in failure(doctor("apps/shop"))[1]
    assert 'Did you mean "apps/<agent-2>"?' in failure(doctor("apps/shopp"))[1]


def test_show_names_shows_them_and_says_so(workspace):
    report = doctor("apps/shop", show_names=True)
    assert USER in detail(report, "sign-in") and "keep it private" in str(report)
    assert CLIENT_SECRET not in everything(report)


def test_the_conversation_and_the_agents_errors_stay_out():
    def payroll_bot(messages):
        if messages[-1]["content"] == "fail":
            raise ValueError("Grace Hopper earns too much")
        return "Grace Hopper earns a lot"

    for prompt in ("What does Grace earn?", "fail"):
        shown = everything(doctor(payroll_bot, ask=prompt))
        assert "Grace" not in shown and "payroll" not in shown
    assert "earns too much" in failure(doctor(payroll_bot, ask="fail", show_names=True))[1]


def test_a_text_that_is_no_target_is_hidden_too():
    printed = repr(doctor("Merger plans"))
    assert "is not a target" in printed and not PIECES.search(printed)
