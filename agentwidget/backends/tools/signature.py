"""A function's parameters as a JSON schema, and JSON as its arguments.

msgspec does both, except for a parameter that uses pydantic, which the user's own pydantic reads.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, get_args, get_origin

import msgspec

from ...conversation.errors import UsageError
from .schema import Schema, simplified

_PYDANTIC = ("pydantic", "pydantic_core", "annotated_types")
_EMPTY = inspect.Parameter.empty


class InvalidArguments(ValueError):
    """Arguments that do not fit a function. The message says which, and why."""


@dataclass(frozen=True)
class _Parameter:
    """One parameter. `read` turns JSON text into its value, and `default` makes an omitted one."""

    schema: Schema
    read: Callable[[str], Any]
    default: Callable[[], Any] | None = None


class Signature:
    """The parameters that a model may fill in. Those that a `partial` has bound are not."""

    def __init__(self, function: Callable[..., Any], name: str, meanings: Mapping[str, str]):
        try:
            self._signature = inspect.signature(function, eval_str=True)
        except Exception as error:
            raise UsageError(
                f"Cannot read the signature of the tool {name}: {error}. Define its types at the "
                "top level, or wrap it in a typed function."
            ) from error
        self._function = function
        self._parameters: dict[str, _Parameter] = {}
        bound = function.keywords if isinstance(function, functools.partial) else {}
        properties: Schema = {}
        definitions: Schema = {}
        for key, each in self._signature.parameters.items():
            if key not in bound and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                parameter = self._parameters[key] = _parameter(each, name)
                properties[key] = _described(simplified(parameter.schema, definitions), each)
                if meanings.get(key):
                    properties[key]["description"] = meanings[key]
        self.schema: Schema = {
            "type": "object",
            "properties": properties,
            "required": [key for key, each in self._parameters.items() if not each.default],
        } | ({"$defs": definitions} if definitions else {})

    def bind(self, arguments: Any) -> Callable[[], Any]:
        """The call, ready to make. Its values are copies, which the function may change."""
        if not isinstance(arguments, dict):
            raise InvalidArguments("they are not a JSON object")
        unknown = (key for key in arguments if key not in self._parameters)
        problems = [f"there is no argument `{key}`" for key in unknown]
        values = {}
        for key, parameter in self._parameters.items():
            if key in arguments:
                try:
                    values[key] = _value(parameter, arguments[key])
                except Exception as error:  # A user's validator may raise anything.
                    problems.append(f"`{key}`: {_reason(error)}")
            elif parameter.default:
                values[key] = parameter.default()
            else:
                problems.append(f"`{key}` is missing")
        if problems:
            raise InvalidArguments("; ".join(problems))
        call = self._signature.bind_partial()
        call.arguments.update(values)
        return functools.partial(self._function, *call.args, **call.kwargs)


def _parameter(given: inspect.Parameter, tool: str) -> _Parameter:
    kind = Any if given.annotation is _EMPTY else given.annotation
    default = None if given.default is _EMPTY else lambda: given.default
    try:
        if _uses_pydantic(kind) or _uses_pydantic(given.default):
            return _by_pydantic(kind, given.default, default)
        try:
            return _Parameter(msgspec.json.schema(kind), msgspec.json.Decoder(kind).decode, default)
        except TypeError:  # Such as a dataclass that holds a model, or a union of two.
            if "pydantic" not in sys.modules:
                raise
            return _by_pydantic(kind, given.default, default)
    except Exception as error:
        raise UsageError(
            f"The parameter `{given}` of the tool {tool} has no JSON schema. Use text, numbers, "
            "Literal, enums, lists, dicts, dataclasses, TypedDict or pydantic 2 models, or bind "
            "it with functools.partial."
        ) from error


def _uses_pydantic(kind: Any) -> bool:
    classes = (kind if isinstance(kind, type) else type(kind)).__mro__
    is_own = any(each.__module__.partition(".")[0] in _PYDANTIC for each in classes)
    is_own |= hasattr(kind, "__pydantic_validator__")  # Its dataclasses have no base of its own.
    return is_own or any(map(_uses_pydantic, get_args(kind)))


def _by_pydantic(kind: Any, given: Any, default: Callable[[], Any] | None) -> _Parameter:
    import pydantic

    if isinstance(given, pydantic.fields.FieldInfo):  # As in `amount: float = Field(gt=0)`.
        field = pydantic.create_model("Holder", value=(kind, given)).model_fields["value"]
        described = pydantic.Field(description=field.description)
        kind = Annotated[(kind, *field.metadata, described)]
        make = functools.partial(field.get_default, call_default_factory=True)
        default = None if field.is_required() else make
    adapter = pydantic.TypeAdapter(kind)
    return _Parameter(
        adapter.json_schema(), functools.partial(adapter.validate_json, strict=True), default
    )


def _described(schema: Schema, given: inspect.Parameter) -> Schema:
    """The schema with the parameter's default, and the text in `Annotated[int, "..."]`."""
    if get_origin(given.annotation) is Annotated:
        texts = [each for each in get_args(given.annotation) if isinstance(each, str)]
        schema |= {"description": " ".join(texts)} if texts else {}
    if given.default is not _EMPTY and given.default is not None:
        with contextlib.suppress(TypeError, ValueError):
            default = json.dumps(msgspec.to_builtins(given.default), allow_nan=False)
            schema["default"] = json.loads(default)
    return schema


def _value(parameter: _Parameter, given: Any) -> Any:
    """An argument's value. 5.0 counts as 5, but "5" does not: a policy must see what runs."""
    text = json.dumps(given)
    try:
        return parameter.read(text)
    except (ValueError, msgspec.ValidationError):  # In old releases, that is no ValueError.
        whole = json.dumps(json.loads(text, parse_float=_whole))
        if whole == text:
            raise
        return parameter.read(whole)


def _whole(literal: str) -> float:
    number = float(literal)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _reason(error: Any) -> str:
    if _uses_pydantic(error) and hasattr(error, "errors"):
        places = ((e["msg"], ".".join(map(str, e["loc"]))) for e in error.errors())
        return ", ".join(f"{text} - at `$.{place}`" if place else text for text, place in places)
    return str(error)
