"""The `.avcr` file: one run in a zip, with the runs of its tree that had effects.

Those come along so that a fork of the file repeats none of their effects either.
"""

import dataclasses
import json
import os
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

from ..model.errors import StoreError
from . import blobs
from .blobs import to_bytes, to_text
from .database import FORMAT
from .events import Events
from .rows import Row
from .store import check_version

_MANIFEST = "agentvcr.json"
_LARGEST_UNPACKED = 2**31
_PACK = 2**20


def write(path: Path, runs: list[tuple[Row, Events]]) -> None:
    """The first run is the one that the file opens as. The file is written whole or not at all."""
    listed, texts = [], {}
    for row, events in runs:
        rows, needed = events.whole()
        texts.update(needed)
        fields = {**dataclasses.asdict(row), "owner": "", "pinned": 0}
        listed.append({"row": fields, "events": [[seq, to_text(data)] for seq, data in rows]})
    packs: list[dict[str, bytes]] = [{}]
    size = 0
    for ref, data in texts.items():
        if size > _PACK:
            packs.append({})
            size = 0
        packs[-1][ref] = data
        size += len(data)
    index = [{ref: len(data) for ref, data in pack.items()} for pack in packs]
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".avcr") as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as file:
                file.writestr(_MANIFEST, json.dumps({"format": FORMAT, "runs": listed, "packs": index}))
                for number, pack in enumerate(packs):
                    file.writestr(f"packs/{number}", b"".join(pack.values()))
            os.replace(draft, path)
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror}.") from error


def is_archive(path: Path) -> bool:
    if path.suffix.lower() == ".avcr":
        return True
    try:
        with zipfile.ZipFile(path) as file:
            return _MANIFEST in file.namelist()
    except (zipfile.BadZipFile, OSError, NotImplementedError):
        return False


class Archive:
    """Read whole when opened, so that the file may go away."""

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._texts: dict[str, bytes] = {}
        try:
            with zipfile.ZipFile(path) as file:
                self._read(file)
        except (
            *(zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, NotImplementedError),
            *(ValueError, LookupError, TypeError, AttributeError),
        ) as error:
            raise StoreError(f"{path} is not a readable .avcr file: {error}.") from None

    def _read(self, file: zipfile.ZipFile) -> None:
        sizes = [entry.file_size for entry in file.infolist()]
        if sum(sizes) > _LARGEST_UNPACKED or max(sizes, default=0) > blobs.LARGEST + _PACK:
            raise StoreError(
                f"{self.location} unpacks to more than the limit of {_LARGEST_UNPACKED >> 30} GB."
            )
        manifest = json.loads(file.read(_MANIFEST))
        check_version(manifest["format"], self.location)
        self._rows = [Row(**run["row"]) for run in manifest["runs"]]
        self.main = self._rows[0]
        self._events = {
            row.id: [(int(seq), to_bytes(data)) for seq, data in run["events"]]
            for row, run in zip(self._rows, manifest["runs"], strict=True)
        }
        for row in self._rows:
            if row.status in ("running", "paused"):
                row.status = "interrupted"
        for number, pack in enumerate(manifest["packs"]):
            data, at = file.read(f"packs/{number}"), 0
            for ref, size in pack.items():
                self._texts[ref] = data[at : at + size]
                at += size

    def rows(self, **equal: Any) -> list[Row]:
        return [row for row in self._rows if all(getattr(row, k) == v for k, v in equal.items())]

    def events(self, run: str, since: int = 0) -> list[tuple[int, bytes]]:
        return [event for event in self._events.get(run, []) if event[0] >= since]

    def blob(self, ref: str) -> bytes:
        if ref not in self._texts:
            raise StoreError(f"{self.location} is damaged: a value is missing.")
        return self._texts[ref]
