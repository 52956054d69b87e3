"""The id and name of a run whose file gives none."""

import hashlib
import os
from pathlib import Path

from ...errors import StoreError

_SAMPLE = 1 << 20


def as_path(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(os.path.abspath(os.path.expanduser(path)))
    except (TypeError, ValueError):
        raise StoreError(f"Expected the path of a file or directory, not {path!r:.80}.") from None


def id_of(*texts: bytes) -> str:
    """The same for the same files."""
    digest = hashlib.sha256()
    for text in texts:
        digest.update(b"%d %s %s" % (len(text), text[:_SAMPLE], text[-_SAMPLE:]))
    return digest.hexdigest()[:12]


def name_of(path: Path | None) -> str | None:
    return Path(path.name.removesuffix(".gz")).stem if path else None
