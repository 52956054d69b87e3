"""Keeps an adapter's own faults, such as those from a library that has changed, away from the agent."""

import contextlib
from collections.abc import Iterator

from ...engine import raised
from ...engine.scope import Scope, within
from ...engine.stop import Latch


@contextlib.contextmanager
def describing(scope: Scope, name: str) -> Iterator[None]:
    """On a fault, a recording warns and goes on after the block. A fork stops: it could repeat an effect."""
    run = scope.run
    with within(None):
        try:
            yield
        except Exception as error:
            with run.monitor.lock:
                if run.player:
                    run.stop(Latch("error", error=f"{raised.describe(error)} (at {name})"))
                run.fault(f"A call of {name} could not be recorded", error)
