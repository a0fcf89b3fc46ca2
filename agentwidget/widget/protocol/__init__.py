"""What the kernel tells the page. js/src/protocol.ts is generated from it."""

# ruff: noqa: F403
from .panels import *
from .patches import *
from .turns import *
