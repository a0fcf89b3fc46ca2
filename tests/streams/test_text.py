"""Joining deltas into messages, and telling reasoning from the answer."""

import pytest

from .wire import (
    added,
    call,
    chunk,
    completed,
    delta,
    done,
    message,
    reasoning,
    result,
    thought,
)

TOOL = [done(call()), done(result("late"))]
WORDS = ["It", " shipped", ".", "\n", "\n", "So", " did", " mine", "."]
TEXT = "".join(WORDS)


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize("is_announced", [True, False])
def test_a_new_id_on_each_delta(responses, is_finished, is_announced):
    events = []
    for index, (say, whole) in enumerate([(thought, reasoning), (delta, message)]):
        place = {"output_index": index} if is_announced else {}
        events += [added(whole("", id=f"first-{index}"), index)] * is_announced
        events += [say(word, f"{index}-{n}", **place) for n, word in enumerate(WORDS)]
        events += [done(whole(TEXT, id=f"last-{index}"), **place)] * is_finished
    turn = responses(*events)
    assert (turn.text, turn.reasoning) == (TEXT, TEXT)


def test_ids_that_change_now_and_then(responses):
    deltas = [delta(word, f"m{n // 2}") for n, word in enumerate(WORDS)]
    assert responses(*deltas, done(message(TEXT, "last"))).text == TEXT


def test_think_tags_across_changing_ids(responses):
    words = ["<", "think", ">", "Hm", ".", "</", "think>", "\n", "It", " is", " 4", "."]
    turn = responses(*(delta(word, f"m{n}") for n, word in enumerate(words)))
    assert (turn.text, turn.reasoning) == ("It is 4.", "Hm.")


@pytest.mark.parametrize("is_finished", [True, False])
def test_messages_that_stream_at_once_stay_apart(responses, is_finished):
    texts = {"a": ["one ", "more"], "b": ["two ", "less"], "c": ["three ", "even"]}
    events = [delta(words[n], id) for n in (0, 1) for id, words in texts.items()]
    events += [done(message("".join(words), id)) for id, words in texts.items()] * is_finished
    assert responses(*events).text == "one more\n\ntwo less\n\nthree even"


def test_whole_messages_as_single_deltas_stay_apart(responses):
    assert (
        responses(delta("It is late.", "a"), delta("Sorry.", "b")).text == "It is late.\n\nSorry."
    )
    ended = [
        delta("one", "a"),
        delta("two", "b"),
        done(message("one", "a")),
        done(message("two", "b")),
    ]
    assert responses(*ended).text == "one\n\ntwo"


@pytest.mark.parametrize("ids", [("a", "b"), (None, "b"), (None, None), ("same", "same")])
@pytest.mark.parametrize("second", ["Item 27 is late.", "Item 2 is late."])
def test_a_message_that_begins_like_an_earlier_one(responses, ids, second):
    turn = responses(delta("Item 2", ids[0]), *TOOL, done(message(second, ids[1])))
    assert turn.text == f"Item 2\n\n{second}"


@pytest.mark.parametrize("id", ["a", None])
def test_so_does_one_after_a_call_with_no_result(responses, id):
    turn = responses(delta("Item 2", id), done(call()), done(message("Item 27 is late.", "b")))
    assert turn.text == "Item 2\n\nItem 27 is late."


def test_one_finished_message_for_the_text_around_a_tool(responses):
    turn = responses(
        delta("Looking."), *TOOL, delta("Late."), done(message("Looking.\n\nLate.[^1]"))
    )
    assert turn.text == "Looking.\n\nLate.[^1]"


def test_a_finished_message_that_comes_after_the_tool(responses):
    assert responses(delta("Looking."), *TOOL, done(message("Looking."))).text == "Looking."


def test_footnotes_added_under_another_id(responses):
    turn = responses(
        delta("It is late"), delta(" today."), done(message("It is late[^1] today.", "n"))
    )
    assert turn.text == "It is late[^1] today."


@pytest.mark.parametrize(
    "event",
    [
        {"type": "response.output_text.done", "text": "Late."},
        {"type": "response.refusal.delta", "delta": "Late."},
        {"type": "response.refusal.done", "refusal": "Late."},
        {"type": "response.audio.transcript.delta", "delta": "Late."},
        {"type": "response.content_part.done", "part": {"type": "output_text", "text": "Late."}},
        completed(message("Late.")),
        completed(output_text="Late."),
    ],
)
def test_text_that_only_one_event_has(responses, event):
    assert responses(done(reasoning("Hm.")), event).text == "Late."


def test_the_closing_response_adds_only_what_was_missing(responses):
    output = [message("One.", "x"), message("Two.", "y"), call()]
    turn = responses(done(message("One.", "a")), delta("Tw", "b"), completed(*output))
    assert (turn.text, len(turn.tool_calls)) == ("One.\n\nTwo.", 1)


def test_summaries_stay_paragraphs_while_they_stream(responses):
    turn = responses(thought("One.", summary_index=0), thought("Two.", summary_index=1))
    assert turn.reasoning == "One.\n\nTwo."


def test_reasoning_with_a_summary_and_its_own_text(responses):
    item = reasoning("In short.") | {"content": [{"type": "reasoning_text", "text": "At length."}]}
    assert responses(done(item)).reasoning == "In short.\n\nAt length."


@pytest.mark.parametrize(
    "fields",
    [
        {"reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]},
        {"reasoning_details": [{"summary": "Hm."}, {"type": "reasoning.encrypted", "data": "x"}]},
        {"reasoning": "Hm.", "reasoning_details": [{"text": "Hm."}]},
        {"reasoning_text": "Hm."},
        {"thinking_blocks": [{"type": "thinking", "thinking": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
    ],
)
def test_reasoning_in_each_vendors_field(chat, fields):
    turn = chat(chunk(**fields), chunk(content="4"))
    assert (turn.text, turn.reasoning, turn.unknown_events) == ("4", "Hm.", [])


@pytest.mark.parametrize(
    ("said", "thought", "text"),
    [
        ("Two and two.\n</think>\n\nIt is 4.", "Two and two.\n", "It is 4."),
        ("</think>4", "", "4"),
        ("Is `</think>` a tag?</think>Yes: `</think>`", "Is `</think>` a tag?", "Yes: `</think>`"),
        ("<think>Hm.</think>Close with </think>.", "Hm.", "Close with </think>."),
        ("Close it with `</think>`.", "", None),
        ("Like so:\n```\n</think>\n```", "", None),
        ("Models write <think> and then </think>.", "", None),
    ],
)
@pytest.mark.parametrize("size", [1, 5, 100])
def test_a_closing_think_tag_with_no_opening_one(chat, responses, said, thought, text, size):
    pieces = [said[at : at + size] for at in range(0, len(said), size)]
    for turn in (
        chat(*(chunk(content=piece) for piece in pieces)),
        responses(*map(delta, pieces), done(message(said))),
        responses(*(delta(piece, f"m{n}") for n, piece in enumerate(pieces))),
        responses(done(message(said))),
    ):
        assert (turn.reasoning, turn.text) == (thought, text or said)


def test_a_last_chunk_that_restates_the_message(chat):
    last = {"choices": [{"delta": {}, "message": {"content": "It is 4."}, "finish_reason": "stop"}]}
    assert chat(chunk(content="It is "), chunk(content="4."), last).text == "It is 4."


def test_a_second_choice_is_not_mixed_in(chat):
    other = [{"index": 1, "delta": d} for d in ({"role": "assistant"}, {"content": "Other"})]
    turn = chat(chunk(content="It "), *({"choices": [c]} for c in other), chunk(content="is 4."))
    assert (turn.text, turn.unknown_events) == ("It is 4.", other)


@pytest.mark.parametrize(("content", "text"), [({"age": 32}, '{"age": 32}'), (0, "0")])
def test_content_that_the_server_parsed_as_json(chat, content, text):
    assert chat(chunk(content=content)).text == text


def test_a_tag_mentioned_after_reasoning_came_in_its_own_field(chat):
    answer = "Qwen ends its reasoning with </think>, then answers."
    turn = chat(chunk(reasoning_content="Hm."), chunk(content=answer), chunk("stop"))
    assert (turn.text, turn.reasoning) == (answer, "Hm.")


def test_a_tag_in_indented_code(chat):
    answer = 'Use:\n\n    text.split("</think>")[-1]\n\nDone.'
    assert chat(chunk(content=answer), chunk("stop")).text == answer


def test_litellms_signed_block_restates_the_reasoning(chat):
    def block(text, **fields):
        return [{"type": "thinking", "thinking": text, **fields}]

    turn = chat(
        *(chunk(reasoning_content=text, thinking_blocks=block(text)) for text in ("Hm ", "ok.")),
        chunk(reasoning_content="", thinking_blocks=block("Hm ok.", signature="s")),
        chunk("stop", content="Four"),
    )
    assert turn.reasoning == "Hm ok."


@pytest.mark.parametrize("closes", [True, False])
def test_ids_that_are_a_hash_of_the_delta(responses, closes):
    words = ["The", " user", " wants", " the", " user", " id", "."]
    output = [reasoning("".join(words)), message("Hi")] * closes
    deltas = [thought(word, f"rs_{word}", output_index=0) for word in words]
    assert responses(*deltas, delta("Hi"), completed(*output)).reasoning == "".join(words)
