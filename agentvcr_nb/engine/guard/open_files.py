"""Watches the files and pipes that are open already. Their writes raise no audit event.

A replay or a fork finds them among all objects of the process, so it does not matter who holds them. A text
file is made to pass each write on at once, and its buffer is hooked. That also catches a `csv.writer`, which
keeps the `write` that the file had when it was made.
"""

import contextlib
import gc
import io
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from ...state.codec.encode import Shadow
from ...workspace.file_objects import BUFFERS, FILES, in_the_process
from ..hooks.patches import Patches
from . import commands, effects

_READING = ("read", "read1")


def _held_by(handles: Iterable[Shadow]) -> list[Any]:
    """A recording cannot afford the search. It takes the state's files, also those inside a writer."""
    found = []
    for shadow in handles:
        near = [shadow.value]
        if type(shadow.value).__module__ in ("_csv", "subprocess", "zipfile", "tarfile", "tempfile", "gzip"):
            for _ in range(2):
                near += [each for each in gc.get_referents(*near) if not isinstance(each, type)]
        found += [each for each in near if type(each) in FILES]
    return found


def _layers(file: Any) -> list[Any]:
    """A file, its buffer and its raw file, as far as it has those."""
    layers = [file]
    for inside in ("buffer", "raw"):
        if (lower := getattr(layers[-1], inside, None)) is not None:
            layers.append(lower)
    return layers


def _hook(file: Any, patches: Patches) -> None:
    name, own = file.name, vars(file)
    methods = ("write", "truncate", *(_READING if type(file) is io.BufferedRandom else ()))

    def hooked(method: str) -> Callable[..., object]:
        def write(*args: object) -> object:
            if method in _READING:
                effects.reads_file(name)
            elif isinstance(name, int):
                commands.writes_to_a_pipe(name)
            else:
                effects.writes_file(name)
            return getattr(type(reference()), method)(reference(), *args)

        return write

    def unhook() -> None:
        for method in methods:
            own.pop(method, None)

    # Nothing here holds the file, so that it still closes when its owner lets go of it.
    # In a cycle the reference ends before the owner's last writes, such as an archive's directory.
    reference = weakref.ref(file, lambda ended: unhook())
    own.update({method: hooked(method) for method in methods})
    patches.later(unhook)


def _write_through(text: io.TextIOWrapper, patches: Patches) -> None:
    reference = weakref.ref(text)

    def buffer_again() -> None:
        if (file := reference()) is not None:
            file.reconfigure(write_through=False)

    text.reconfigure(write_through=True)
    patches.later(buffer_again)


def _binary_layer(file: Any) -> Any:
    return next((layer for layer in _layers(file) if type(layer) in (*BUFFERS, io.FileIO)), None)


def watch_one(file: Any, patches: Patches) -> None:
    if type(file) is io.TextIOWrapper and not file.write_through:
        _write_through(file, patches)
    if "write" not in vars(binary := _binary_layer(file)):
        _hook(binary, patches)


def watch(handles: list[Shadow], patches: Patches, *, everywhere: bool) -> None:
    """`handles` are those that the run starts with."""
    files = in_the_process() if everywhere else _held_by(handles)
    streams = (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__)
    passed_by: set[int] = set()
    for stream in streams if files else ():
        with contextlib.suppress(ValueError):
            passed_by.update(map(id, _layers(stream)))
    # The outer layers come first, so that a raw file is hooked only where it has no buffer.
    for file in sorted(files, key=lambda file: type(file) is io.FileIO):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            binary = _binary_layer(file)
            if binary is None or id(file) in passed_by or not file.writable() or file.fileno() <= 2:
                continue
            watch_one(file, patches)
            passed_by.update(map(id, _layers(binary)[1:]))
