"""One way to wait, for threads and tasks alike.

What may have to wait is written once, as a generator that yields whenever it cannot go on yet. The two
drivers here run it under the run's lock, and try again when something has changed.
"""

import asyncio
import contextlib
import functools
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from .context import within

T = TypeVar("T")
_POLL_S = 0.02


class Release:
    """Yielded in place of None: wait for something else, with the lock released."""

    def wait(self) -> None:
        raise NotImplementedError

    async def await_(self) -> None:
        raise NotImplementedError


Waits = Generator[Any, None, T]
"""Work that yields whenever it has to wait, and is then tried again."""


class Monitor:
    """The lock of a run, and the means to wait until something in the run has changed."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._change = threading.Condition(self.lock)
        self._waiting = 0
        self._sleepers: set[asyncio.Future[None]] = set()
        self.blocks_a_loop = False
        """True while the waiting call is a sync one on an event loop's thread. No task can go on then."""

    def changed(self) -> None:
        if self._waiting:
            self._change.notify_all()
        for future in self._sleepers:
            with contextlib.suppress(RuntimeError):  # its loop is closed
                future.get_loop().call_soon_threadsafe(_wake, future)
        self._sleepers.clear()

    def _wait(self) -> None:
        self._waiting += 1
        try:
            self._change.wait(_POLL_S)
        finally:
            self._waiting -= 1

    def drive(self, waits: Waits[T]) -> T:
        with within(None), contextlib.closing(waits):
            while True:
                with self.lock:
                    self.blocks_a_loop = asyncio._get_running_loop() is not None
                    try:
                        release = next(waits)
                    except StopIteration as done:
                        return done.value
                    if release is None:
                        self._wait()
                        continue
                release.wait()

    async def adrive(self, waits: Waits[T]) -> T:
        loop = asyncio.get_running_loop()
        step: Callable[[], Release | None] = waits.__next__
        while True:
            with within(None), self.lock:
                self.blocks_a_loop = False
                try:
                    release = step()
                except StopIteration as done:
                    return done.value
                future = loop.create_future()
                self._sleepers.add(future)
            timer = loop.call_later(_POLL_S, _wake, future)
            try:
                await (future if release is None else release.await_())
                step = waits.__next__
            except asyncio.CancelledError as cancelled:
                step = functools.partial(waits.throw, cancelled)
            finally:
                timer.cancel()
                with self.lock:
                    self._sleepers.discard(future)


def _wake(future: "asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)
