"""A file as an export holds it: in a data URL, in a form that runs nothing when it is opened."""

from __future__ import annotations

import base64
import re
from urllib.parse import quote

from ..conversation.file import File
from ..conversation.file_names import safe_name
from ..conversation.media_types import SVG, UNKNOWN
from ..conversation.spreadsheet import spreadsheet_text
from ..conversation.tables import file_table
from ..files.picture_size import picture_size, picture_type

_RUNS_IN_A_BROWSER = re.compile(r"\.([msx]?html?|mht|xht|hta|svgz?|xml|xslt?)\Z", re.IGNORECASE)


def described(file: File) -> str:
    """Its name and its size."""
    size = len(file.data)
    amount = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} KB"
    return f"{safe_name(file.name)} ({amount if size >= 1e3 else f'{size} B'})"


def is_picture(file: File) -> bool:
    return picture_size(picture_type(file.mime_type, file.data), file.data) is not None


def picture_url(file: File) -> str:
    """An SVG is an image within one of ours, so that it stays inert in a tab of its own too."""
    mime_type = picture_type(file.mime_type, file.data)
    url = _data_url(mime_type, file.data)
    if mime_type != SVG.mime_type or not (size := picture_size(mime_type, file.data)):
        return url
    box = 'width="{}" height="{}"'.format(*size)
    frame = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {}" '.format(*size)
    start, end = f'{frame}{box}><image {box} href="', '"/></svg>'
    return f"data:{mime_type},{quote(start)}{url}{quote(end)}"


def download_url(file: File) -> str:
    """With no type, so that a browser saves it and never shows it."""
    table = file.schema and file_table(file)
    if not table:
        return _data_url(UNKNOWN, file.data)
    # We wrote this CSV from a data frame, so its text must stay text in a spreadsheet.
    text = spreadsheet_text(table, range(len(table.rows)), ",")
    return _data_url(UNKNOWN, text.encode("utf-8-sig"))


def download_name(file: File) -> str:
    """What a browser would run on a double click is saved as text."""
    name = safe_name(file.name)
    is_markup = "." not in name and re.search("html|xml", file.mime_type)
    return f"{name}.txt" if is_markup or _RUNS_IN_A_BROWSER.search(name) else name


def _data_url(mime_type: str, data: bytes) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(data).decode()}"
