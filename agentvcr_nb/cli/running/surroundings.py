"""What the user's code finds around it while a job lasts."""

import atexit
import contextlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from ...api.wire import cut
from ...state.values import usercode

_KEPT = 20_000
_SHOWN = 1000


class Printed(io.RawIOBase):
    """Keeps the end of what is printed, which would otherwise reach a terminal raw, or spoil the JSON."""

    def __init__(self) -> None:
        self._kept = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._kept = (self._kept + bytes(data))[-_KEPT:]
        return len(data)

    def fileno(self) -> int:
        return 2

    @property
    def text(self) -> str:
        whole = cut(self._kept.decode(errors="replace"), 2 * _KEPT).strip()
        return whole if len(whole) <= _SHOWN else f"…{whole[-_SHOWN:]}"

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        raw: Any = self
        stream = io.TextIOWrapper(raw, "utf-8", "replace", write_through=True)
        # Nobody would see a prompt, so nothing waits for an answer.
        stdin, sys.stdin = sys.stdin, io.TextIOWrapper(io.BytesIO())
        try:
            with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
                yield
        finally:
            sys.stdin = stdin

    def close(self) -> None:
        """A logger may hold on to it."""


@contextlib.contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """For what a child process or native code prints."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        if sys.__stdout__:
            sys.__stdout__.flush()
        os.dup2(kept, 1)
        os.close(kept)


@contextlib.contextmanager
def without_exit_handlers() -> Iterator[None]:
    """The agent's `atexit` handlers would run after the fork, with no guard, and repeat their effects."""
    real = atexit.register

    def register(
        function: Callable[..., object], /, *args: object, **kwargs: object
    ) -> Callable[..., object]:
        if usercode.is_user_frame(sys._getframe(1)):
            return function
        return real(function, *args, **kwargs)

    vars(atexit)["register"] = register
    try:
        yield
    finally:
        vars(atexit)["register"] = real


@contextlib.contextmanager
def on_the_path(folder: str) -> Iterator[None]:
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            sys.path.remove(folder)
