"""`check` on every kind of agent that has approvals. A gated tool runs only when asked to."""

import pytest

from agentwidget import Approve, Edit, Reject, Session, check
from tests.standins.invocations import InvocationsServer

from .builders import build

_SERVERS = {"langgraph_template": "langgraph", "openai_template": "openai"}
KINDS = [*_SERVERS, "langgraph", "openai_agents", "pydantic_ai", "chat_model"]


@pytest.mark.parametrize("kind", KINDS)
def test_results_stand_in_for_gated_tools_and_decisions_are_reused_on_request(
    kind, model, exits, path
):
    if kind in _SERVERS:
        server = exits.enter_context(InvocationsServer(_SERVERS[kind]))
        target, options, shop = server.url, {}, server.shop
    else:
        (target, options, _), shop = build(kind, model), model.shop
    can_respond = "openai" not in kind
    session = exits.enter_context(Session(target, **options))
    session.ask("order")
    session.ask("delete")
    session.reject("Not Ada")
    session.ask("both")
    session.resume([Edit({"amount": 5}) if can_respond else Approve(), Reject("Once")])
    session.ask("hello")
    session.save(path)
    ran = list(shop.calls)

    shop.calls.clear()
    report = check(path, target, **options)
    assert shop.ran == {"lookup_order": 1}
    if can_respond:
        assert report, str(report)
        assert "Refunded 5" in report.results[2].turn.text
    else:
        assert [result.outcome for result in report.results] == 2 * ["passed"] + 2 * ["unchecked"]
        assert 'decisions="recorded"' in repr(report) and not report.passed

    shop.calls.clear()
    assert check(session, target, decisions="recorded", wording="exact", **options)
    assert (shop.calls, model.refusals) == (ran, [])
