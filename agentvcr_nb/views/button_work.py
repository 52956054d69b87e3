"""Runs a button's work as a cell would run: on the kernel's loop, alone, and open to an interrupt.

A widget's callback is no cell. It may be on another thread, what it prints reaches nobody, and between
cells the kernel ignores the interrupt signal.
"""

import _thread
import asyncio
import contextlib
import io
import signal
import sys
import threading
from collections.abc import AsyncIterator, Coroutine, Iterator
from concurrent.futures import Future
from typing import TextIO

from ..errors import VCRError

_KEPT = 20_000
_PATIENCE_S = 2
_scheduled: set[Future[None]] = set()
"""The loop keeps only a weak reference to a task, so unfinished work is kept here."""


def _kernel() -> object:
    """The Jupyter kernel, or None outside one."""
    ipython = sys.modules.get("IPython")
    if ipython is None:
        return None
    return getattr(ipython.get_ipython(), "kernel", None)


def schedule(work: Coroutine[object, object, None]) -> None:
    """Starts the work on the kernel's loop, or else on the running one. With neither, runs it at once."""
    loop = getattr(getattr(_kernel(), "io_loop", None), "asyncio_loop", None)
    if loop is None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return asyncio.run(work)
    future = asyncio.run_coroutine_threadsafe(work, loop)
    _scheduled.add(future)
    future.add_done_callback(_scheduled.discard)


@contextlib.asynccontextmanager
async def between_cells() -> AsyncIterator[None]:
    """Makes cells wait: one that ran during a fork would see its variables, and lose its own changes."""
    kernel = _kernel()
    with contextlib.ExitStack() as held:
        try:
            if lock := getattr(kernel, "_main_asyncio_lock", None):
                await asyncio.wait_for(lock.acquire(), _PATIENCE_S)
                held.callback(lock.release)
            elif enqueue := getattr(kernel, "schedule_dispatch", None):
                # ipykernel 6 takes one message at a time from a queue, so the work takes a turn in it.
                has_turn, is_done = asyncio.Event(), asyncio.Event()
                held.callback(is_done.set)
                enqueue(_hold_turn, has_turn, is_done)
                await asyncio.wait_for(has_turn.wait(), _PATIENCE_S)
        except TimeoutError:
            raise VCRError("A cell is running. Try again when it has finished.") from None
        yield


async def _hold_turn(has_turn: asyncio.Event, is_done: asyncio.Event) -> None:
    has_turn.set()
    await is_done.wait()


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Lets the kernel's interrupt stop the current task."""
    task = asyncio.current_task()
    if task is None or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        if asyncio.current_task(task.get_loop()) is task:
            raise KeyboardInterrupt
        # The task is waiting, and a KeyboardInterrupt in the loop itself would end the kernel.
        task.get_loop().call_soon_threadsafe(task.cancel)

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def interrupt() -> None:
    """Does what the kernel's interrupt does. A real signal also ends a wait for the network."""
    main = threading.main_thread().ident
    if main and hasattr(signal, "pthread_kill"):
        signal.pthread_kill(main, signal.SIGINT)
    else:
        _thread.interrupt_main()


class Printed(io.TextIOBase):
    """Keeps the end of what is printed. A logger that holds on to it later reaches the real stream."""

    def __init__(self) -> None:
        self.text = ""
        self._real_stream: TextIO | None = None

    def write(self, text: str) -> int:
        if self._real_stream is None:
            self.text = (self.text + text)[-_KEPT:]
        else:
            self._real_stream.write(text)
        return len(text)

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        try:
            with contextlib.redirect_stdout(self), contextlib.redirect_stderr(self):
                yield
        finally:
            self._real_stream = sys.stdout
