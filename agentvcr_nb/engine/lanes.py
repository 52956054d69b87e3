"""The threads and tasks that work for a run. Each is a lane."""

import asyncio
import contextlib
import contextvars
from typing import Any

from .context import Context, leads_to


class Lanes:
    """Knows which of a run's lanes are still at work."""

    def __init__(self) -> None:
        self.tasks: dict[asyncio.Future[Any], Context] = {}
        self.working: set[str] = set()
        """The threads and pool jobs that run the agent's work, and have not ended."""
        self.used: set[str] = set()
        """The lanes that have made a step."""
        self.any = False
        """Whether the agent's own code, outside any call, has started a lane."""

    @property
    def busy(self) -> bool:
        return bool(self.working or any(not task.get_loop().is_closed() for task in list(self.tasks)))

    def is_at_work(self, lane: str) -> bool:
        """Whether the lane, or one that started it, has not ended. The program's own lane does not count."""
        lanes = self.working | {context.lane for context in list(self.tasks.values())}
        return any(leads_to(other, lane) for other in lanes if other)

    def is_thread(self, lane: str) -> bool:
        """Whether a lane can go on while an event loop is blocked."""
        return lane in self.working or lane.endswith("~")

    def cancel(self) -> None:
        for task in list(self.tasks):
            with contextlib.suppress(RuntimeError):  # its loop is closed
                task.get_loop().call_soon_threadsafe(task.cancel, context=contextvars.Context())
