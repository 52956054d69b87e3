"""Exports a run in the format that the file's name asks for."""

import contextlib
import gzip
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

from ..errors import StoreError, VCRError
from ..traces.base import ReadableRun
from . import registry
from .files.naming import as_path
from .masked import MaskedRun


def export(
    run: ReadableRun, path: str | os.PathLike[str], *, mask: Callable[[str], str] | None = None
) -> Path:
    """Writes the file whole or not at all, for its owner only. `mask` is applied to every string."""
    path = as_path(path)
    write = _writer_for(path)
    if mask is not None and not callable(mask):
        raise VCRError(f"`mask` must be a function from a string to a string, not {mask!r:.80}.")
    with _replacing(path) as file:
        masked = MaskedRun(run, mask, previews=False)
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file) as packed:
                write(masked, cast(IO[bytes], packed))
        else:
            write(masked, file)
    return path


def _writer_for(path: Path) -> registry.Write:
    writers = registry.writers()
    name = "." + path.name.lower().removesuffix(".gz")
    fitting = [ending for ending in writers if name.endswith(ending)]
    if not fitting:
        raise StoreError(
            f"Cannot tell a format from the name {path.name!r}. End it with one of: {', '.join(writers)}."
        )
    return writers[max(fitting, key=len)]


@contextlib.contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    partial = None
    try:
        handle, partial = tempfile.mkstemp(".partial", ".agentvcr-", path.parent)
        with open(handle, "wb") as file:
            yield file
            file.flush()
            os.fsync(handle)
        os.replace(partial, path)
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from None
    finally:
        if partial:
            Path(partial).unlink(missing_ok=True)
