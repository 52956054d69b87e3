"""What the functions that see a call of a library's entry point have in common."""

from collections.abc import Callable
from typing import Any

Arguments = tuple[Any, ...]
Seen = Callable[[Arguments, dict[str, Any]], None]
"""It is called with the arguments of an entry point, `self` included, before that runs."""


def argument(args: Arguments, kwargs: dict[str, Any], at: int, *names: str) -> Any:
    if at < len(args):
        return args[at]
    return next((kwargs[name] for name in names if name in kwargs), None)
