"""Guards the files, databases and sockets that are open already. Their writes raise no audit event."""

import contextlib
import io
import os
import socket
import sqlite3
import ssl
import sys
from collections.abc import Callable
from typing import Any

from ...state.codec.encode import Shadow
from .. import context as contexts
from ..hooks.patches import Patches
from ..stop import Stop
from .audit import check_address, check_effect, check_file, is_on_disk

_SQL_READS = {
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_TRANSACTION),
    *(sqlite3.SQLITE_SAVEPOINT, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_RECURSIVE),
}


def _authorizer(database: str) -> Callable[..., int]:
    def authorize(action: int, *details: str | None) -> int:
        # Making a table that may be there already loses nothing, and is how most programs start.
        schema = (
            action in (sqlite3.SQLITE_CREATE_TABLE, sqlite3.SQLITE_CREATE_INDEX)
            or details[0] == "sqlite_master"
        )
        if action in _SQL_READS or schema or details[2] == "temp":
            return sqlite3.SQLITE_OK
        try:
            check_effect("sqlite", database, os.path.basename(database))
        except Stop:
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    return authorize


def _guard_database(connection: sqlite3.Connection, patches: Patches) -> None:
    with contextlib.suppress(sqlite3.Error):
        file = sqlite3.Connection.execute(connection, "PRAGMA database_list").fetchone()[2]
        connection.set_authorizer(_authorizer(file or ":memory:"))
        patches.later(lambda: connection.set_authorizer(None))


def _guard_file(file: Any, patches: Patches) -> None:
    def guard(original: Any) -> Any:
        def guarded(*args: object) -> Any:
            check_file(file.name)
            return original(*args)

        return guarded

    with contextlib.suppress(OSError, ValueError, AttributeError):
        if file.writable() and isinstance(file.name, str | bytes) and file.fileno() > 2:
            for method in ("write", "writelines", "truncate"):
                patches.wrap(file, method, guard)


def install(handles: list[Shadow], patches: Patches) -> None:
    """`handles` are those that the run starts with."""
    for shadow in handles:
        if isinstance(shadow.value, sqlite3.Connection):
            _guard_database(shadow.value, patches)
        elif isinstance(shadow.value, sqlite3.Cursor):
            _guard_database(shadow.value.connection, patches)
        elif isinstance(shadow.value, io.IOBase):
            _guard_file(shadow.value, patches)

    def connect(original: Any) -> Any:
        def guarded(database: Any, *args: object, **kwargs: object) -> Any:
            context = contexts.current()
            if context is None or not is_on_disk(database):
                return original(database, *args, **kwargs)
            # A statement that was allowed once is cached, and not asked about again.
            connection = original(database, *args, **{"cached_statements": 0, **kwargs})
            _guard_database(connection, patches)
            return connection

        return guarded

    def send(original: Any) -> Any:
        def guarded(sock: Any, *args: object) -> Any:
            context = contexts.current()
            if context and context.guarded and sys._getframe(1).f_code.co_name != "_write_to_self":
                with contextlib.suppress(OSError):
                    check_address(sock.getpeername())
            return original(sock, *args)

        return guarded

    for module in (sqlite3, sqlite3.dbapi2):
        patches.wrap(module, "connect", connect)
    for cls in (socket.socket, ssl.SSLSocket):
        for method in ("send", "sendall"):
            patches.wrap(cls, method, send)
