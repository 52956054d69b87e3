"""A stamp is a short text that is equal for a file, a folder or a table with equal content.

It is keyed with the user's own key, since a plain hash would confirm a guess at a file that holds a password.
"""

import contextlib
import functools
import hashlib
import os
import sqlite3
import stat
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path

from ...secrets.key import user_key

ABSENT, UNKNOWN = "absent", ""
_MOST_BYTES, _MOST_ROWS = 2**20, 5000
"""A larger file is stamped by its size and its time. A larger table gets no stamp."""
_DATABASES = (".db", ".sqlite", ".sqlite3", "-wal", "-shm")
"""Closing such a file would give up the locks that SQLite holds on it for this process, so none is opened."""
_SETTLED_NS = 2 * 10**9
"""A file that is younger can change again without its time changing."""
_now_ns = time.time_ns
_writer: ContextVar[tuple[str, sqlite3.Connection | None]] = ContextVar("agentvcr_writer")


def _stamp(content: bytes) -> str:
    key = user_key()
    whose = hashlib.blake2b(b"stamps", key=key, digest_size=2).hexdigest()
    return f"{whose}:{hashlib.blake2b(content, key=key, digest_size=8).hexdigest()}"


def is_comparable(stamp: str) -> bool:
    """False for one that is not known, or that was made with someone else's key."""
    return stamp == ABSENT or stamp.startswith(_stamp(b"")[:5])


@functools.lru_cache(maxsize=4096)
def _of_content(path: str, version: tuple[int, ...]) -> str:
    return _stamp(Path(path).read_bytes())


def of_listing(names: Iterable[str]) -> str:
    """Hidden entries come and go: our own store, an editor's checkpoints, a cache."""
    return _stamp(ascii(sorted(name for name in names if not name.startswith((".", "__pycache__")))).encode())


def of_file(path: str) -> str:
    try:
        found = os.stat(path)
        if stat.S_ISDIR(found.st_mode):
            return of_listing(os.listdir(path))
        if not stat.S_ISREG(found.st_mode):
            return UNKNOWN
        if found.st_size > _MOST_BYTES or path.endswith(_DATABASES):
            return _stamp(f"{found.st_size} {found.st_mtime_ns}".encode())
        is_settled = _now_ns() - found.st_ctime_ns > _SETTLED_NS
        read = _of_content if is_settled else _of_content.__wrapped__
        return read(path, (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except (OSError, ValueError):
        return UNKNOWN


@contextlib.contextmanager
def seen_through(database: str, connection: sqlite3.Connection) -> Iterator[None]:
    """In its `with`, a table's stamp includes what this connection has not committed yet."""
    token = _writer.set((database, connection))
    try:
        yield
    finally:
        _writer.reset(token)


@contextlib.contextmanager
def _connection_to(database: str) -> Iterator[sqlite3.Connection]:
    file, writer = _writer.get(("", None))
    if file == database and writer and writer.in_transaction:
        factory, writer.text_factory = writer.text_factory, bytes
        try:
            yield writer
        finally:
            writer.text_factory = factory
        return
    address = f"{Path(database).as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True, timeout=0)) as connection:
        connection.text_factory = bytes
        yield connection


def of_table(table: str) -> str:
    """`table` is `database#name`. Only the rows of a SQLite file can be looked at."""
    database, _, name = table.rpartition("#")
    if not os.path.isabs(database):
        return UNKNOWN
    quoted = name.replace('"', '""')
    try:
        with _connection_to(database) as connection:
            cursor = sqlite3.Cursor(connection)
            rows = cursor.execute(f'SELECT * FROM "{quoted}" LIMIT {_MOST_ROWS + 1}').fetchall()
    except sqlite3.Error:
        return UNKNOWN
    return UNKNOWN if len(rows) > _MOST_ROWS else _stamp(repr(rows).encode())


def of_presence(is_there: bool) -> str:
    return _stamp(b"there") if is_there else ABSENT


def of(how: str, what: str) -> str:
    if how == "exists":
        return of_presence(os.path.lexists(what))
    return of_table(what) if how.endswith("table") else of_file(what)
