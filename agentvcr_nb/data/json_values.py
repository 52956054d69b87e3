"""JSON data as Python values."""

from collections.abc import Callable
from typing import Any

JsonObject = dict[str, Any]
"""Parsed JSON whose shape somebody else decides, such as the body of a request."""


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON data with `change` applied to each string, keys too. A tuple becomes a list."""
    kind = type(value)
    if kind is str:
        return change(value)
    if kind is list or kind is tuple:
        return [change(v) if type(v) is str else map_text(v, change) for v in value]
    if kind is dict:
        return {change(k) if type(k) is str else k: map_text(v, change) for k, v in value.items()}
    return value
