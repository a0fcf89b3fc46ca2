"""What streaming costs, counted in work."""

import math
import queue

import pytest

from agentwidget import AgentChat, Session, events
from agentwidget.transport import pacing
from agentwidget.widget import flush_scheduler, pane, turn_differ
from tests.standins.loopback import wait_until
from tests.survival.canned import DONE, frames

from .page import Page


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
    return calls


def test_more_text_rebuilds_nothing_around_it(monkeypatch):
    monkeypatch.setattr(flush_scheduler, "_TEXT_ONLY_S", math.inf)
    monkeypatch.setattr(flush_scheduler, "_QUIET_S", 30)
    heads = counted(monkeypatch, turn_differ, "head_view")
    agents = counted(monkeypatch, pane, "agent_view")
    words = queue.SimpleQueue()

    def say(word):
        words.put(word)
        page.hear_until(lambda: word in str(page.turns[0]["parts"]))

    with Page(AgentChat(lambda _: iter(words.get, None))) as page:
        page.connect()
        page.send("go")
        for word in ("One ", "two ", "three "):  # What the prompt set off has ended by the last.
            say(word)
        before = len(heads), len(agents)
        for word in ("four ", "five"):
            say(word)
        assert (len(heads), len(agents)) == before
        words.put(None)
        page.hear_until(lambda: page.turns[0]["head"]["status"] == "completed")
        assert page.turns[0]["parts"][0]["text"] == "One two three four five"


@pytest.mark.parametrize("framing", ["chunked", "close"])
def test_only_a_page_makes_a_reader_wait_for_its_frame(canned, monkeypatch, framing):
    waits = counted(monkeypatch, pacing, "until_next_frame")

    def chunks(is_taken):
        yield from frames({"type": "response.output_text.delta", "item_id": "m", "delta": "Hi"})
        wait_until(is_taken)
        yield DONE

    canned.framing, session = framing, Session(canned.url, protocol="responses")
    canned.chunks = chunks(lambda: session.turns[-1].text)
    assert (session.ask("go").text, waits) == ("Hi", [])
    with Page(AgentChat(session)):
        canned.chunks = chunks(lambda: session.turns[-1].text)
        assert (len(list(session.stream("go"))) > 1, waits) == (True, [])
        canned.chunks = chunks(lambda: waits)
        assert session.ask("go").text == "Hi"


def test_the_end_of_an_answer_waits_for_no_frame(canned, monkeypatch):
    waits = counted(monkeypatch, pacing, "until_next_frame")
    (text,) = frames({"type": "response.output_text.delta", "item_id": "m", "delta": "Hi"})
    canned.framing, canned.chunks = "length", [text + DONE]
    with Page(chat := AgentChat(canned.url, protocol="responses")):
        assert (chat.ask("go").text, waits) == ("Hi", [])


def test_an_async_agents_pieces_are_joined_once_they_are_many():
    words = [f"{number} " for number in range(5_000)]

    async def agent(_messages):
        for word in words:
            yield word

    texts = [e.text for e in Session(agent).stream("go") if isinstance(e, events.TextDelta)]
    assert "".join(texts) == "".join(words)
    assert texts[:64] == words[:64] and len(texts) < len(words)


def test_joined_deltas_keep_their_kinds_and_messages():
    kinds = [(events.ReasoningDelta, "a"), (events.TextDelta, "a"), (events.TextDelta, "b")]

    class Backend:
        async def run(self, _request):
            for kind, id in kinds:
                for _ in range(200):
                    yield kind(f"{id} ", id)

    turn = Session(Backend()).ask("go")
    assert [part.text for part in turn.parts] == ["a " * 200, "a " * 200, "b " * 200]
