"""Exports a run in the format that the file's name asks for."""

import contextlib
import gzip
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from ..errors import StoreError, VCRError
from ..traces.base import ReadableRun
from .files.naming import as_path
from .masked import MaskedRun
from .writers import chrome, folded, jsonl, messages, otlp, tabular

Writer = Callable[[ReadableRun, IO[bytes]], None]


def _text(pieces: Callable[[ReadableRun], Iterable[str]]) -> Writer:
    return lambda run, file: file.writelines(piece.encode(errors="replace") for piece in pieces(run))


def _page(run: ReadableRun) -> list[str]:
    from ..views.page import page

    return [page(run)]


_PAGE = (".html", ".htm")
_WRITERS: dict[tuple[str, ...], Writer] = {
    (".chat.jsonl", ".messages.jsonl"): _text(messages.write),
    (".chrome.json", ".perfetto.json", ".speedscope.json", ".trace.json"): _text(chrome.write),
    (".otlp.json", ".otlp.jsonl", ".otlp", ".json"): _text(otlp.write),
    (".jsonl", ".ndjson"): _text(jsonl.write),
    (".parquet",): tabular.write_parquet,
    (".csv",): tabular.write_csv,
    (".folded",): _text(folded.write),
    _PAGE: _text(_page),
}
"""The first ending that fits wins."""


def export(
    run: ReadableRun, path: str | os.PathLike[str], *, mask: Callable[[str], str] | None = None
) -> Path:
    """Writes the file whole or not at all, for its owner only. `mask` is applied to every string."""
    path = as_path(path)
    name = "." + path.name.lower().removesuffix(".gz")
    write = next((write for endings, write in _WRITERS.items() if name.endswith(endings)), None)
    if write is None:
        raise StoreError(
            f"Cannot tell a format from the name {path.name!r}. End it with one of: "
            f"{', '.join(endings[0] for endings in _WRITERS)}."
        )
    if mask is not None and not callable(mask):
        raise VCRError(f"`mask` must be a function from a string to a string, not {mask!r:.80}.")
    with _replacing(path) as file:
        masked = MaskedRun(run, mask, previews=name.endswith(_PAGE))
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file) as packed:
                write(masked, cast(IO[bytes], packed))
        else:
            write(masked, file)
    return path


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
