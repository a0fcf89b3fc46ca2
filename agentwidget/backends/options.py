"""The options of a session. Each is defined here once: its type, meaning, default and scope."""

__lazy_modules__ = ["difflib"]

import difflib
import inspect
import os
import re
import textwrap
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import (
    Annotated,
    Any,
    Literal,
    TypedDict,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
)

from ..conversation.decisions import Decision
from ..conversation.errors import UsageError
from ..conversation.plain_json import plain_json, plain_str
from ..conversation.tool_call import ToolCall
from ..workspace.identity import WorkspaceClient
from .tools.tool import Tool, tools_by_name

Mode = Literal["stream", "wait", "background"]
WireProtocol = Literal["invocations", "responses", "chat"]
Policy = Callable[[ToolCall], Decision | None]
Scope = Literal["conversation", "agent", "any"]
_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    """An option's meaning and default, and what it belongs to.

    `scope` is "conversation" if the next conversation must not inherit it, "agent" if another
    agent must not, and otherwise "any". `wanted` words its type for an error.
    """

    meaning: str
    default: Any = None
    scope: Scope = "agent"
    wanted: str = "text"


class Settings(TypedDict, total=False):
    """The options that can be changed during a conversation."""

    mode: Annotated[
        Mode,
        Option(
            '"wait" asks for the whole answer at once. "background" starts a run and polls it.',
            "stream",
        ),
    ]
    model: Annotated[
        str | None, Option("The model for each run. On a shared route, it names what answers.")
    ]
    system: Annotated[str | None, Option("For a model: its system prompt.")]
    parameters: Annotated[
        dict[str, Any] | None,
        Option(
            'For a model: fields of each request, such as {"max_tokens": 4000}.', wanted="a dict"
        ),
    ]
    custom_inputs: Annotated[
        dict[str, Any] | None,
        Option("JSON that goes with each request. It is never saved.", wanted="a dict"),
    ]
    policy: Annotated[
        Policy | None,
        Option(
            "A function from a ToolCall to a decision, or to None to ask a person.",
            scope="any",
            wanted="a function",
        ),
    ]


class Options(Settings, total=False):
    """The options of `Session`, and of everything that makes one."""

    protocol: Annotated[
        WireProtocol | None,
        Option("The server's protocol, in place of detecting it."),
    ]
    tools: Annotated[
        Sequence[Tool | Callable[..., Any]] | None,
        Option(
            "For a model: typed functions that it may call. Each call waits for a decision, "
            "except with Tool(function, approval=False).",
            wanted="a list of functions",
        ),
    ]
    session_id: Annotated[
        str | None, Option("The conversation's id. By default, a new UUID.", scope="conversation")
    ]
    actor: Annotated[
        str | None,
        Option("Whose memory the agent uses, and who decides. By default, the user.", scope="any"),
    ]
    databricks_options: Annotated[
        dict[str, Any] | None,
        Option('For Model Serving. It is merged over {"return_trace": True}.', wanted="a dict"),
    ]
    input: Annotated[
        Callable[[str], Any] | None,
        Option("A function from the prompt to a custom handler's raw input.", wanted="a function"),
    ]
    history: Annotated[
        Sequence[Mapping[str, Any]] | None,
        Option(
            "Earlier messages to start from, with system messages, content parts and tool calls.",
            scope="conversation",
            wanted='a list of {"role", "content"} messages',
        ),
    ]
    send_history: Annotated[
        bool, Option("False sends only the new message.", True, wanted="True or False")
    ]
    workspace: Annotated[
        WorkspaceClient | None,
        Option(
            "The WorkspaceClient to sign in with.",
            scope="any",
            wanted="a WorkspaceClient (for a profile, use profile=)",
        ),
    ]
    profile: Annotated[
        str | None, Option("The Databricks CLI profile to sign in with.", scope="any")
    ]
    headers: Annotated[
        dict[str, str] | None,
        Option("Headers for a URL, in place of the Databricks sign-in.", wanted="a dict"),
    ]
    tracking_uri: Annotated[
        str | None, Option("The MLflow server or store that has the traces.", scope="any")
    ]
    experiment: Annotated[
        str | int | None, Option("The experiment that has the traces.", wanted="a name or an id")
    ]
    journal: Annotated[
        str | os.PathLike[str] | None,
        Option(
            "A file to append to as things happen, and to continue from.",
            scope="conversation",
            wanted="a path",
        ),
    ]
    reconnect_timeout: Annotated[
        float,
        Option(
            "Seconds to keep returning to a server that does not answer.",
            120.0,
            "any",
            "a number of seconds",
        ),
    ]


def definitions(group: type) -> dict[str, tuple[Any, Option]]:
    """The type and the `Option` of each name in a group of options."""
    return {name: get_args(annotation)[:2] for name, annotation in group.__annotations__.items()}


MODES: tuple[Mode, ...] = get_args(Mode)
_DEFINED = definitions(Options)
DEFAULTS = {name: option.default for name, (_, option) in _DEFINED.items()}
MODEL_OPTIONS = ("system", "parameters", "tools")
_JSON = ("custom_inputs", "databricks_options", "parameters")
_OWN_FIELDS = {
    "messages": "pass history= or system=",
    "input": "pass history= or system=",
    "model": "pass model=",
    "stream": 'pass mode="wait" for no stream',
}
"""The fields of a request that `parameters` cannot set, and what does."""
_HEADER_TEXT = re.compile(r"[ -~]*")
_HOST_AND_PORT = re.compile(r"[\w.-]+:\d+(/|$)")


class _Resolved(dict[str, Any]):
    """Every option with its value. Its repr shows none, as some are secret."""

    def __repr__(self) -> str:
        return "Options(...)"


def resolve(given: Mapping[str, Any], also: Iterable[str] = ()) -> Options:
    """Every option, checked, with its default where it is missing or None.

    `also` names the caller's own keywords, for the suggestion.
    """
    for name in given.keys() - _DEFINED.keys():
        known = [*_DEFINED, *also]
        nearest = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Use {', '.join(known)}."
        raise TypeError(f"Unknown option {name!r}. {hint}")
    present = {name: value for name, value in given.items() if value is not None}
    return changed(cast(Options, DEFAULTS), **present)


def changed(options: Options, **changes: Any) -> Options:
    """A copy with some options changed, and checked."""
    for name, value in changes.items():
        _require_type(name, value)
        changes[name] = plain_json(value, name) if name in _JSON and value else plain_str(value)
        if name in MODEL_OPTIONS and not value:
            changes[name] = None
        elif name == "tools":
            changes[name] = tuple(tools_by_name(value).values())
    new = cast(Options, _Resolved(options, **changes))
    _require_sense(new)
    return new


def inherited(options: Options, *scopes: Scope) -> dict[str, Any]:
    """The options that have one of these scopes."""
    return {name: value for name, value in options.items() if _DEFINED[name][1].scope in scopes}


def takes_options(
    group: type, *, without: Iterable[str] = ()
) -> Callable[[_Decorated], _Decorated]:
    """Spell out the `**options` of a function or a class, for `help()` and for completion."""

    def decorate(target: _Decorated) -> _Decorated:
        function: Any = vars(target)["__init__"] if inspect.isclass(target) else target
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        lines = [inspect.cleandoc(target.__doc__ or ""), "", "Options:"]
        for name, (kind, option) in definitions(group).items():
            if name not in without:
                keyword = inspect.Parameter.KEYWORD_ONLY
                parameters.append(
                    inspect.Parameter(name, keyword, default=option.default, annotation=kind)
                )
                lines += textwrap.wrap(
                    f"    {name}: {option.meaning}", 96, subsequent_indent=" " * 8
                )
        function.__signature__ = signature.replace(parameters=parameters)
        target.__doc__ = "\n".join(lines)
        return target

    return decorate


def _require_type(name: str, value: object) -> None:
    kind, option = _DEFINED[name]
    members = get_args(kind) if get_origin(kind) in (Union, types.UnionType) else (kind,)
    choices = [choice for m in members if get_origin(m) is Literal for choice in get_args(m)]
    classes = [get_origin(m) or m for m in members if get_origin(m) is not Literal]
    if isinstance(value, (*classes, int) if float in classes else tuple(classes)):
        return
    if not choices:
        raise UsageError(f"{name} must be {option.wanted}, not {type(value).__name__}.")
    if value not in choices:
        raise UsageError(f"{name}={value!r} is unknown. Use one of {', '.join(choices)}.")


def _require_sense(options: Options) -> None:
    if not options["reconnect_timeout"] >= 0:  # NaN too.
        raise UsageError("reconnect_timeout must be a number of seconds, 0 or more.")
    if _HOST_AND_PORT.match(options["tracking_uri"] or ""):
        raise UsageError("tracking_uri has no scheme. Write it like http://localhost:5000.")
    if inspect.iscoroutinefunction(options["policy"]):
        raise UsageError("policy must be a plain function. It runs on a thread, and may block.")
    if options["session_id"] == "":
        raise UsageError("session_id is empty. Give one, or leave it out for a new one.")
    if options["workspace"] is not None and options["profile"]:
        raise UsageError("Pass workspace= or profile=, not both.")
    parameters = options["parameters"] or {}
    for name in parameters.keys() & _OWN_FIELDS.keys():
        raise UsageError(f"parameters cannot set {name!r}. Leave it out, and {_OWN_FIELDS[name]}.")
    if not isinstance(parameters.get("tools", []), list):
        raise UsageError('"tools" in parameters must be a list. For functions, pass tools=.')
    for pair in (options["headers"] or {}).items():
        if not all(isinstance(text, str) and _HEADER_TEXT.fullmatch(text) for text in pair):
            raise UsageError(f"The header {pair[0]!r} must be one line of ASCII text.")
