"""Two sessions that share a session id. Neither may decide a call that it has not shown."""

import threading

import pytest

from agentwidget import Reject, errors
from tests.standins.in_background import in_background
from tests.standins.stage import TEMPLATES
from tests.widget.page import Refused, page_of


@pytest.mark.parametrize("kind", TEMPLATES)
@pytest.mark.parametrize("stale_one", ["asker", "reopener"])
def test_a_stale_copy_is_refused_and_shown_the_present(start, connect, kind, stale_one):
    server = start(kind)
    asker = connect(server, session_id="shared")
    asker.ask("hello")
    asker.ask("again")
    reopener = connect(server, session_id="shared")
    stale, current = (asker, reopener) if stale_one == "asker" else (reopener, asker)
    assert current.approve().status == "interrupted"  # On a second call that looks the same.

    with pytest.raises(errors.DecidedElsewhere, match="nothing was sent") as caught:
        stale.approve()
    assert server.shop.ran == {"refund_order": 1}
    assert caught.value.turn.superseded and caught.value.turn.tool_calls[0].decision is None
    assert [turn.prompt for turn in stale.turns if not turn.superseded] == ["hello", "again"]
    assert [call.returned for call in stale.turns[-1].tool_calls] == [True, False]

    assert stale.approve().status == "completed"
    with pytest.raises(errors.DecidedElsewhere):
        current.approve()
    assert (server.shop.ran, current.pending) == ({"refund_order": 2}, [])
    assert current.ask("hello").text == "You said: hello"


@pytest.mark.parametrize("kind", TEMPLATES)
def test_two_copies_that_approve_at_once_run_one_call(start, connect, kind, monkeypatch):
    server = start(kind)
    connect(server, session_id="shared").ask("again")
    copies = [connect(server, session_id="shared") for _ in range(2)]
    both_looked, held = threading.Barrier(2, timeout=20), server.handler.held

    def held_for_both(session_id):
        state = held(session_id)
        both_looked.wait()
        return state

    monkeypatch.setattr(server.handler, "held", held_for_both)
    for answer in [in_background(copy.approve) for copy in copies]:
        answer.exception(30)
    assert server.shop.ran == {"refund_order": 1}


def test_a_policys_decision_cannot_be_undone(start, connect):
    server = start()
    session = connect(
        server, policy=lambda call: Reject() if call.arguments["amount"] > 50 else None
    )
    session.ask("both")
    with page_of(session) as page:
        assert [card["canUndo"] for card in page.cards if card["decision"]] == [False]
        with pytest.raises(Refused, match="The policy made that decision"):
            page.undo(page.cards[0])
    session.approve()
    assert server.shop.calls == [("refund_order", {"order_id": 1043, "amount": 15.0})]


def test_a_request_that_the_kernel_does_not_know_is_answered(start, connect):
    with page_of(connect(start())) as page, pytest.raises(Refused, match="does not understand"):
        page.request("teleport")
