"""What the page may ask for. js/src/protocol.ts is generated from it."""

# ruff: noqa: F403
from . import commands, queries
from .commands import *
from .queries import *

Request = queries.Sync | commands.AnyCommand | queries.AnyQuery
