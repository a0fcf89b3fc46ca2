"""The files of one HTML transcript, each of which stands in it once."""

from __future__ import annotations

from html import escape

from ..conversation.file import File
from ..conversation.table import Table
from .exported_files import described, download_name, download_url, is_picture, picture_url
from .table_html import note_html, table_html

_PREVIEW_BYTES = 64_000
_PREVIEW_ROWS = 20
_PREVIEW_CELL_CHARS = 500
_EXCERPT_PICTURE_CHARS = 400_000


class PageFiles:
    """Draws pictures and the start of tables, and offers every other file for download."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def drawn(self, file: File) -> str:
        label, anchor = escape(described(file)), f"file-{escape(file.digest[:16])}"
        if file.digest in self._seen:
            return _figure("", f'{label}: <a href="#{anchor}">the same file as above</a>', file)
        self._seen.add(file.digest)
        if is_picture(file):
            return _figure(_picture(file), f'<span id="{anchor}">{label}</span>', file)
        target = f'id="{anchor}" download="{escape(download_name(file))}"'
        link = f'<a {target} href="{download_url(file)}">Download {label}</a>'
        return _figure(_preview(file), link, file)


class ExcerptFiles:
    """Draws pictures while they fit and the start of tables, and only names the rest."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self.picture_chars = 0

    def drawn(self, file: File) -> str:
        label = escape(described(file))
        if file.digest in self._seen:
            return _figure("", f"{label} is shown elsewhere in this conversation.", file)
        chars = len(file.data) * 4 // 3
        fits = self.picture_chars + chars <= _EXCERPT_PICTURE_CHARS and is_picture(file)
        if not (shown := _picture(file) if fits else _preview(file)):
            return _figure("", f"{label} is left out here. The HTML export has it.", file)
        self._seen.add(file.digest)
        self.picture_chars += chars if fits else 0
        return _figure(shown, label, file)


def _figure(shown: str, caption: str, file: File) -> str:
    note = f" <em>{escape(file.note)}</em>" if file.note else ""
    return f"<figure>{shown}<figcaption>{caption}{note}</figcaption></figure>"


def _picture(file: File) -> str:
    return f'<img src="{picture_url(file)}" alt="{escape(file.name)}">'


def _preview(file: File) -> str:
    """A table's first rows. Only the start of a large file is read."""
    is_whole = len(file.data) <= _PREVIEW_BYTES
    start = file.data if is_whole else file.data[: file.data.rfind(b"\n", 0, _PREVIEW_BYTES) + 1]
    if not (table := file.is_csv and start and Table.from_csv(start, file.schema, None)):
        return ""
    if is_whole:
        return table_html(table, _PREVIEW_ROWS, _PREVIEW_CELL_CHARS)
    del table.rows[min(_PREVIEW_ROWS, len(table.rows) - 1) :]  # The last one may be cut short.
    return table_html(table, None, _PREVIEW_CELL_CHARS) + note_html("More rows are not shown.")
