"""The tools' schemas, made from the requests' types, in as few bytes as say the same."""

from typing import Any

import msgspec

from ..requests import Request

_LEFT_OUT = ("title", "default", "minimum")


def tool(request: type[Request], *, only_reads: bool) -> dict[str, Any]:
    (whole,), types = msgspec.json.schema_components([request], ref_template="{name}")
    schema = _short(whole, types)
    del schema["properties"]["tool"]
    schema["required"] = [name for name in schema["required"] if name != "tool"]
    return {
        "name": request.__struct_config__.tag,
        "description": " ".join(schema.pop("description").split()),
        "inputSchema": {key: value for key, value in schema.items() if value != []},
        "annotations": {"readOnlyHint": True} if only_reads else {"destructiveHint": False},
    }


def _short(schema: dict[str, Any], types: dict[str, Any]) -> dict[str, Any]:
    """Some clients take neither `$ref` nor `anyOf`. So of several types, only the first is offered."""
    if "$ref" in schema:
        schema = types[schema["$ref"]]
    if choices := schema.get("anyOf"):
        first = next(choice for choice in choices if choice.get("type") != "null")
        return _short({key: value for key, value in schema.items() if key != "anyOf"} | first, types)
    short = {key: value for key, value in schema.items() if key not in _LEFT_OUT and value not in (False, [])}
    if "properties" in short:
        short["properties"] = {name: _short(each, types) for name, each in short["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(short.get(key), dict):
            is_mixed = "anyOf" in short[key]
            short[key] = {} if is_mixed else _short(short[key], types)
    return short
