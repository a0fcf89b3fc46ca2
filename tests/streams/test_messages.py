"""Where one message ends and the next begins, and that each is shown once."""

import pytest

from .wire import (
    added,
    body,
    call,
    chunk,
    completed,
    delta,
    done,
    message,
    order,
    piece,
    pieces,
    result,
    unstreamed,
)


def said(text, id):
    return {"role": "assistant", "content": text, "id": id}


@pytest.mark.parametrize(
    "texts",
    [("Total: 12", "3 are late."), ("Let me look.", "## Result"), ("调查中。", "订单晚了。")],
)
def test_whole_chat_agent_messages_stay_apart(canned, play, texts):
    answer = {"messages": [said(text, str(n)) for n, text in enumerate(texts)]}
    assert unstreamed(canned, play, "chat", answer).text == "\n\n".join(texts)


def test_announced_messages_stay_apart(responses):
    turn = responses(
        *(added(message("", "a"), 0), delta("Total: 12", "a", output_index=0)),
        *(added(message("", "b"), 1), delta("3 are late.", "b", output_index=1)),
    )
    assert turn.text == "Total: 12\n\n3 are late."


def test_chat_text_after_a_finished_model_call(chat):
    turn = chat(
        *(chunk(content="Let me look."), pieces(piece(0, "{}", "c", "lookup"))),
        *(chunk("tool_calls"), chunk(role="assistant", content="It is late."), chunk("stop")),
    )
    assert order(turn) == ["Let me look.", "lookup", "It is late."]


def test_the_second_model_call_may_think_too(chat):
    turn = chat(
        *(chunk(content="<think>a</think>Look."), pieces(piece(0, "{}", "c", "lookup"))),
        *(chunk("tool_calls"), chunk(content="<think>b</think>Late."), chunk("stop")),
    )
    assert "<think>" not in turn.text


@pytest.mark.parametrize("id", [None, "fake"])
def test_responses_text_after_a_call(responses, id):
    turn = responses(delta("Look.", id), done(call()), completed(), delta("Late.", id), completed())
    assert order(turn) == ["Look.", "lookup", "Late."]


@pytest.mark.parametrize("id", [None, "fake"])
def test_a_closing_response_that_restates_the_whole_run(responses, id):
    turn = responses(
        *(delta("Look.", id), done(call()), done(result("r")), delta("Late.", id)),
        completed(message("Look.", id), call(), result("r"), message("Late.", id)),
    )
    assert order(turn) == ["Look.", "lookup", "Late."]


def test_a_durable_result_that_restates_the_whole_run(canned, play):
    made = {"role": "assistant", "tool_calls": [{"id": "c", "name": "lookup", "args": {}}]}
    returned = {"role": "tool", "tool_call_id": "c", "content": "r"}
    output = [said("Look.", "fake"), made, returned, said("Late.", "fake")]
    canned.state = {"status": "completed", "output": {"output": output}}
    events = body(
        {"type": "run.started"},
        {"type": "delta", "content": "Look.", "id": "fake"},
        *({"type": "message", "message": item} for item in (made, returned)),
        {"type": "delta", "content": "Late.", "id": "fake"},
        {"type": "run.completed"},
    )
    assert order(play("invocations", events)) == ["Look.", "lookup", "Late."]


CLOSING = completed(message("Hi"), id="resp_1", usage={"input_tokens": 1, "output_tokens": 2})


@pytest.mark.parametrize(
    "ending",
    [[done(message("Hi")), CLOSING, CLOSING], [CLOSING, done(message("Hi"))]],
    ids=["completed twice", "done after completed"],
)
def test_a_message_finished_again(responses, ending):
    turn = responses(delta("Hi"), *ending)
    assert (turn.text, turn.tokens.output) == ("Hi", 2)


def test_an_empty_delta_beside_a_cumulative_message(chat):
    steps = [("He", "He"), ("", "He"), ("llo", "Hello"), ("", "Hello")]
    choices = [{"delta": {"content": new}, "message": {"content": so_far}} for new, so_far in steps]
    assert chat(*({"choices": [choice]} for choice in choices)).text == "Hello"
