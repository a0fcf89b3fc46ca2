"""Digests of all that shapes an answer, so that a journal serves one batch only."""

from __future__ import annotations

import contextlib
import dis
import functools
import hashlib
import inspect
import json
import types
from collections.abc import Iterator
from typing import Any

from ..backends.base import Address, Agent
from ..backends.options import Options
from ..conversation.decisions import Decision
from ..transport.secret_names import IS_SECRET
from ..workspace.targets import Target

_SHAPING = ("actor", "model", "custom_inputs", "databricks_options", "history", "send_history")
_DEPTH = 6
_MUTATORS = {"add", "append", "clear", "extend", "insert", "pop", "remove", "setdefault", "update"}


def fingerprint(address: Address, agent: Agent, options: Options) -> dict[str, str]:
    """Credentials are left out: they are renewed, and even their digest should not be stored."""
    target = address.target
    facts = {name: value for name, value in options.items() if name in _SHAPING}
    facts |= {"policy": _identity(options["policy"]), "input": _identity(options["input"])}
    facts |= {
        "protocol": agent.protocol,
        "user": agent.user,
        "headers": _public(options["headers"]),
    }
    if isinstance(target, Target):
        # The links hold the host: two workspaces may each have an agent of this name.
        facts["target"] = [agent.name, agent.links, target.route, _public(target.params)]
    else:
        facts["target"] = _identity(target) if address.in_kernel else [agent.name, {}, None, {}]
    return {name: _digest(fact) for name, fact in facts.items()}


def _digest(fact: Any) -> str:
    return hashlib.sha256(json.dumps(fact, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _public(pairs: dict[str, str] | None) -> dict[str, str]:
    return {name: value for name, value in (pairs or {}).items() if not IS_SECRET.search(name)}


def _identity(thing: Any, depth: int = _DEPTH) -> Any:
    """Code and constant settings, the same in every process. What can change is left out."""
    if thing is None or isinstance(thing, str | bytes | int | float | Decision):
        return repr(thing)
    if isinstance(thing, types.CodeType):
        constants = [_identity(constant, depth) for constant in thing.co_consts]
        return [thing.co_code.hex(), thing.co_names, constants]
    if depth == 0:
        return None
    inner = functools.partial(_identity, depth=depth - 1)
    if isinstance(thing, tuple):
        return list(map(inner, thing))
    if isinstance(thing, frozenset):
        return sorted(repr(inner(member)) for member in thing)
    if isinstance(thing, functools.partial):
        return inner((thing.func, *thing.args, *sum(sorted(thing.keywords.items()), ())))
    if inspect.ismethod(thing):
        return [inner(thing.__func__), inner(thing.__self__)]
    if inspect.isfunction(thing):
        defaults = (*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values())
        return [thing.__name__, *map(inner, (thing.__code__, *defaults, *_settings(thing)))]
    return _object_identity(thing, depth)


def _object_identity(thing: Any, depth: int) -> Any:
    """An agent object's methods and text settings. Its numbers may be counters."""
    kind = type(thing)
    methods = [getattr(kind, name, None) for name in ("__call__", "predict", "predict_stream")]
    if not any(map(inspect.isfunction, methods)):
        methods = [getattr(kind, "run", None)]  # A backend of the user's own.
    own = [_identity(method, depth - 1) for method in methods if inspect.isfunction(method)]
    settings = getattr(thing, "__dict__", {}) if own else {}
    texts = {name: value for name, value in settings.items() if isinstance(value, str)}
    return [kind.__name__, own, _public(texts)]


def _settings(function: types.FunctionType) -> list[Any]:
    """The outer variables that a function reads and never assigns, such as a system prompt."""
    code = function.__code__
    steps = list(_steps(code))
    read = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    outer = {name: value for name, value in function.__globals__.items() if name in read}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable has no value yet.
            outer[name] = cell.cell_contents
    assigned = {step.argval for step in steps if step.opname in ("STORE_DEREF", "STORE_GLOBAL")}
    # A function that changes a collection may keep its records there, rather than its settings.
    mutates = any(
        step.opname == "STORE_SUBSCR" or (step.opcode in dis.hasname and step.argval in _MUTATORS)
        for step in steps
    )
    module = function.__globals__.get("__name__")
    return [
        value if mutates else _frozen(value, _DEPTH)
        for name, value in sorted(outer.items(), key=lambda pair: pair[0])
        if name not in assigned and not IS_SECRET.search(name)
        # A library's functions have state of their own, and change with its version.
        if not inspect.isfunction(value) or value.__module__ == module or name not in read
    ]


def _steps(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _steps(constant)


def _frozen(value: Any, depth: int) -> Any:
    if isinstance(value, dict):
        value = [pair for pair in value.items() if not IS_SECRET.search(str(pair[0]))]
    if depth and isinstance(value, list | tuple):
        return tuple(_frozen(member, depth - 1) for member in value)
    return frozenset(value) if isinstance(value, set) else value
