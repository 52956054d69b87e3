"""Finds the store that a path, a URL, the settings or the environment name."""

import os
from pathlib import Path

from ..model.errors import StoreError
from ..model.settings import settings
from .sqlite import FILE, SQLite
from .store import Store

_DEFAULT = ".agentvcr"
_open: dict[Path, Store] = {}


def _file(location: str) -> Path:
    path = Path(location.removeprefix("sqlite:///")).expanduser().resolve()
    return path if path.is_file() or path.suffix in (".sqlite", ".sqlite3", ".db") else path / FILE


def open_store(location: str | os.PathLike[str] | None = None) -> Store:
    """Touches nothing yet: the store is made when it is first used."""
    text = os.fspath(location or settings.store or os.environ.get("AGENTVCR_STORE") or _DEFAULT)
    if "://" in text and not text.startswith("sqlite:///"):
        raise StoreError(
            f"A store is a folder or a SQLite file. {text.partition('://')[0]}:// is not supported."
        )
    file = _file(text)
    known = _open.get(file)
    if known is None or (isinstance(known.database, SQLite) and known.database.replaced()):
        known = _open[file] = Store(SQLite(file))
    return known


def exists(store: Store) -> bool:
    """Lets a reader look without leaving an empty store behind."""
    return not isinstance(store.database, SQLite) or store.database.file.exists()


def is_store(path: Path) -> bool:
    if path.is_dir():
        return (path / FILE).exists()
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
