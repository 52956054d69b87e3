"""Keeps an adapter's own faults, such as those from a library that has changed, away from the agent."""

import contextlib
from collections.abc import Iterator

from ...engine import seam
from ...engine.scope import Scope, within


@contextlib.contextmanager
def describing(scope: Scope, name: str) -> Iterator[None]:
    """On a fault, a recording warns and goes on after the block. A fork stops: it could repeat an effect."""
    with within(None):
        try:
            yield
        except Exception as error:
            seam.failed(scope, name, error)
