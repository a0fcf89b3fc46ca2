"""A fork begins with another conversation's turns, and never acts on them again."""

import contextlib
import json

import pytest

from agentwidget import Approve, Compare, Session, errors, events
from tests.standins.invocations import InvocationsServer
from tests.standins.long_running import LongRunningServer
from tests.widget.page import page_of

from .builders import KINDS, build

SERVERS = ("durable-langgraph", "durable-openai", "long-running")


@pytest.fixture
def agent_of(model, exits):
    """Gives a target, its options and its shop."""

    def agent_of(kind):
        if kind in KINDS:
            return *build(kind, model)[:2], model.shop
        template = kind.removeprefix("durable-")
        server = InvocationsServer(template) if template != kind else LongRunningServer()
        return exits.enter_context(server).url, {}, server.shop

    yield agent_of
    assert model.refusals == []


@pytest.mark.parametrize("kind", [*KINDS, *SERVERS])
def test_a_fork_remembers_the_earlier_turns_and_runs_none_again(kind, agent_of, exits, path):
    target, options, shop = agent_of(kind)
    original = exits.enter_context(Session(target, **options))
    original.ask("order")
    original.ask("refund")
    paused = exits.enter_context(original.fork())
    original.approve()
    original.ask("later")
    original.save(path)
    before = path.read_text()

    fork = exits.enter_context(original.fork(2))
    assert [turn.text for turn in fork.turns] == [turn.text for turn in original.turns[:2]]
    assert fork.turns[1].tool_calls[0].output == original.turns[1].tool_calls[0].output
    assert fork.ask("recall").text == "order / refund / recall"
    assert fork.ask("refund").status == "interrupted"
    assert fork.reject().status == "completed"

    assert (paused.pending, paused.turns[1].status) == ([], "stopped")
    with pytest.raises(errors.UsageError, match="No call is waiting"):
        paused.approve()
    assert paused.ask("recall").text == "order / refund / recall"

    assert shop.ran == {"lookup_order": 1, "refund_order": 1}
    original.save(path)
    assert path.read_text() == before
    assert original.ask("recall").text == "order / refund / later / recall"


@pytest.mark.parametrize(("kind", "other"), list(zip(KINDS, [*KINDS[1:], SERVERS[0]], strict=True)))
def test_another_agent_goes_on_from_a_saved_fork(kind, other, agent_of, exits, model, path):
    target, options, _ = agent_of(kind)
    original = exits.enter_context(Session(target, **options))
    original.ask("refund")
    original.approve()
    target, options, _ = agent_of(other)
    exits.enter_context(original.fork(1, target, **options)).save(path)
    parent = json.loads(path.read_text().splitlines()[0])["parent"]
    assert parent == {"session_id": original.session_id, "turns": 1}
    fork = exits.enter_context(Session.load(path, target, **options))
    assert fork.ask("recall").text == "refund / recall"
    assert ("Refunded 89" in json.dumps(model.requests[-1]), model.shop.ran) == (
        True,
        {"refund_order": 1},
    )


def test_a_policy_does_not_repeat_an_inherited_call(agent_of, exits):
    target, options, shop = agent_of("langgraph")
    original = exits.enter_context(Session(target, **options, policy=lambda _: Approve()))
    original.ask("refund")
    assert exits.enter_context(original.fork()).retry().status == "interrupted"
    assert shop.ran == {"refund_order": 1}


class Spy:
    def __init__(self):
        self.requests = []

    def run(self, request):
        self.requests.append(request)
        yield events.StateSaved({"thread": request.session_id})
        yield events.TextDone(f"You sent {request.options['custom_inputs']}")


def test_a_fork_has_a_thread_of_its_own_and_keeps_secrets_from_another_agent(connect):
    inputs = {"thread_id": "case-7", "api_key": "s3cret-of-the-first"}
    original = connect(first := Spy(), custom_inputs=inputs, actor="ada")
    original.ask("one")
    with original.fork() as same, original.fork(target=(second := Spy())) as other:
        same.ask("two")
        other.ask("two")
    request = first.requests[-1]
    assert request.options["custom_inputs"] == inputs | {"thread_id": same.session_id}
    assert (request.state, request.actor) == (None, "ada")
    assert inputs["api_key"] in str(request.messages)
    assert "s3cret" not in same.to_html() + str(second.requests[0].messages)
    assert not second.requests[0].options["custom_inputs"]


def test_where_to_fork(connect, path):
    session = connect(lambda messages: "Noted")
    for prompt in "abc":
        session.ask(prompt)
    for at, kept in [(0, ""), (None, "abc"), (-1, "ab"), (session.turns[1], "a")]:
        assert "".join(turn.prompt for turn in session.fork(at).turns) == kept
    for at in (4, -4, True, "1", 1.0):
        with pytest.raises(errors.UsageError, match="this conversation has 3"):
            session.fork(at)
    with session.fork(2, journal=path) as fork:
        fork.ask("d")
    assert [turn.prompt for turn in Session.load(path).turns] == ["a", "b", "d"]


@pytest.mark.parametrize("kind", ["durable-langgraph", "durable-openai"])
def test_the_page_says_when_a_server_gets_only_the_text(kind, agent_of, connect):
    (session := connect(agent_of(kind)[0])).ask("order")
    with page_of(session) as page:
        page.request("fork", turn=1)
        page.connect()
        assert ("only as text" in page.shell["origin"]["text"]) == (kind == "durable-openai")


def test_a_thread_that_is_passed_again_is_not_written_into(connect, path):
    inputs = {"thread_id": "case-7"}
    original = connect(Spy(), custom_inputs=inputs)
    original.ask("one")
    original.save(path)
    with original.fork(target=(spy := Spy()), custom_inputs=inputs) as fork:
        fork.ask("two")
    with contextlib.closing(Compare.rerun(path, spy, custom_inputs=inputs)) as rerun:
        rerun.differences()
        ids = [fork.session_id, rerun.sessions[1].session_id]
    assert [request.options["custom_inputs"]["thread_id"] for request in spy.requests] == ids
