"""Reads the data that a live object carries, such as an attachment or an image, and leaves it as it was.

This only serves to tell two such objects apart. None of it is stored, and no object is made from it.
"""

import functools
import gc
import hashlib
import io
import os
import pickle
import stat
import types
import warnings

from ...settings import settings
from . import contents, kinds
from .data_handles import MEMORY_FILES
from .recipes import RECIPES
from .usercode import PACKAGE

Payload = list[object]

_BLOCK = 2**20
_FRAME_OF: dict[type, str] = {types.GeneratorType: "gi_frame", types.AsyncGeneratorType: "ag_frame"}
_ITERATOR_MODULES = ("builtins", "itertools", "_csv")
_PICKLING = ("__getstate__", "__reduce__", "__reduce_ex__")


def of_plain_handle(value: object) -> Payload | None:
    """For files, views and iterators, which are never anything but their data. None for other objects."""
    cls = type(value)
    if isinstance(value, MEMORY_FILES):
        return None if value.closed else [value.getvalue(), value.tell()]
    if type(value) is memoryview:
        return [value.format, value.shape, value.tobytes()]
    if cls is functools.partial:
        return list(contents.parts(value).values())
    if cls in _FRAME_OF:
        frame = getattr(value, _FRAME_OF[cls])
        # A recorded stream is one generator of ours when it is live, and another when it is served.
        if frame is None or str(frame.f_globals.get("__name__")).partition(".")[0] == PACKAGE:
            return None
        return [frame.f_code.co_qualname, dict(frame.f_locals)]
    if (recipe := RECIPES.get(kinds.type_name(cls))) and recipe.is_whole:
        return list(recipe.parts(value).values())
    if cls.__module__ in _ITERATOR_MODULES and hasattr(cls, "__next__"):
        return _of_iterator(value)
    if isinstance(value, io.IOBase) or cls.__module__ == "tempfile":
        return _of_files(value) or None
    return None


class _Nowhere:
    def write(self, data: object) -> None:
        pass


class LibraryObjects:
    """Reads them by what they say of themselves when they are pickled."""

    def __init__(self) -> None:
        self.copyable: dict[int, object] = {}
        """All that was pickled, by id. Each part of a figure leads to the whole, which is tried once."""

    def payload(self, value: object) -> Payload | None:
        """None for a connection. An object that cannot be pickled raises what `pickle` does."""
        cls = type(value)
        if kinds.is_connection(cls) and not cls.__name__.endswith("Request"):
            return None
        if kinds.library_of(cls) in kinds.MACHINERY and not pickles_itself(cls):
            return None
        if id(value) not in self.copyable:
            # To pickle an image that has only been opened would load it, and close its file.
            if files := _of_files(value):
                return files
            pickler = pickle.Pickler(_Nowhere(), 5)
            with warnings.catch_warnings(action="ignore"):
                pickler.dump(value)
            self.copyable |= pickler.memo.copy()
        return _reduced(value)


def pickles_itself(cls: type) -> bool:
    return any(name in vars(base) for base in cls.__mro__[:-1] for name in _PICKLING)


def _reduced(value: object) -> Payload:
    with warnings.catch_warnings(action="ignore"):
        reduced = value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [reduced]
    return [*reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def _of_iterator(iterator: object) -> Payload:
    """Those of `itertools` give their bounds and their position only up to Python 3.13."""
    try:
        return _reduced(iterator)
    except TypeError:
        return gc.get_referents(iterator)


def _of_files(holder: object) -> Payload:
    """The content of the file that it is, or of those that it wraps. A wrapper's name may be random."""
    if isinstance(holder, MEMORY_FILES):
        return [] if holder.closed else [holder.getvalue()]
    if isinstance(holder, io.FileIO):
        return _on_disk(holder)
    inner = [*gc.get_referents(holder), *(contents.own_dict(holder) or {}).values()]
    files = {id(each): each for each in inner if issubclass(type(each), io.IOBase) and each is not holder}
    return [content for file in files.values() for content in _of_files(file)]


def _on_disk(file: io.FileIO) -> Payload:
    """Reads through the file's own descriptor, since it may have no name."""
    if file.closed or not file.readable() or not hasattr(os, "pread"):
        return []
    found, hashed = os.fstat(file.fileno()), hashlib.blake2b()
    if not stat.S_ISREG(found.st_mode):
        return []
    for offset in range(0, min(found.st_size, settings.max_array_bytes), _BLOCK):
        hashed.update(os.pread(file.fileno(), _BLOCK, offset))
    return [found.st_size, hashed.hexdigest()]
