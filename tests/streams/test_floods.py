"""Long answers whose deltas arrive many at a time."""

import json

import pytest

from agentwidget import AgentError, Session
from tests.survival.canned import DONE, frames

from .wire import body, call, chunk, delta, done, piece, pieces, result, thought

WORDS = [f"w{number} " for number in range(500)]
TEXT = "".join(WORDS)


def counted(number, text):
    usage = {"prompt_tokens": 5, "completion_tokens": number + 1}
    return chunk(role="assistant", content=text) | {"id": f"c{number}", "usage": usage}


SHAPES = {
    "mlflow": ("responses", lambda n, text: delta(text, custom_outputs=None, id="e")),
    "openai": ("responses", lambda n, text: delta(text, sequence_number=n, obfuscation="x" * n)),
    "chat": ("chat", lambda n, text: chunk(content=text) | {"usage": None}),
    "databricks": ("chat", counted),
    "chat agent": ("chat", lambda n, text: {"delta": {"role": "assistant", "content": text}}),
    "invocations": ("invocations", lambda n, text: {"type": "delta", "content": text, "id": "m"}),
}


def flood(protocol, shape):
    ending = body({"type": "run.completed"}) if protocol == "invocations" else DONE
    return body(*(shape(number, word) for number, word in enumerate(WORDS))) + ending


def deltas(canned, protocol):
    with Session(canned.url, protocol=protocol) as session:
        return [event.text for event in session.stream("hi") if event.type == "text_delta"]


@pytest.mark.parametrize(("protocol", "shape"), SHAPES.values(), ids=SHAPES)
def test_deltas_that_arrive_together_are_joined_once_the_message_is_under_way(
    canned, protocol, shape
):
    canned.chunks = [flood(protocol, shape)]
    texts = deltas(canned, protocol)
    assert "".join(texts) == TEXT and texts[:60] == WORDS[:60] and len(texts) < 150


def as_chunks(parts):
    return b"".join(b"%x\r\n%b\r\n" % (len(part), part) for part in parts)


def test_http_chunks_that_arrive_together_are_read_together(canned):
    canned.framing = "raw"
    canned.chunks = [as_chunks([*frames(*map(delta, WORDS)), DONE, b""])]
    texts = deltas(canned, "responses")
    assert "".join(texts) == TEXT and len(texts) < 150


def test_what_came_before_a_broken_http_chunk_is_kept(canned):
    canned.framing = "raw"
    canned.chunks = [as_chunks(frames(*map(delta, WORDS))) + b"no length\r\n"]
    with Session(canned.url, protocol="responses") as session, pytest.raises(AgentError) as caught:
        session.ask("hi")
    assert caught.value.turn.text == TEXT


def test_the_last_of_cumulative_counts_is_the_turns(play):
    assert play("chat", flood("chat", counted)).tokens.output == len(WORDS)


@pytest.mark.parametrize(
    ("protocol", "shape"),
    [("responses", thought), ("chat", lambda text: chunk(reasoning_content=text))],
)
def test_reasoning_stays_reasoning(play, protocol, shape):
    answer = delta("Yes") if protocol == "responses" else chunk(content="Yes")
    turn = play(protocol, body(*map(shape, WORDS), answer), DONE)
    assert (turn.reasoning.strip(), turn.text) == (TEXT.strip(), "Yes")


def test_a_think_tag_is_found_among_joined_deltas(chat):
    turn = chat(*(chunk(content=text) for text in ["<think>", *WORDS, "</th", "ink>", *WORDS]))
    assert (turn.reasoning.strip(), turn.text) == (TEXT.strip(), TEXT)


@pytest.mark.parametrize("extra", [{"custom_outputs": {"a": 1}}, {"mood": "calm"}])
def test_a_field_on_one_delta_of_many_is_kept(play, extra):
    events = [delta(word, **(extra if number == 300 else {})) for number, word in enumerate(WORDS)]
    turn = play("responses", body(*events), DONE)
    assert turn.text == TEXT and (turn.custom_outputs == {"a": 1} or turn.unknown_events == [extra])


def test_a_call_may_grow_alongside_the_text(play):
    beside = [chunk(content=word, tool_calls=[piece(0, "1")]) for word in WORDS]
    begun, ended = pieces(piece(0, '{"q": "', "c", "lookup")), pieces(piece(0, '"}'))
    turn = play("chat", body(begun, *beside, ended), DONE)
    assert (turn.text, turn.tool_calls[0].arguments) == (TEXT, {"q": "1" * len(WORDS)})


def test_leading_white_space_is_read_as_if_it_came_whole(responses):
    spaces = ["\n"] * 300 + [" "] * 4
    turn = responses(*map(delta, [*spaces, "<think>a</think>", *spaces, "code"]))
    assert (turn.reasoning, turn.text) == ("a", "    code")


def test_calls_that_share_an_id_are_told_apart_by_equal_arguments(responses):
    made = [done(call(arguments=json.dumps({"q": n, "r": [n]}))) for n in range(300)]
    repeat = done(call(arguments='{"r": [7.0], "q": 7}'))
    turn = responses(*made, repeat, *(done(result(f"r{n}")) for n in range(300)))
    assert [(c.arguments["q"], c.output) for c in turn.tool_calls] == [
        (n, f"r{n}") for n in range(300)
    ]
