"""The `.avcr` file: one run in a zip, with the runs of its tree that had effects.

Those come along so that a fork of the file repeats none of their effects either.
"""

import dataclasses
import io
import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ..errors import StoreError
from ..settings import settings
from ..tape import blobs
from ..tape.blobs import to_bytes, to_text
from ..tape.event_lines import EventLines
from ..tape.row import RunRow, checked_row
from ..tape.signing import sign
from . import cipher, compression
from .annotations import Annotation, latest
from .schema import FORMAT, checked_version

_MANIFEST, _INDEX = "agentvcr.json", "index.json"
_PACK = 2**20
_LARGEST_MANIFEST, _LARGEST_LISTING, _LARGEST_INDEX = 2**16, 2**23, 2**25
_SLACK = 64
"""What compression and encryption can add to a member."""


class SavedRun(NamedTuple):
    """One run of a file."""

    row: RunRow
    events: EventLines
    annotations: Sequence[Annotation] = ()


def write(path: Path, runs: Sequence[SavedRun]) -> None:
    """The first run is the one that the file opens as. The file is written whole or not at all."""
    listed, texts = [], {}
    for row, events, annotations in runs:
        rows, needed = events.whole()
        texts.update(needed)
        fields = {**dataclasses.asdict(row), "owner": "", "pinned": 0, "pruned": 0}
        listed.append({"row": fields, "events": [[seq, to_text(data)] for seq, data in rows]})
        if annotations:
            listed[-1]["annotations"] = msgspec.to_builtins(annotations)
    packs: list[list[bytes]] = [[]]
    size = 0
    for data in texts.values():
        if size + len(data) > _PACK and packs[-1]:
            packs.append([])
            size = 0
        packs[-1].append(data)
        size += len(data)
    sizes = [list(map(len, pack)) for pack in packs]
    # The signature covers which runs there are, and their blobs, which the events name by hash.
    signature = "" if runs[0].events.discredited else _signature(listed, sizes, list(texts))
    members = {_INDEX: json.dumps({"runs": listed, "packs": sizes, "signature": signature}).encode()}
    members.update((f"packs/{number}", b"".join(pack)) for number, pack in enumerate(packs))
    _write_zip(path, members)


def _signature(runs: list[Any], sizes: list[Any], refs: list[str]) -> str:
    return sign("file", json.dumps([runs, sizes, refs]).encode())


def _write_zip(path: Path, members: dict[str, bytes]) -> None:
    lock = cipher.fresh(key) if (key := cipher.chosen_key()) else None
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".avcr") as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as stream:
                with zipfile.ZipFile(
                    stream, "w", zipfile.ZIP_STORED if lock else zipfile.ZIP_DEFLATED
                ) as file:
                    file.writestr(_MANIFEST, json.dumps({"format": FORMAT, "lock": lock and lock.lock}))
                    for name, data in members.items():
                        file.writestr(
                            name, lock.seal(compression.compress(data), name.encode()) if lock else data
                        )
                stream.flush()
                os.fsync(stream.fileno())
            os.replace(draft, path)
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror}. Nothing was changed.") from error


class _Bytes(io.BytesIO):
    """The file's bytes, with a limit on one read: `zipfile` reads the whole list of members at once."""

    largest_read: float = _LARGEST_LISTING

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > self.largest_read:
            raise zipfile.BadZipFile("it has too many members")
        return super().read(size)


def is_archive(path: Path) -> bool:
    if path.suffix.lower() == ".avcr":
        return True
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError:
        return False
    return start.startswith(b"PK\3\4") and _MANIFEST.encode() in start


def _checked_annotations(given: object) -> list[Annotation]:
    """By way of JSON, which refuses the texts and the numbers that a store would."""
    return latest(msgspec.json.decode(json.dumps(given), type=list[Annotation]))


class Archive:
    """An `.avcr` file. It is held in memory, so the file may go away, and is unpacked on demand."""

    def __init__(self, path: Path) -> None:
        self.location = str(path)
        self._lock: cipher.Cipher | None = None
        self._places: dict[str, tuple[int, int, int]] = {}
        self._pack = lru_cache(maxsize=2)(self._read_pack)
        try:
            self._check_size(path.stat().st_size)
            data = _Bytes(path.read_bytes())
            self._zip = zipfile.ZipFile(data)
            data.largest_read = float("inf")
            self._read()
        except (
            msgspec.DecodeError,
            *(zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, NotImplementedError),
            *(ValueError, LookupError, TypeError, AttributeError, OverflowError),
        ) as error:
            raise StoreError(f"{path} is not a readable .avcr file: {error!s:.200}.") from None

    def _check_size(self, size: int) -> None:
        if size > settings.max_file_bytes:
            raise StoreError(
                f"{self.location} holds more than the limit of {settings.max_file_bytes:,} bytes. "
                "If you expect that, raise it with vcr.configure(max_file_bytes=...)."
            )

    def _member(self, name: str, largest: int) -> bytes:
        entry = self._zip.getinfo(name)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is packed in an unknown way")
        if entry.file_size > largest + _SLACK:
            raise ValueError(f"{name} is over its limit of {largest:,} bytes")
        with self._zip.open(entry) as member:
            # With a size, no more than that is ever unpacked.
            data = member.read(entry.file_size + 1)
        if self._lock:
            return compression.decompress(self._lock.open(data, name.encode(), self.location), largest)
        return data

    def _read(self) -> None:
        manifest = json.loads(self._member(_MANIFEST, _LARGEST_MANIFEST))
        checked_version(manifest["format"], self.location)
        if manifest["lock"] is not None:
            self._lock = cipher.unlock(manifest["lock"], f"The file {self.location}")
        index = json.loads(self._member(_INDEX, _LARGEST_INDEX))
        runs, self._sizes = index["runs"], index["packs"]
        if not all(type(size) is int and size >= 0 for sizes in self._sizes for size in sizes):
            raise ValueError("a size is not a number")
        self._check_size(sum(map(sum, self._sizes)))
        if max(map(sum, self._sizes)) > compression.LARGEST:
            raise ValueError(f"a value is over the limit of {compression.LARGEST:,} bytes")
        self._rows = [checked_row(run["row"]) for run in runs]
        self.main = self._rows[0]
        self._events = {
            row.id: [(int(seq), to_bytes(data)) for seq, data in run["events"]]
            for row, run in zip(self._rows, runs, strict=True)
        }
        self.annotations = {
            row.id: _checked_annotations(run.get("annotations", []))
            for row, run in zip(self._rows, runs, strict=True)
        }
        if len(self._events) != len(runs) or any(row.tree != self.main.tree for row in self._rows):
            raise ValueError("its runs are not those of one tree")
        for row in self._rows:
            row.status = "interrupted" if row.status in ("running", "paused") else row.status
        self._find_blobs()
        self.signed_by_user = index["signature"] == _signature(runs, self._sizes, list(self._places))

    def _find_blobs(self) -> None:
        for number, sizes in enumerate(self._sizes):
            data, at = memoryview(self._read_pack(number)), 0
            for size in sizes:
                self._places[blobs.reference(data[at : at + size])] = (number, at, at + size)
                at += size
        # Many events could name one large segment, which would then be held many times over.
        named = (
            ref for rows in self._events.values() for _, data in rows for ref in to_text(data).split("\n")
        )
        self._check_size(sum(place[2] - place[1] for ref in named if (place := self._places.get(ref))))

    def _read_pack(self, number: int) -> bytes:
        size = sum(self._sizes[number])
        data = self._member(f"packs/{number}", size)
        if len(data) != size:
            raise ValueError(f"packs/{number} has the wrong size")
        return data

    def rows(self, **equal: object) -> list[RunRow]:
        return [row for row in self._rows if all(getattr(row, k) == v for k, v in equal.items())]

    def events(self, run: str, since: int = 0) -> list[tuple[int, bytes]]:
        return [event for event in self._events.get(run, []) if event[0] >= since]

    def find_blobs(self, refs: Iterable[str]) -> dict[str, bytes]:
        """The file is in memory, so reading ahead gains nothing."""
        return {}

    def blob(self, ref: str) -> bytes:
        if ref not in self._places:
            raise StoreError(f"{self.location} is damaged: a value is missing, or was changed.")
        number, start, stop = self._places[ref]
        return self._pack(number)[start:stop]
