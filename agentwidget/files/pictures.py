"""Writes matplotlib figures, and Pillow's and IPython's images, as files."""

from __future__ import annotations

import importlib
import io
from typing import Any

from ..conversation.errors import UsageError
from ..conversation.file import File
from ..conversation.file_names import safe_name, split_suffix
from ..conversation.media_types import SVG, type_within
from .foreign import is_instance

_PNG_MODES = frozenset({"1", "L", "LA", "I;16", "P", "RGB", "RGBA"})
_JPEG_QUALITY = 95
_FIGURES = ("matplotlib.figure.Figure", "matplotlib.figure.SubFigure", "matplotlib.axes.Axes")
_PILLOW = "PIL.Image.Image"
_IPYTHON_SVG = "IPython.core.display.SVG"
_IPYTHON = ("IPython.core.display.Image", _IPYTHON_SVG)


def is_picture(value: object) -> bool:
    """It reads only the value's class, so none of the value's code runs."""
    return is_instance(value, *_FIGURES, _PILLOW, *_IPYTHON)


def is_figure(value: object) -> bool:
    return is_instance(value, *_FIGURES)


def picture_file(picture: Any, stem: str | None = None) -> File:
    """By default it is named like the file that the image came from."""
    source = getattr(picture, "filename", None)
    if stem is None and source and isinstance(source, str):
        stem = split_suffix(safe_name(source))[0]
    stem = stem or ("figure" if is_figure(picture) else "image")
    if is_instance(picture, *_IPYTHON):
        data = picture.data.encode() if isinstance(picture.data, str) else picture.data or b""
    else:
        try:
            data = _drawn(picture) if is_figure(picture) else _saved(picture)
        except Exception as error:  # A figure runs its user's formatters, and TeX.
            raise UsageError(
                f"{stem} cannot be drawn ({type(error).__name__}: {error}). Check that it shows "
                "in the notebook."
            ) from error
    kind = SVG if data and is_instance(picture, _IPYTHON_SVG) else type_within(data)
    if kind is None:
        raise UsageError(
            f"{stem} holds no picture, and an address is not fetched. Make it from a file or "
            "from bytes."
        )
    return File.of(safe_name(stem + kind.suffixes[0]), kind.mime_type, data)


def _drawn(figure: Any) -> bytes:
    buffer = io.BytesIO()
    # Axes may lie in a subfigure, and a whole figure's figure is itself.
    figure.figure.figure.savefig(buffer, format="png", bbox_inches="tight")
    return buffer.getvalue()


def _saved(image: Any) -> bytes:
    """A photograph stays a JPEG, as a PNG of it would be ten times as large."""
    is_photograph = image.format in ("JPEG", "MPO")
    image = importlib.import_module("PIL.ImageOps").exif_transpose(image)
    if image.mode not in (("L", "RGB") if is_photograph else _PNG_MODES):
        image = image.convert("RGBA" if image.mode[-1] in "Aa" and not is_photograph else "RGB")
    buffer = io.BytesIO()
    image.save(buffer, "JPEG" if is_photograph else "PNG", quality=_JPEG_QUALITY)
    return buffer.getvalue()
