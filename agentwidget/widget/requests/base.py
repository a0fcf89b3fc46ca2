"""What commands and queries have in common."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta

from ..protocol.data import Data

Count = Annotated[int, Meta(ge=0, le=2**53)]
"""An index or a size. Python would read a negative one from the end."""


class BaseRequest(Data, frozen=True, tag=str.lower):
    """The base of every request."""
