"""Every event, item and field in the `openai` package's types is accounted for.

Each text field is filled with a mark of its own. A mark must then show somewhere in the turn, or
be listed here with the reason why it does not.
"""

import json
import types
import typing
from fnmatch import fnmatchcase

import pydantic
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseOutputItem, ResponseStreamEvent

from .wire import added, call, chunk, done

NOT_SHOWN = {
    "names an item, a call or a file, or says what made it": (
        "*.id *.item_id *.call_id *.caller.* *.created_by *.namespace *.annotation*_id "
        "*.approval_request_id mcp_call.server_label"
    ),
    "only the provider can read it": "reasoning.encrypted_content",
    "padding against attacks on packet sizes": "*.obfuscation",
    "describes the server, or repeats the request": (
        "*.model *.system_fingerprint *.service_tier response.instructions response.metadata.* "
        "response.tools.* response.prompt* response.previous_response_id response.user "
        "response.safety_identifier response.reasoning.* response.text.* response.image.* "
        "response.access_programs.*"
    ),
    "the finished item says it again": (
        "response.*_call_*.* response.*_call.partial_image.* response.*_part.added.*"
    ),
    "a name that differs from its call's does not rename the call": "*_output.name",
}
PATTERNS = " ".join(NOT_SHOWN.values()).split()


def members(union):
    return typing.get_args(typing.get_args(union)[0])


def tag(model):
    return typing.get_args(model.model_fields["type"].annotation)[0]


def example(kind, path, marks, depth=0):
    """A value of the type. Of a union it takes the first member."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Annotated, typing.Union, types.UnionType):
        return example(arguments[0], path, marks, depth)
    if origin is typing.Literal:
        return "completed" if "completed" in arguments else arguments[0]
    if origin is list:
        return [example(arguments[0], path, marks, depth + 1)] if depth < 4 else []
    if origin is dict:
        return {"key": example(arguments[1], f"{path}.key", marks, depth + 1)}
    if isinstance(kind, type) and issubclass(kind, pydantic.BaseModel):
        return {
            field.alias or name: example(field.annotation, f"{path}.{name}", marks, depth)
            for name, field in kind.model_fields.items()
            if name not in ("error", "incomplete_details")
        }
    if kind in (int, float, bool):
        return kind(0)
    marks.append(path)
    return f"«{path}»"


def missing(turn, marks):
    calls = [(c.id, c.name, c.arguments, c.output, c.description) for c in turn.tool_calls]
    sources = [(cited.title, cited.url) for cited in turn.citations]
    seen = [turn.text, turn.reasoning, turn.error, calls, sources, turn.unknown_events]
    shown = json.dumps(seen, ensure_ascii=False)
    lost = (mark for mark in marks if f"«{mark}»" not in shown)
    return [mark for mark in lost if not any(fnmatchcase(mark, p) for p in PATTERNS)]


EVENTS = [e for e in members(ResponseStreamEvent) if not {"response", "item"} & {*e.model_fields}]


@pytest.mark.parametrize("event", EVENTS, ids=tag)
def test_each_responses_event(responses, event):
    frame = example(event, tag(event), marks := [])
    assert missing(responses(frame), marks) == []


@pytest.mark.parametrize("item", members(ResponseOutputItem), ids=tag)
def test_each_responses_item(responses, item):
    fields = example(item, tag(item), marks := [])
    for events in ([done(fields)], [added(fields)], [added(fields), done(fields)]):
        turn = responses(*events)
        assert missing(turn, marks) == []
        assert len(turn.tool_calls) == 1 or not tag(item).endswith(("_call", "_call_output"))


@pytest.mark.parametrize("ending", ["completed", "failed", "incomplete"])
def test_each_field_of_a_response(responses, ending):
    response = example(Response, "response", marks := [])
    turn = responses({"type": f"response.{ending}", "response": response})
    assert missing(turn, marks) == []
    assert (turn.status == "completed") == (ending == "completed")


def test_the_events_that_hold_a_response_or_an_item_are_known(responses):
    others = {tag(event) for event in members(ResponseStreamEvent) if event not in EVENTS}
    events = [{"type": kind, "item": call(), "response": {}} for kind in sorted(others)]
    assert len(events) == 8 and responses(*events).unknown_events == []


@pytest.mark.parametrize("kind", [ChatCompletionChunk, ChatCompletion])
def test_each_chat_field(chat, kind):
    frame = example(kind, "chat", marks := [])
    [choice] = frame["choices"]
    (choice.get("delta") or choice["message"])["role"] = "assistant"
    assert missing(chat(frame), marks) == []


def test_vendors_fields(chat):
    image = [{"type": "image_url", "image_url": {"url": "data:image/png;base64,aW1n"}}]
    found = [{"url": "https://example.com/a", "title": "A"}]
    sources = {"citations": ["https://example.com/a", "https://example.com/b"]}
    sources["search_results"] = found
    usage = {"x_vendor": {"usage": {"prompt_tokens": 3, "completion_tokens": 4}}}
    turn = chat(
        chunk(content="Here") | sources, chunk(images=image) | sources, chunk("stop") | usage
    )
    assert [cited.title for cited in turn.citations] == ["A", "https://example.com/b"]
    assert (turn.tokens.input, turn.tokens.output) == (3, 4)
    assert turn.unknown_events == [{"search_results": found}, usage]
    assert [file.data for file in turn.artifacts] == [b"img"]
