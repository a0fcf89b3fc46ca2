"""Splits a body into server-sent events, including the forms that real servers bend them into."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator

ServerEvent = tuple[str, str, str]
"""An event's id, name and data."""


def server_events(chunks: Iterable[bytes]) -> Iterator[tuple[list[ServerEvent], bool]]:
    """The events that each chunk ends. False marks a last one that lacks its blank line.

    Events are UTF-8, whatever the headers say.
    """
    id, name = "", ""
    data: list[str] = []
    for lines in _lines(chunks):
        events: list[ServerEvent] = []
        for line in lines:
            if not line:
                if data or name:
                    events.append((id, name, "\n".join(data)))
                    name, data = "", []
                continue
            field, _, value = line.partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif field == "event":
                name = value.removeprefix(" ")
            elif field == "id":
                id = value.removeprefix(" ")
            elif field == "error":  # llama.cpp and GPUStack report a failure in a field of its own.
                name = field
                data.append(value.removeprefix(" "))
            elif line.startswith("{"):  # A failing server may write its error with no field name.
                data.append(line)
        if events:
            yield events, True
    if data or name:
        yield [(id, name, "\n".join(data))], False


def _lines(chunks: Iterable[bytes]) -> Iterator[list[str]]:
    """The lines that each chunk ends. Unlike `str.splitlines`, it keeps Unicode line separators."""
    begun: list[str] = []
    is_after_return = False
    for text in codecs.iterdecode(chunks, "utf-8-sig", "replace"):
        if is_after_return or "\r" in text:
            text, is_after_return = text.removeprefix("\n" * is_after_return), text.endswith("\r")
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        whole = text.split("\n")
        rest = whole.pop()
        if whole and begun:
            whole[0], begun = "".join([*begun, whole[0]]), []
        yield whole
        if rest:
            begun.append(rest)
    if begun:
        yield ["".join(begun)]
