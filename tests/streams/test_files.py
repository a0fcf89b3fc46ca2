"""Files in answers and in tools' results, and text files within a prompt."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentwidget.backends.file_parts import chat_part, content_of, split_text
from agentwidget.conversation.embedded_files import files_in, without_files
from agentwidget.conversation.file import File
from tests.standins.samples import PDF, PNG, PNG_BASE64, PNG_URL, picture

from . import wire

PDF_BASE64 = base64.b64encode(PDF).decode()
MCP = {"type": "image", "data": PNG_BASE64, "mimeType": "image/png"}
CHAT = {"type": "image_url", "image_url": {"url": PNG_URL}}
SOURCE = {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}


@pytest.mark.parametrize(
    "output",
    [
        {"content": [{"type": "text", "text": "A chart"}, MCP]},
        {"type": "resource", "resource": {"uri": "file:///image.png", "blob": PNG_BASE64}},
        [{"type": "input_image", "image_url": PNG_URL}],
        [CHAT],
        [{"type": "image", "source": SOURCE}],
        [{"type": "image", "base64": PNG_BASE64, "mime_type": "image/jpeg"}],
        {
            "kind": "binary",
            "media_type": "image/png",
            "data": base64.urlsafe_b64encode(PNG).decode(),
        },
        PNG_URL,
        f"See ![it]({PNG_URL}), and again: {PNG_URL}",
        PNG_BASE64,
        base64.encodebytes(PNG).decode(),
        str({"plot": PNG_BASE64}),
        json.dumps({"result": json.dumps([MCP])}).replace("/", "\\/"),
    ],
    ids=lambda _: "",
)
def test_a_picture_in_a_result_is_found_and_named(output):
    assert files_in(output) == (File.of("image.png", "image/png", PNG),)
    shown = json.dumps(without_files(output))
    assert "[image.png]" in shown and PNG_BASE64[:11] not in shown


@pytest.mark.parametrize("format", ["JPEG", "GIF", "WEBP"])
def test_bare_base64_of_each_format(format):
    (file,) = files_in(base64.b64encode(data := picture(format=format)).decode())
    assert (file.mime_type, file.data) == (f"image/{format.lower()}", data)


@pytest.mark.parametrize(
    "output",
    [
        [{"type": "image_url", "image_url": {"url": "https://example.com/base64/a.png"}}],
        {"type": "image", "data": "not base64!", "mimeType": "image/png"},
        {"type": "file", "data": "done", "training_data": "base64"},
        {"type": "image", "data": {"base64": 3}},
        PNG_BASE64[:60],
        "/9j/ is how a JPEG begins in base64",
        base64.b64encode(b"Some text, which is no picture").decode(),
        ["base64 \ud83d", 2**70, None],
    ],
    ids=lambda _: "",
)
def test_what_only_looks_like_a_file_stays_as_it_is(output):
    assert files_in(output) == () and without_files(output) is output


def test_names_are_safe_and_distinct_and_text_is_utf_8():
    def part(name, data):
        return {"type": "file", "file": {"filename": name, "file_data": f"data:;base64,{data}"}}

    files = files_in(
        [part("../a.pdf", PDF_BASE64), part("a.pdf", PNG_BASE64), part("b.csv", "/w==")]
    )
    assert [(file.name, file.mime_type) for file in files] == [
        ("a.pdf", "application/pdf"),
        ("a-2.pdf", "image/png"),
        ("b.csv", "application/octet-stream"),
    ]


def test_a_generated_image_is_one_artifact(responses):
    item = {"type": "image_generation_call", "id": "i", "status": "completed", "result": PNG_BASE64}
    partial = {"type": "response.image_generation_call.partial_image", "partial_image_b64": "AAAA"}
    turn = responses(
        wire.added(item | {"result": None}), partial, wire.done(item), wire.completed(item)
    )
    assert [file.data for file in turn.artifacts] == [PNG]
    assert (turn.tool_calls[0].output, turn.unknown_events) == ("[image.png]", [])


def test_an_output_part_is_one_artifact_and_its_text_is_said_once(responses):
    part = {"type": "output_image", "image_url": PNG_URL}
    item = wire.message("Here")
    item["content"].append(part)
    part_done = {"type": "response.content_part.done", "item_id": "m", "part": part}
    turn = responses(wire.delta("Here"), part_done, wire.done(item), wire.completed(item))
    assert (turn.text, [file.data for file in turn.artifacts], turn.unknown_events) == (
        "Here",
        [PNG],
        [],
    )


@pytest.mark.parametrize("fields", [{"images": [CHAT]}, {"content": [CHAT]}])
def test_a_chat_models_picture(chat, fields):
    turn = chat(
        wire.chunk(content="Here"), wire.chunk(**fields), wire.chunk("stop", content="More")
    )
    assert ([file.data for file in turn.artifacts], turn.unknown_events) == ([PNG], [])
    assert turn.text == "Here\n\nMore"


AWKWARD = st.lists(
    st.sampled_from(["`", "```", "\n", "\r", "é", '"', 'File "a.txt" (text/plain):\n'])
)


@given(st.lists(AWKWARD.map("".join).filter(bool), min_size=1, max_size=3))
def test_a_text_files_content_cannot_end_its_block(texts):
    files = [File.of("a b.txt", "text/plain", text.encode(), "It is cut.") for text in texts]
    assert split_text(content_of("Why?", files, chat_part)) == ("Why?", files)
