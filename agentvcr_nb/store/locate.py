"""Finds the store that a path, a URL, the settings or the environment name."""

import os
from pathlib import Path

from ..errors import StoreError
from ..session import session
from ..settings import settings
from .postgres import Postgres
from .sqlite import DEFAULT_FOLDER, FILE, SQLite
from .store import Store

SUFFIXES = (".sqlite", ".sqlite3", ".db")
"""A path with one of these is the database itself, and not its folder."""


class _Stores:
    def __init__(self) -> None:
        self.open: dict[Path | str, Store] = {}
        """By their files or URLs."""


_stores = session.part(_Stores)


def forget(store: Store) -> None:
    """The next `open_store` of its location makes a new object."""
    _stores.open = {where: other for where, other in _stores.open.items() if other is not store}


def _file(location: str) -> Path:
    try:
        path = Path(location.removeprefix("sqlite:///")).expanduser().resolve()
        return path if os.path.isfile(path) or path.suffix in SUFFIXES else path / FILE
    except (OSError, ValueError, RuntimeError) as error:
        raise StoreError(f"{location!r:.200} cannot be the path of a store: {error}.") from None


def is_server(location: object) -> bool:
    return isinstance(location, str) and location.startswith(("postgresql://", "postgres://"))


def open_store(location: str | os.PathLike[str] | None = None) -> Store:
    """The store at a location. Nothing is written until it is first used."""
    if not isinstance(location, str | os.PathLike | None):
        raise StoreError(f"A store is given by a path or a URL, not by {type(location).__name__}.")
    text = os.fspath(location or settings.store or os.environ.get("AGENTVCR_STORE") or DEFAULT_FOLDER)
    if is_server(text):
        return _stores.open.get(text) or _stores.open.setdefault(text, Store(Postgres(text)))
    if "://" in text and not text.startswith("sqlite:///"):
        raise StoreError(
            "A store is a folder, a SQLite file or a postgresql:// URL. "
            f"{text.partition('://')[0]}:// is not supported."
        )
    file = _file(text)
    known = _stores.open.get(file)
    if known is None or (isinstance(known.database, SQLite) and known.database.replaced()):
        known = _stores.open[file] = Store(SQLite(file))
    return known


def exists(store: Store) -> bool:
    """Whether there is a store yet. A reader asks first, so that it leaves no empty one behind."""
    try:
        return not isinstance(store.database, SQLite) or os.path.getsize(store.database.file) > 0
    except (OSError, ValueError):
        return False


def is_deleted(store: Store) -> bool:
    """Whether its file has gone while it was open. What is written to it then does not last."""
    return isinstance(store.database, SQLite) and store.database.replaced()


def is_store(path: Path) -> bool:
    if path.is_dir():
        return (path / FILE).exists()
    # Closing any descriptor of a file drops all of this process's locks on it.
    if path.resolve() in _stores.open:
        return True
    try:
        with path.open("rb") as file:
            return file.read(16) == b"SQLite format 3\0"
    except OSError as error:
        raise StoreError(f"{path} cannot be read: {error.strerror}.") from None
