"""The options that a widget has beside those of its sessions."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

from ..backends.options import Option, Options, definitions


class Look(TypedDict, total=False):
    """How a widget looks, and what it leaves in the notebook file and on the disk."""

    title: Annotated[str | None, Option("The header's text. By default, the agent's name.")]
    height: Annotated[int | str, Option("Pixels, 200 or more, or a CSS length.", 540)]
    theme: Annotated[
        Literal["auto", "light", "dark"], Option('"auto" follows the notebook.', "auto")
    ]
    suggestions: Annotated[Sequence[str] | None, Option("Prompts to offer in an empty chat.")]
    placeholder: Annotated[str | None, Option("The hint in the empty prompt box.")]
    layout: Annotated[Any, Option("An ipywidgets Layout, or a dict of its attributes.")]
    static_copy: Annotated[
        bool,
        Option("False keeps the transcript out of the notebook file, and ends autosave.", True),
    ]
    autosave: Annotated[
        bool, Option("False keeps its conversations out of your data folder.", True)
    ]


class ChatOptions(Options, Look, total=False):
    """The options of `AgentChat` and `Compare`."""


LOOK = {name: option.default for name, (_, option) in definitions(Look).items()}
"""The defaults, by name."""


def split_look(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The widget's own options, and its sessions'."""
    look = {name: value for name, value in options.items() if name in LOOK and value is not None}
    return look, {name: value for name, value in options.items() if name not in LOOK}
