"""Rule 6: in a replay or a fork, stops effects that no step recorded.

An audit hook sees files, subprocesses and connections before they happen, whichever library asks. It
cannot be removed, and does nothing for code that has no context.
"""

import os
import sys
from typing import Any

from .. import context as contexts
from ..call import Call
from ..plan import matches
from ..run import run_of
from ..stop import Latch
from .housekeeping import callers, is_housekeeping_effect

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
_hooked = False


class _Permitted(set[str]):
    """The files and folders that a run may write to: its temporary ones, and those that were approved."""


def check_effect(name: str, target: str, *aliases: str) -> None:
    """Stops the run, unless the running code has permission for this effect.

    `name` says what kind it is. `allow=` may name that, the `target`, or one of the `aliases` of the target.
    """
    context = contexts.current()
    if context is None or not context.guarded or is_housekeeping_effect():
        return
    run = run_of(context)
    with contexts.within(None), run.monitor.lock:
        permitted = run.local(_Permitted)
        if any(target == own or target.startswith(own + os.sep) for own in permitted):
            return
        run.control.check()
        if matches(run.plan.allow + run.plan.rerun, name, target, *aliases):
            return
        keyed = run.describe(Call("effect", name, {"target": target}))
        if run.boundary and run.boundary.approves(keyed, keyed.key):
            if name != "subprocess":
                permitted.add(target)
            return
        why = "No step recorded this, so it cannot be served. Mark the function that does it with @vcr.tool."
        run.control.hold(Latch("blocked", keyed.call, "effect", why), keyed, context)


def check_file(path: object, name: str = "open") -> None:
    if isinstance(path, str | bytes | os.PathLike):
        given = os.fsdecode(path)
        if given not in (os.devnull, "/dev/stdout", "/dev/stderr", "/dev/tty"):
            whole = os.path.abspath(given)
            check_effect(name, whole, given, os.path.basename(whole), os.path.relpath(whole))


def check_address(address: tuple[object, ...] | str | bytes | None) -> None:
    if isinstance(address, tuple):
        check_effect("connect", f"{address[0]}:{address[1]}", str(address[0]))
    elif address:
        check_effect("connect", os.fsdecode(address))


def _check_command(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn"):
        command = arguments[1]
    else:
        command = arguments[-1] if arguments else event
    words = list(map(os.fsdecode, command)) if isinstance(command, list | tuple) else [str(command)]
    check_effect("subprocess", " ".join(words), os.path.basename(words[0]))


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _WATCHED or (context := contexts.current()) is None or run_of(context).player is None:
        return
    if event == "open":
        if arguments[2] & _WRITING:
            check_file(arguments[0])
    elif event.startswith("tempfile"):
        run_of(context).local(_Permitted).add(os.fsdecode(arguments[0]))
    elif event in _FILE_EVENTS:
        if event in ("os.remove", "os.rmdir") and arguments[1] != -1 and "shutil" in callers():
            return  # a name inside a folder whose removal has been checked
        if event != "os.mkdir" or not os.path.exists(arguments[0]):
            check_file(arguments[1 if event in ("os.rename", "os.link", "os.symlink") else 0], event)
    elif event in _PROCESS_EVENTS:
        if event == "subprocess.Popen" or "subprocess" not in callers():
            _check_command(event, arguments)
    elif event == "sqlite3.connect":
        # The patched `connect` guards each statement. Any other way to a database has no such guard.
        patched = sys._getframe(1).f_globals.get("__name__") == f"{__package__}.open_handles"
        if not patched and is_on_disk(arguments[0]):
            check_file(arguments[0])
    else:
        check_address(arguments[1])


def is_on_disk(database: str | bytes | os.PathLike[str]) -> bool:
    name = os.fsdecode(database)
    return name not in ("", ":memory:") and "mode=ro" not in name and "mode=memory" not in name


def install() -> None:
    global _hooked
    if not _hooked:
        _hooked = True
        sys.addaudithook(_audit)
