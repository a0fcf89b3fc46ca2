"""What a warehouse refuses, which needs no Spark. tests/hosts has the rest."""

import pytest

from agentwidget import AgentError, ask_many
from tests.standins.warehouse import FakeWarehouse

from .reading import echo

SUPPORT = "endpoints/support"


@pytest.fixture
def warehouse(workspace, agent):
    """One that is never to run a statement."""
    return FakeWarehouse(workspace, spark=None)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("apps/shop", {}, "cannot reach an app"),
        (echo, {}, "only a Model Serving endpoint"),
        ("main.shop.helper", {}, "or a model service in system.ai"),
        (SUPPORT, {"policy": print}, "cannot honour policy="),
        (SUPPORT, {"journal": "a.jsonl"}, "cannot honour journal="),
        (SUPPORT, {"into": "answers"}, "needs a Spark DataFrame"),
        (SUPPORT, {"per_row": {"actor": "user"}}, "cannot take per_row="),
        (SUPPORT, {"repeat": 2}, "cannot take repeat="),
        (SUPPORT, {}, "cannot take a cell that holds a list"),
    ],
)
def test_what_a_warehouse_cannot_do_is_refused(target, options, message):
    with pytest.raises(AgentError, match=message):
        ask_many(target, ["a", ["b", "c"]], warehouse="abc", **options)


def test_a_statement_that_may_have_arrived_is_not_sent_again(warehouse):
    warehouse.hold_from, warehouse.lose_receipt = 0, True
    with pytest.raises(AgentError, match="not sent again"):
        ask_many(SUPPORT, ["a"], warehouse=warehouse.id)
    assert len(warehouse.statements) == 1


def test_an_app_and_an_unknown_warehouse_are_named(workspace, warehouse):
    workspace.add_app("shop")
    with pytest.raises(AgentError, match=r"cannot reach the app shop.*leave warehouse= out"):
        ask_many("shop", ["a"], warehouse=warehouse.id)
    with pytest.raises(AgentError, match="No warehouse nope"):
        ask_many(SUPPORT, ["a"], warehouse="nope")
    assert warehouse.statements == []
