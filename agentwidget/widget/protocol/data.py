"""What every struct on the wire has in common."""

from msgspec import Struct


class Data(Struct, frozen=True, rename="camel"):
    """The base of everything on the wire."""
