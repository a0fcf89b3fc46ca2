"""Holds a request's content parts to the openai package's types, and to what the API adds."""

import base64
import functools
import io
import re

from PIL import Image
from pydantic import TypeAdapter, ValidationError

_LONGEST_TEXT = 1_000_000
"""It stands for a model's context."""


class Invalid(Exception):
    """A request that gets a 400."""


def files_of(body):
    """The bytes of each file in a request. Raises `Invalid` for a part that OpenAI refuses."""
    messages, found = body.get("messages") or body["input"], []
    for message in () if isinstance(messages, str) else messages:
        content = message.get("output", message.get("content"))
        if isinstance(content, str) and len(content) > _LONGEST_TEXT:
            raise Invalid("This exceeds the model's context.")
        if isinstance(content, list) and message.get("role", "tool") in ("user", "tool"):
            for part in content if message.get("type") != "reasoning" else ():
                _validate(part, "chat" if "messages" in body else "responses", message.get("role"))
                found += _data_in(part)
    return found


@functools.cache
def _adapter(api, role):
    from openai.types import chat, responses

    if api == "chat":
        is_tool = role == "tool"
        text, anything = (
            chat.ChatCompletionContentPartTextParam,
            chat.ChatCompletionContentPartParam,
        )
        return TypeAdapter(text if is_tool else anything)
    return TypeAdapter(
        responses.ResponseInputContentParam
        if role
        else responses.ResponseFunctionCallOutputItemParam
    )


def _validate(part, api, role):
    if part.get("type") == ("text" if api == "chat" else "input_text"):
        return
    # The API has a default for `detail`, and LangChain relies on that.
    part = {"detail": "auto"} | part if part.get("type") == "input_image" else part
    try:
        _adapter(api, role).validate_python(part, extra="forbid")
    except ValidationError as error:
        raise Invalid(f"Invalid content part of the type {part.get('type')}.") from error


def _data_in(part):
    fields = part | part.get("file", {})
    url = fields.get("image_url") or fields.get("file_data")
    url = url["url"] if isinstance(url, dict) else url
    if url is None or url.startswith("https://"):
        return []
    if not (found := re.match(r"data:([\w/.+-]+);base64,", url)):
        raise Invalid("Expected a base64 data URL.")
    data = base64.b64decode(url[found.end() :], validate=True)
    if "image_url" in fields:
        try:
            picture = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
        except OSError:
            raise Invalid("The image is not valid.") from None
        if picture.get_format_mimetype() != found[1]:
            raise Invalid("The image is not of the type that it claims.")
    elif not fields.get("filename"):
        raise Invalid("A file needs a filename.")
    return [data]


def text_of(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
