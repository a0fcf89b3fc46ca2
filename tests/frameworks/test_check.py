"""`check` on every kind of agent that has approvals. A gated tool runs only when asked to."""

import pytest

from agentwidget import AgentError, Approve, Compare, Edit, Reject, Session, check
from tests.standins.fault_proxy import FaultProxy, refusal
from tests.standins.invocations import InvocationsServer
from tests.standins.shop_script import Step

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


def test_a_models_turn_that_was_retried_counts_as_one(model, exits, path):
    def script(prompt, results, *_):
        if len(results) == 1:  # The request after the second call fails, and so does its retry.
            proxy.faults += faults
            faults.clear()
        order = {"order_id": len(results)}
        return Step(["Done."]) if results[2:] else Step(["Next."], calls=[("lookup_order", order)])

    proxy = exits.enter_context(FaultProxy(model.url.removesuffix("/v1")))
    target, options = f"{proxy.url}/v1/chat/completions", build("chat_model", model).options
    model.script, faults = script, [refusal(500)] * 2
    session = exits.enter_context(Session(target, **options))
    for attempt in (lambda: session.ask("go"), session.retry):
        with pytest.raises(AgentError, match="500"):
            attempt()
    assert (session.retry().text, len(model.shop.calls)) == ("Next.\n\nDone.", 3)
    session.save(path)

    report = check(path, target, wording="exact", **options)
    assert [result.outcome for result in report.results] == ["passed"], str(report)
    assert "No longer calls lookup_order(order_id=0)" in str(check(path, lambda _: "Done."))

    faults.append(refusal(500))
    compare = Compare.rerun(path, target, **options)
    exits.callback(compare.close)
    assert not compare.differences()["same"]
    compare.sessions[1].retry()
    assert compare.differences()["same"]
