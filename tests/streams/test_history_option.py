"""`history=` in each of its forms."""

import pytest

from agentwidget import Session, errors
from agentwidget.backends.formats.message_events import events_of, history_of
from agentwidget.session.session import controller_of
from tests.standins.samples import PNG, PNG_BASE64, PNG_URL

FUNCTION = {"name": "lookup", "arguments": '{"id": 7}'}
CHAT = [
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "Why?"},
            {"type": "image_url", "image_url": {"url": PNG_URL}},
        ],
    },
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c1", "type": "function", "function": FUNCTION}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "late"},
    {"role": "assistant", "content": "It is late."},
]
RESPONSES = [
    {
        "role": "user",
        "content": [
            {"type": "input_text", "text": "Why?"},
            {"type": "input_image", "image_url": PNG_URL},
        ],
    },
    {"type": "reasoning", "id": "r", "summary": []},
    {"type": "function_call", "call_id": "c1", **FUNCTION},
    {"type": "function_call_output", "call_id": "c1", "output": "late"},
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "It is late."}],
    },
]
SOURCE = {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}
ANTHROPIC = [
    {
        "role": "user",
        "content": [{"type": "text", "text": "Why?"}, {"type": "image", "source": SOURCE}],
    },
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c1", "name": "lookup", "input": {"id": 7}}],
    },
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "late"}]},
    {"role": "assistant", "content": "It is late."},
]


def langchain_messages():
    from langchain_core.messages import convert_to_messages

    return convert_to_messages(CHAT)


@pytest.mark.parametrize("history", [CHAT, RESPONSES, ANTHROPIC, langchain_messages])
def test_parts_and_calls_are_read_and_survive_the_way_back(history):
    session = Session("demo", history=history() if callable(history) else history)
    again = Session("demo", history=history_of(controller_of(session).marked()))
    for each in (session, again):
        (turn,) = each.turns
        (call,) = turn.tool_calls
        assert (turn.prompt, turn.text, turn.status) == ("Why?", "It is late.", "completed")
        assert [(file.mime_type, file.data) for file in turn.attachments] == [("image/png", PNG)]
        assert (call.id, call.name, call.arguments, call.output) == (
            "c1",
            "lookup",
            {"id": 7},
            "late",
        )


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("Hello", "must be a dict"),
        ({"role": "user"}, "must be a dict"),
        ({"role": "assistant"}, "needs a"),
        ({"role": "tool", "content": "x"}, "tool_call_id"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "no name"),
        ({"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}, "data URL"),
        ({"role": "user", "content": object()}, "must be JSON"),
    ],
)
def test_what_cannot_be_read_is_refused_in_history_and_skipped_elsewhere(message, cause):
    messages = [{"role": "user", "content": "Hi"}, message]
    with pytest.raises(errors.UsageError, match=rf"history\[1\] .*{cause}"):
        Session("demo", history=messages)
    assert events_of(messages, "server")[0].prompt == "Hi"
