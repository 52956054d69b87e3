"""Rule 6: in a replay or a fork, stops effects that no step recorded.

An audit hook sees files, subprocesses and connections before they happen, whichever library asks. It
cannot be removed, and does nothing for code that has no scope. Writes to what is already open raise no
audit event, so known files, databases and sockets are guarded one by one.
"""

import contextlib
import functools
import io
import os
import socket
import sqlite3
import ssl
import sys
from typing import TYPE_CHECKING, Any

from ..state.usercode import is_user_frame
from . import scope as scopes
from .call import Call
from .patches import Patches
from .plan import matches
from .snapshots import is_bottom
from .stop import Latch, Stop

if TYPE_CHECKING:
    from .run import Run

_HOUSEKEEPING = {
    *(
        "importlib",
        "_frozen_importlib",
        "_frozen_importlib_external",
        "logging",
        "platform",
        "tempfile",
        "uuid",
    ),
    *(
        "ctypes.util",
        "socketserver",
        "linecache",
        "ipykernel",
        "zmq",
        "debugpy",
        "coverage",
        "IPython.core.history",
    ),
    *("matplotlib.font_manager", "tiktoken", "huggingface_hub.file_download", "filelock", "portalocker"),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
_FILE_EVENTS = {
    *(
        "os.remove",
        "os.rename",
        "os.rmdir",
        "os.mkdir",
        "os.truncate",
        "os.link",
        "os.symlink",
        "os.chmod",
        "os.chown",
        "shutil.rmtree",
    ),
}
_PROCESS_EVENTS = {
    "subprocess.Popen",
    "os.system",
    "os.exec",
    "os.spawn",
    "os.posix_spawn",
    "os.fork",
    "os.forkpty",
}
_WATCHED = {
    *_FILE_EVENTS,
    *_PROCESS_EVENTS,
    *("open", "socket.connect", "socket.sendto", "sqlite3.connect", "tempfile.mkstemp", "tempfile.mkdtemp"),
}
_SQL_READS = {
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_TRANSACTION),
    *(sqlite3.SQLITE_SAVEPOINT, sqlite3.SQLITE_PRAGMA, sqlite3.SQLITE_RECURSIVE),
}
_hooked = False


def housekeeping(*modules: str) -> None:
    """Lets by what these modules, and those under them, do of their own accord."""
    _HOUSEKEEPING.update(modules)
    _keeps_house.cache_clear()


@functools.cache
def _keeps_house(module: str) -> bool:
    return any(module == name or module.startswith(f"{name}.") for name in _HOUSEKEEPING)


def _callers() -> list[str]:
    """The modules between the user's code, or the start of the run, and the effect."""
    modules, frame = [], sys._getframe(1)
    while frame and not is_user_frame(frame) and not is_bottom(frame):
        modules.append(str(frame.f_globals.get("__name__")))
        frame = frame.f_back  # type: ignore[assignment]
    return modules


def check(name: str, target: str, *aliases: str) -> None:
    """Stops the run, unless the running code has leave for this effect."""
    scope = scopes.current()
    if scope is None or not scope.guarded or any(map(_keeps_house, _callers())):
        return
    run = scope.run
    with scopes.within(None), run.monitor.lock:
        permitted = run.attached.setdefault("permitted", set())
        if any(target == own or target.startswith(own + os.sep) for own in permitted):
            return
        run.check()
        if matches(run.plan.allow + run.plan.rerun, name, target, *aliases):
            return
        described = run.recorder.describe(Call("effect", name, {"target": target}))
        if run.boundary and run.boundary.approves(described.call, described.key):
            if name != "subprocess":
                permitted.add(target)
            return
        why = "No step recorded this, so it cannot be served. Mark the function that does it with @vcr.tool."
        run.hold(Latch("blocked", described.call, "effect", why), described, scope)


def _check_file(path: Any, name: str = "open") -> None:
    if isinstance(path, str | bytes | os.PathLike):
        given = os.fsdecode(path)
        if given not in (os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty"):
            whole = os.path.abspath(given)
            check(name, whole, given, os.path.basename(whole), os.path.relpath(whole))


def _check_address(address: Any) -> None:
    if isinstance(address, tuple):
        check("connect", f"{address[0]}:{address[1]}", str(address[0]))
    elif address:
        check("connect", os.fsdecode(address))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WATCHED or (scope := scopes.current()) is None or scope.run.player is None:
        return
    if event == "open":
        if arguments[2] & _WRITING:
            _check_file(arguments[0])
    elif event.startswith("tempfile"):
        scope.run.attached.setdefault("permitted", set()).add(os.fsdecode(arguments[0]))
    elif event in _FILE_EVENTS:
        if event in ("os.remove", "os.rmdir") and arguments[1] != -1 and "shutil" in _callers():
            return  # a name inside a folder whose removal has been checked
        if event != "os.mkdir" or not os.path.exists(arguments[0]):
            _check_file(arguments[1 if event in ("os.rename", "os.link", "os.symlink") else 0], event)
    elif event in _PROCESS_EVENTS:
        if event == "subprocess.Popen" or "subprocess" not in _callers():
            command = (
                arguments[1 if event in ("subprocess.Popen", "os.exec", "os.posix_spawn") else -1]
                if arguments
                else event
            )
            words = (
                [os.fsdecode(word) for word in command]
                if isinstance(command, list | tuple)
                else [str(command)]
            )
            check("subprocess", " ".join(words), os.path.basename(words[0]))
    elif event == "sqlite3.connect":
        if sys._getframe(1).f_globals is not globals() and _is_on_disk(arguments[0]):
            _check_file(arguments[0])
    else:
        _check_address(arguments[1])


def _is_on_disk(database: Any) -> bool:
    name = os.fsdecode(database)
    return name not in ("", ":memory:") and "mode=ro" not in name and "mode=memory" not in name


def _authorizer(database: str) -> Any:
    def authorize(action: int, *details: Any) -> int:
        # Making a table that may be there already loses nothing, and is how most programs start.
        schema = (
            action in (sqlite3.SQLITE_CREATE_TABLE, sqlite3.SQLITE_CREATE_INDEX)
            or details[0] == "sqlite_master"
        )
        if action in _SQL_READS or schema or details[2] == "temp":
            return sqlite3.SQLITE_OK
        try:
            check("sqlite", database, os.path.basename(database))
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
        def guarded(*args: Any) -> Any:
            _check_file(file.name)
            return original(*args)

        return guarded

    with contextlib.suppress(OSError, ValueError, AttributeError):
        if file.writable() and isinstance(file.name, str | bytes) and file.fileno() > 2:
            for method in ("write", "writelines", "truncate"):
                patches.wrap(file, method, guard)


def install(run: "Run", patches: Patches) -> None:
    global _hooked
    if not _hooked:
        _hooked = True
        sys.addaudithook(_audit)
    for shadow in run.recorder.snapshots.handles:
        if isinstance(shadow.value, sqlite3.Connection):
            _guard_database(shadow.value, patches)
        elif isinstance(shadow.value, sqlite3.Cursor):
            _guard_database(shadow.value.connection, patches)
        elif isinstance(shadow.value, io.IOBase):
            _guard_file(shadow.value, patches)

    def connect(original: Any) -> Any:
        def guarded(database: Any, *args: Any, **kwargs: Any) -> Any:
            scope = scopes.current()
            if scope is None or not _is_on_disk(database):
                return original(database, *args, **kwargs)
            # A statement that was allowed once is cached, and not asked about again.
            connection = original(database, *args, **{"cached_statements": 0, **kwargs})
            _guard_database(connection, patches)
            return connection

        return guarded

    def send(original: Any) -> Any:
        def guarded(sock: Any, *args: Any) -> Any:
            scope = scopes.current()
            if scope and scope.guarded and sys._getframe(1).f_code.co_name != "_write_to_self":
                with contextlib.suppress(OSError):
                    _check_address(sock.getpeername())
            return original(sock, *args)

        return guarded

    for module in (sqlite3, sqlite3.dbapi2):
        patches.wrap(module, "connect", connect)
    for cls in (socket.socket, ssl.SSLSocket):
        for method in ("send", "sendall"):
            patches.wrap(cls, method, send)
