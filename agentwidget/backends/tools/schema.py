"""Rewrites a JSON schema in the plain form that most providers take."""

from __future__ import annotations

from typing import Any

Schema = dict[str, Any]

_ONE_BELOW = ("items", "additionalProperties")
_MANY_BELOW = ("anyOf", "oneOf", "allOf", "prefixItems")
_JSON_TYPES = {str: "string", int: "integer"}


def simplified(schema: Schema, shared: Schema) -> Schema:
    """The schema with its references written out. A recursive type is added to `shared`."""
    definitions = schema.get("$defs", {})

    def rewritten(node: Any, within: tuple[str, ...]) -> Any:
        if not isinstance(node, dict):
            return node
        new = {k: v for k, v in node.items() if k not in ("$defs", "title", "discriminator")}
        if name := new.get("$ref", "").rpartition("/")[2]:
            if name not in within:
                del new["$ref"]
                return rewritten(definitions[name] | new, (*within, name))
            if name not in shared:
                shared[name] = {}  # Its own reference to itself must not come here again.
                shared[name] = rewritten(definitions[name], (name,))
        for key in new.keys() & _ONE_BELOW:
            new[key] = rewritten(new[key], within)
        for key in new.keys() & _MANY_BELOW:
            new[key] = [rewritten(each, within) for each in new[key]]
        if "properties" in new:
            new["properties"] = {k: rewritten(v, within) for k, v in new["properties"].items()}
        return _nullable(_typed(new))

    return dict(rewritten(schema, ()))


def _typed(node: Schema) -> Schema:
    kinds = {_JSON_TYPES.get(type(choice)) for choice in node.get("enum", ())}
    return {"type": kinds.pop()} | node if len(kinds) == 1 and None not in kinds else node


def _nullable(node: Schema) -> Schema:
    """`X | None` as a list of two types, since not every provider takes `anyOf`."""
    choices = node.get("anyOf", ())
    others = [choice for choice in choices if choice != {"type": "null"}]
    if (len(choices), len(others)) != (2, 1) or not isinstance(others[0].get("type"), str):
        return node
    merged: Schema = others[0] | {key: value for key, value in node.items() if key != "anyOf"}
    merged["type"] = [merged["type"], "null"]
    if "const" in merged:
        merged["enum"] = [merged.pop("const")]
    return merged | ({"enum": [*merged["enum"], None]} if "enum" in merged else {})
