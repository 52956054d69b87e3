"""A file's text as UTF-8 with LF line ends, however it was packed and encoded."""

import codecs
import gzip
import os
import stat
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import StoreError
from . import limits

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive. Unpack it, and load the file or directory inside",
    b"BZh": "packed with bzip2. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"PAR1": "a Parquet table, which is not read as a run. Open it with pandas.read_parquet",
}
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".log", ".traj", ".vcr", ".otlp")


@dataclass
class FileText:
    name: str
    data: bytes
    notes: list[str] = field(default_factory=list)
    """What the user should be warned of."""
    path: Path | None = None
    size: int = 0
    """How many bytes of the file were read."""
    plain: bool = False
    """Whether the end of `data` is the end of the file byte for byte, so that reading can go on there."""


def load(path: Path) -> FileText:
    raw = read_bytes(path)
    source = FileText(str(path), raw, path=path, size=len(raw))
    if raw.startswith(b"\x1f\x8b"):
        source.data = _unpack(path, source.notes)
    for magic, what in _NOT_TEXT.items():
        if source.data.startswith(magic):
            raise StoreError(f"{path} is {what}.")
    text = _from_wide(source.data)
    if b"\n" not in text and b"\r" in text.rstrip():
        text = text.replace(b"\r", b"\n")
    source.plain = text is raw
    source.data = text.removeprefix(codecs.BOM_UTF8)
    limits.check_lines(source.data, source.name)
    return source


def read_bytes(path: Path, start: int = 0) -> bytes:
    try:
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise StoreError(f"{path} is not a regular file. Give the path of a saved trace or log.")
        if found.st_size > limits.FILE_BYTES:
            raise limits.OverLimit(
                f"{path} is larger than {limits.FILE_BYTES // limits.MIB} MiB. Split it, and load one part."
            )
        with path.open("rb") as file:
            file.seek(start)
            return file.read()
    except (OSError, ValueError) as error:
        raise StoreError(
            f"Cannot read {path}: {getattr(error, 'strerror', error)}. Check the path."
        ) from None


def size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except OSError:
        return None


def files_in(directory: Path) -> list[Path]:
    """The files that may hold a trace, by name. Subdirectories and hidden files are left out."""
    try:
        names = sorted(os.listdir(directory))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise StoreError(f"Cannot list {directory}: {reason}. Give the path of a directory.") from None
    # A rotated log ends in a number: agent.log.1, agent.jsonl.2.gz.
    wanted = (n for n in names if n.lower().removesuffix(".gz").rstrip("0123456789.").endswith(_SUFFIXES))
    return [directory / name for name in wanted if name[0] != "." and (directory / name).is_file()]


def _unpack(path: Path, notes: list[str]) -> bytes:
    data, checked = bytearray(), 0
    try:
        with gzip.open(path) as file:
            while piece := file.read1(limits.MIB):
                data += piece
                checked = limits.check_lines(data, str(path), checked)
                if len(data) > limits.UNPACKED_BYTES:
                    raise limits.OverLimit(
                        f"{path} unpacks to more than {limits.UNPACKED_BYTES // limits.MIB} MiB. "
                        "If you trust it, unpack it and load the result."
                    )
    except EOFError:
        if not data:
            raise StoreError(f"{path} is a gzip file that is cut off. Copy it again.") from None
        notes.append(f"{path} is a gzip file that is cut off: its end is missing.")
    except (OSError, zlib.error) as error:
        raise StoreError(f"{path} is a damaged gzip file ({error}). Copy it again.") from None
    return bytes(data)


def _from_wide(data: bytes) -> bytes:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace").encode()
    # With no mark, the zero bytes of the first two ASCII characters tell.
    zeros = tuple(byte == 0 for byte in data[:4])
    if zeros in ((False, True, False, True), (True, False, True, False)):
        return data.decode("utf-16-be" if zeros[0] else "utf-16-le", "replace").encode()
    return data
