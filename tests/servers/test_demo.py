import json
import subprocess
import sys
from xml.etree import ElementTree

import pandas
import pytest

from agentwidget import Approve, Edit, Reject, Respond, Session
from agentwidget.backends.demo import script
from tests.standins.samples import PNG
from tests.widget.page import find_agent


@pytest.fixture
def demo(connect, monkeypatch):
    monkeypatch.setattr(script, "_WORD_S", 0)
    return connect("demo")


def refunded(session, order_id=1042):
    [lookup] = session.ask(f"Where is order {order_id}?").tool_calls
    return json.loads(lookup.output)["refunded"]


@pytest.mark.parametrize(
    ("decision", "amount", "words"),
    [
        (Approve(), 89, "$89.00"),
        (Edit({"amount": 10}), 10, "partly refunded"),
        (Reject("Too late"), 0, "Too late"),
        (Respond("Done by hand"), 0, "Done by hand"),
        (Edit({"amount": 1000}), 0, "nothing changed"),
        (Edit({"amount": "ten"}), 0, "nothing changed"),
        (Edit({"order_id": "1042 OR 1=1"}), 0, "no order"),
        (Edit({"colour": "red"}, replace=True), 0, "nothing changed"),
    ],
)
def test_each_decision_has_its_own_effect(demo, decision, amount, words):
    assert demo.ask("Refund order 1042").status == "interrupted"
    assert [call.name for call in demo.pending] == ["refund_order"]
    assert words in demo.resume([decision]).text
    assert refunded(demo) == amount


def test_two_refunds_wait_at_once(demo):
    demo.ask("Refund $20 of order 1040 and 1044")
    demo.resume([Reject(), Approve()])
    assert (refunded(demo, 1040), refunded(demo, 1044)) == (0, 20)


def test_a_refund_of_nothing_is_not_a_full_refund(demo):
    demo.ask("Refund $0 of order 1042")
    assert demo.pending[0].arguments["amount"] == 0


def test_the_shop_belongs_to_the_conversation_and_is_saved_with_it(demo, connect, tmp_path):
    demo.ask("Refund order 1042")
    demo.approve()
    demo.save(tmp_path / "demo.jsonl")
    with Session.load(tmp_path / "demo.jsonl") as loaded:
        assert "Nothing is left to refund" in loaded.ask("Refund order 1042").text
    assert refunded(connect("demo")) == 0


def test_each_starter_prompt_uses_a_tool(demo, connect):
    prompts = find_agent(demo)["suggestions"]
    assert prompts
    for prompt in prompts:
        turn = connect("demo").ask(prompt)
        assert turn.text and turn.tool_calls[0].returned, prompt


@pytest.mark.parametrize(
    ("prompt", "words"),
    [("What is love?", "scripted"), ("I want a refund", "Which order"), ("9999", "1040 to 1044")],
)
def test_anything_else_gets_help(demo, prompt, words):
    assert words in demo.ask(prompt).text


def test_the_demo_loads_no_network_library():
    code = (
        "import sys, agentwidget; agentwidget.Session('demo').ask('1041');"
        "print(sys.modules.keys() & {'httpx', 'databricks', 'mlflow'})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


SALES = pandas.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "city": ["Oslo", "<b>|Rome", "Oslo", "Bern"],
        "net_sales": [0.1, 7, 0.2, None],
    }
)


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("What is the total of net sales?", "**7.3**"),
        ("Average?", "**2.433**"),
        ("Which city has the highest net_sales?", r"**7.0** (\<b\>\|Rome)"),
        ("How many rows are there?", "**4**"),
        ("Sum by city", "| Oslo | 0.3 |"),
        ("", "**4** rows and 3 columns"),
    ],
)
def test_an_answer_is_computed_from_the_attached_table(demo, prompt, words):
    assert words in demo.ask(prompt, files=[SALES]).text


def test_a_cut_table_and_other_files_are_owned_up_to(demo):
    assert (
        "of its 100,000 rows"
        in demo.ask("Sum", files=[pandas.DataFrame({"n": range(100_000)})]).text
    )
    assert "only tables" in demo.ask("What is this?", files=[PNG]).text
    assert "**0** rows" in demo.ask("Chart it", files={"empty.csv": b"a,b\n"}).text


def test_charts_show_the_refunds_and_an_earlier_table(demo):
    def labels(prompt):
        (chart,) = demo.ask(prompt).artifacts
        return [each.text for each in ElementTree.fromstring(chart.data).findall("{*}text")]

    demo.ask("Refund $9 of order 1042")
    demo.approve()
    assert labels("Chart the orders")[3:5] == ["Wireless headphones", "$80.00"]
    demo.ask("", files=[SALES])
    assert labels("Plot it")[1:] == ["<b>|Rome", "7.0", "Oslo", "0.3"]
    assert "shipped" in demo.ask("Where is order 1041?").text


def test_the_suggestions_lead_to_an_answer_about_a_table(demo):
    average, chart = demo.ask("Ask about a table").suggestions
    assert "**77.28**" in demo.ask(average).text
    assert "| delivered | 197.5 |" in (turn := demo.ask(chart)).text and turn.artifacts


def test_it_reads_a_spreadsheets_csv_and_adds_up_groups(connect):
    sales = {"sales.csv": b"city;units\nOslo;3\nRome;4\nOslo;2\n"}
    turn = connect("demo").ask("Which city has the most units?", files=sales)
    assert turn.tables[0].rows == [["Oslo", "5"], ["Rome", "4"]]
