"""Content in unusual places is read or kept, and tokens are counted once."""

import pytest

from .wire import (
    added,
    call,
    calls_of,
    chunk,
    completed,
    delta,
    done,
    message,
    piece,
    pieces,
)

SOURCE = {"type": "url_citation", "url": "https://a.test", "title": "A"}
ROLE = chunk(role="assistant")
LOST_IN_CHAT = {
    "message beside a role-only delta": [
        {"choices": [{"delta": {"role": "assistant"}, "message": {"content": "NEEDLE"}}]}
    ],
    "refusal in a closing message": [ROLE, {"choices": [{"message": {"refusal": "NEEDLE"}}]}],
    "reasoning in a closing message": [
        chunk(content="Hi"),
        {"choices": [{"message": {"content": "Hi", "reasoning_content": "NEEDLE"}}]},
    ],
    "reasoning as an object": [chunk(reasoning={"content": "NEEDLE"}, content="Hi")],
    "other fields of a text part": [
        chunk(content=[{"type": "text", "text": "Hi", "citations": [{"url": "NEEDLE"}]}])
    ],
    "other fields of a function": [
        pieces({"index": 0, "id": "c", "function": {"name": "f", "parameters": {"q": "NEEDLE"}}})
    ],
}
NEEDLE = '{"q": "NEEDLE"}'
PIECE = {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": NEEDLE}
CITING = {"type": "output_text", "text": "Hi", "annotations": [SOURCE | {"title": "NEEDLE"}]}
LOST_IN_RESPONSES = {
    "text only in the closing response": [done(message("")), completed(message("NEEDLE"))],
    "arguments only in the closing response": [
        done(call(arguments="")),
        completed(call(arguments=NEEDLE)),
    ],
    "sources only in the closing response": [
        done(message("Hi")),
        completed(message("") | {"content": [CITING]}),
    ],
    "arguments only in deltas": [added(call(arguments="")), PIECE, done(call(arguments=None))],
    "a call with no item": [
        {"type": "response.function_call_arguments.done", "name": "f", "arguments": NEEDLE}
    ],
    "output_text.done says more": [
        delta("Hi"),
        {"type": "response.output_text.done", "item_id": "m", "text": "Hi NEEDLE"},
    ],
    "custom_outputs on a call item": [done(call() | {"custom_outputs": {"a": "NEEDLE"}})],
}


def everything(turn):
    shown = [turn.text, turn.reasoning, calls_of(turn), turn.citations, turn.custom_outputs]
    return str([*shown, turn.unknown_events])


@pytest.mark.parametrize("shape", LOST_IN_CHAT)
def test_nothing_vanishes_from_chat(chat, shape):
    assert "NEEDLE" in everything(chat(*LOST_IN_CHAT[shape], chunk("stop")))


@pytest.mark.parametrize("shape", LOST_IN_RESPONSES)
def test_nothing_vanishes_from_responses(responses, shape):
    assert "NEEDLE" in everything(responses(*LOST_IN_RESPONSES[shape]))


def usage(sent, received, id="1"):
    counts = {"prompt_tokens": sent, "completion_tokens": received}
    return {"id": id, "choices": [], "usage": counts}


def test_chat_usage_adds_up_over_model_calls(chat):
    turn = chat(
        *(pieces(piece(0, "{}", "c", "lookup")), chunk("tool_calls"), usage(10, 5)),
        chunk(role="tool", tool_call_id="c", content="r"),
        *(chunk("stop", content="Late."), usage(20, 2, "2")),
    )
    assert (turn.tokens.input, turn.tokens.output) == (30, 7)


def test_zeros_do_not_replace_a_count(chat):
    assert chat(chunk("stop", content="Hi"), usage(10, 5), usage(0, 0)).tokens.output == 5
