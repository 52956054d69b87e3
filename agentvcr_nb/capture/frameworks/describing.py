"""Keeps an adapter's own faults, such as those from a library that has changed, away from the agent."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeVar

from ...engine.calls import drivers
from ...engine.scope import Scope, within

T = TypeVar("T")


@contextlib.contextmanager
def describing(scope: Scope, name: str) -> Iterator[None]:
    """On a fault, a recording warns and goes on after the block. A fork stops: it could repeat an effect."""
    with within(None):
        try:
            yield
        except Exception as error:
            drivers.failed(scope, name, error)


def described(scope: Scope | None, name: str, describe: Callable[[Scope], T]) -> T | None:
    """None outside a run, and after a fault: the call is then made as if nothing recorded it."""
    if scope is not None:
        with describing(scope, name):
            return describe(scope)
    return None
